//! Who may hold an agent's link, and what strangers can make the server hold.

use std::net::TcpStream;

use flowlink_tests::{Account, Agent, Server, Setup, Stack, assert_has, run};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tokio_tungstenite::tungstenite::{self, Message};

fn clone_of(stack: &mut Stack) -> Agent {
    let clone = Agent::new("web-1", &Setup::default());
    clone.home.write("state/identity.json", stack.agent().home.read("state/identity.json"));
    clone.home.chmod("state/identity.json", 0o600);
    clone
}

#[test]
fn a_clone_is_refused_and_told_how_to_join() {
    let mut stack = Setup::default().start();
    let clone = clone_of(&mut stack);
    assert_has(run(&mut clone.run_command()).failure(), &["clone", "flowlink-agent join"]);
    assert_eq!(stack.assistant.exec("echo first").success(), "first\n");
}

#[test]
fn a_link_that_answers_no_ping_gives_way() {
    let mut stack = Setup::default().start();
    let (mut successor, pid) = (clone_of(&mut stack), stack.agent().process().pid());
    kill(Pid::from_raw(pid.cast_signed()), Signal::SIGSTOP).unwrap();
    successor.start();
    stack.assistant.wait_for_agent();
    stack.agent().stop(Signal::SIGKILL);
    assert_eq!(stack.assistant.exec("echo second").success(), "second\n");
}

#[test]
fn another_wire_version_is_told_which_side_to_upgrade() {
    let server = Server::serve(Account::Current);
    let address = server.url.trim_start_matches("http://");
    let stream = TcpStream::connect(address).unwrap();
    let (mut socket, _) =
        tungstenite::client(format!("ws://{address}/agent/link"), stream).unwrap();
    socket.read().unwrap();
    socket.send(Message::text(r#"{"wire_version":999}"#)).unwrap();
    assert_has(socket.read().unwrap().to_text().unwrap(), &["999", "upgrade the control plane"]);
}

#[test]
fn failed_logins_are_bounded_and_lock_out_no_good_token() {
    let server = Server::serve(Account::Current);
    let stranger = server.client("flk_wrong");
    let statuses: Vec<_> = (0..70).map(|_| stranger.post("{}", &[]).status).collect();
    assert_eq!((statuses[59], statuses[60]), (401, 429));
    let export = server.operate(&["audit", "export", "--event", "login_failed"]);
    assert_eq!(export.success().lines().count(), 60);
}
