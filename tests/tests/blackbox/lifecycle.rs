//! Starting, stopping and coming back.

use std::thread;

use flowlink_proto::RefusalKind::Offline;
use flowlink_tests::{
    Account, Agent, Scratch, Server, Setup, Stack, assert_has, is_running, run, wait_until,
};
use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use serde_json::json;

#[test]
fn up_works_with_and_without_root_and_again_on_the_same_data() {
    for account in [Account::Current, Account::Unprivileged] {
        let mut stack = Stack::up_as(account);
        let greeting = &stack.server.greeting;
        assert_eq!(greeting["agent_id"], "local");
        assert_eq!(greeting["mcp_url"], format!("{}/mcp", stack.server.url));
        assert_eq!(stack.assistant.exec("echo hi").success(), "hi\n");
        assert!(stack.server.stop(SIGTERM).success());
        stack.server.restart();
        let stack = Stack::around(stack.server);
        assert_eq!(stack.assistant.exec("echo hi").success(), "hi\n");
    }
}

#[test]
fn the_agent_of_up_never_outlives_it() {
    for signal in [SIGTERM, SIGKILL] {
        let mut stack = Stack::up();
        let threads =
            std::fs::read_dir(format!("/proc/{}/task", stack.server.process.pid())).unwrap();
        let lists = threads.filter_map(|thread| {
            std::fs::read_to_string(thread.ok()?.path().join("children")).ok()
        });
        let children: Vec<u32> =
            lists.collect::<String>().split_whitespace().map(|pid| pid.parse().unwrap()).collect();
        assert!(!children.is_empty());
        stack.server.stop(signal);
        wait_until("the agent ends", || !children.iter().any(|&pid| is_running(pid)));
    }
}

#[test]
fn serve_shows_the_admin_token_only_at_its_first_start() {
    let mut server = Server::serve(Account::Current);
    assert!(server.stop(SIGTERM).success());
    server.restart();
    assert!(server.greeting.get("admin_token").is_none(), "{}", server.greeting);
    server.operate(&["agents"]).success();
}

#[test]
fn an_address_in_use_is_named() {
    let server = Server::serve(Account::Current);
    let address = server.url.trim_start_matches("http://");
    let second =
        server.operate(&["serve", "--listen", address, "--data-dir", &server.home.path("other")]);
    assert_has(second.failure(), &[address]);
}

#[test]
fn an_agent_is_offline_until_it_starts_again() {
    let mut stack = Setup::default().start();
    for signal in [SIGTERM, SIGKILL] {
        assert_eq!(stack.agent().stop(signal).success(), signal == SIGTERM);
        let agents = || stack.admin.call("flowlink_agents", json!({}));
        wait_until("it is listed as offline", || agents().success().contains("offline"));
        assert_has(stack.assistant.exec("true").refusal(Offline), &["web-1"]);
        stack.agent().start();
        stack.admin.wait_for_agent();
        assert_eq!(stack.assistant.exec("echo back").success(), "back\n");
    }
}

#[test]
fn a_call_ends_when_its_agent_dies() {
    let (mut stack, signs) = (Setup::default().start(), Scratch::writable());
    let (client, command) =
        (stack.assistant.clone(), format!("echo $$ >{}; sleep 60", signs.path("pid")));
    let call = thread::spawn(move || client.exec(&command));
    wait_until("the command starts", || signs.has("pid") && signs.read("pid").ends_with('\n'));
    stack.agent().stop(SIGKILL);
    let answer = call.join().unwrap();
    assert!(answer.is_error() && answer.meta()["status"] != "running", "{answer}");
    let pid = signs.read("pid").trim().parse().unwrap();
    wait_until("the command ends too", || !is_running(pid));
}

#[test]
fn the_agent_and_a_waiting_request_survive_a_killed_server() {
    let (mut stack, files) = (Setup::default().start(), Scratch::new());
    let request = stack.assistant.exec(&format!("touch {}", files.path("new")));
    stack.server.stop(SIGKILL);
    stack.server.restart();
    stack.admin.wait_for_agent();
    stack.approve(&request).success();
    assert!(files.has("new"));
}

#[test]
fn an_unknown_key_names_its_file_and_line() {
    let server = Server::serve(Account::Current);
    let text = "# settings\n\nread_olny = true\n";
    for file in ["agent.toml", "policy.toml"] {
        let mut agent = Agent::new(&file.replace('.', "-"), &Setup::default());
        agent.join(&server.invite(&[])).success();
        agent.home.write(file, text);
        let process = agent.start();
        assert!(!process.wait().success());
        wait_until("it says why", || process.log().contains("read_olny"));
        assert_has(&process.log(), &[file, "line 3"]);
    }
    let (config, data) = (server.home.write("server.toml", text), server.home.path("other"));
    let serve = ["serve", "--config", &config, "--listen", "127.0.0.1:0", "--data-dir", &data];
    assert_has(run(&mut server.command(&serve)).failure(), &["server.toml", "line 3", "read_olny"]);
}

#[test]
fn a_config_file_may_have_a_byte_order_mark_and_crlf() {
    let stack =
        Setup::default().agent_toml("\u{feff}# settings\r\n\r\nread_only = true\r\n").start();
    assert_eq!(
        stack.assistant.call("flowlink_sandbox_status", json!({})).json()["mode"],
        "read_only"
    );
}
