//! How an agent joins.

use std::{thread, time::Duration};

use flowlink_tests::{Account, Agent, Server, Setup, assert_has};
use serde_json::json;

fn agent(id: &str) -> Agent {
    Agent::new(id, &Setup::default())
}

#[test]
fn an_invite_works_once_unless_it_says_otherwise() {
    let server = Server::serve(Account::Current);
    let once = server.invite(&[]);
    agent("first").join(&once).success();
    assert_has(agent("second").join(&once).failure(), &["invite"]);

    let thrice = server.invite(&["--uses", "3"]);
    let joined = thread::scope(|scope| {
        let thrice = &thrice;
        let racers =
            ["a", "b", "c", "d", "e", "f"].map(|id| scope.spawn(move || agent(id).join(thrice)));
        racers.map(|racer| racer.join().unwrap().code == Some(0))
    });
    assert_eq!(joined.into_iter().filter(|&joined| joined).count(), 3);
}

#[test]
fn an_expired_or_damaged_invite_is_refused() {
    let server = Server::serve(Account::Current);
    let invite = server.invite(&["--expires", "1s"]);
    assert_has(agent("cut").join(&invite[..invite.len() - 9]).failure(), &["invite"]);
    thread::sleep(Duration::from_millis(2100));
    assert_has(agent("late").join(&invite).failure(), &["expired"]);
}

#[test]
fn labels_come_from_the_invite() {
    let server = Server::serve(Account::Current);
    agent("web-1").join(&server.invite(&["--label", "env=prod", "--label", "role=web"])).success();
    agent("db-1").join(&server.invite(&["--label", "env=test"])).success();
    let admin = server.client(&server.admin_token);
    let chosen = admin.call("flowlink_agents", json!({"selector": "env=prod"}));
    assert_has(chosen.success(), &["web-1", "role", "prod"]);
    assert!(!chosen.text().contains("db-1"), "{chosen}");
}

#[test]
fn a_newcomer_cannot_take_another_agents_name() {
    let stack = Setup::default().start();
    assert_has(agent("web-1").join(&stack.server.invite(&[])).failure(), &["web-1"]);
    assert_eq!(stack.assistant.exec("echo hi").success(), "hi\n");
}

#[test]
fn an_agent_that_has_not_joined_says_how_to() {
    assert_has(
        flowlink_tests::run(&mut agent("new").run_command()).failure(),
        &["flowlink-agent join"],
    );
}
