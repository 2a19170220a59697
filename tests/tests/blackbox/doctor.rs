//! `flowlink-agent doctor` finds each fault, and says how to mend it.

use flowlink_tests::{Agent, Setup, assert_has};
use nix::sys::signal::Signal;

#[test]
fn a_sound_agent_passes_and_each_fault_is_named() {
    let mut stack = Setup::default().start();
    assert_has(stack.agent().doctor().success(), &["Landlock ABI", "was confined", "as web-1"]);
    assert_eq!(stack.assistant.exec("echo undisturbed").success(), "undisturbed\n");

    stack.agent().stop(Signal::SIGTERM);
    stack.server.stop(Signal::SIGTERM);
    stack.agent().home.write("agent.toml", "\nread_onyl = true");
    let report = stack.agent().doctor();
    assert_has(report.failure(), &["3 of the checks failed"]);
    assert_has(&report.stdout, &["agent.toml", "line 2", "Connection refused", "systemctl start"]);
}

#[test]
fn a_host_with_no_landlock_that_has_not_joined_is_told_both() {
    let report = Agent::new("web-1", &Setup::default().env("FLOWLINK_LANDLOCK_ABI", "0")).doctor();
    report.failure();
    assert_has(&report.stdout, &["no Landlock", "lsm=", "flowlink-agent join"]);
}
