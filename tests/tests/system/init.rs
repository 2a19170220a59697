//! `flowlink_kill` refuses pid 1 and below. The agent runs in a pid namespace and process group
//! of the test's own, so that every process which those numbers could mean is the test's.

use std::process::Command;

use flowlink_tests::{Account, Agent, Process, Server, Setup};
use serde_json::json;

#[test]
fn kill_refuses_pid_1_and_below() {
    let server = Server::serve(Account::Current);
    let agent = Agent::new("inner", &Setup::default());
    agent.join(&server.invite(&[])).success();
    let run = agent.run_command();
    let mut unshare = Command::new("unshare");
    // The shell is pid 1, and it stops the agent when its input ends.
    let init = r#""$@" & read _; kill $!; wait"#;
    unshare.args(["--pid", "--mount-proc", "--kill-child", "sh", "-c", init, "sh"]);
    let mut namespace = Process::start(unshare.arg(run.get_program()).args(run.get_args()));
    let admin = server.client(&server.admin_token).on("inner");
    admin.wait_for_agent();
    assert_eq!(admin.exec("cat /proc/1/comm").success(), "sh\n");
    for pid in [1, 0, -1] {
        admin.call("flowlink_kill", json!({"pid": pid, "signal": "CONT"})).any_refusal();
    }
    namespace.send_line("");
    namespace.wait();
}
