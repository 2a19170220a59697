//! What is decided on one replica holds on the others, with NATS and without.

use std::{
    io::{Read, Write},
    net::TcpListener,
    sync::mpsc,
    thread,
    time::Duration,
};

use flowlink_proto::RefusalKind;
use flowlink_tests::{Account, Scratch, Visitor, assert_has, run, wait_until};
use serde_json::json;

use super::services::Pair;

fn decisions_on_one_hold_on_the_other(pair: &Pair) {
    let (files, assistant) = (Scratch::new(), pair.far.client(&pair.assistant.token).on("web-1"));
    let ask = |name| assistant.exec(&format!("echo once >>{}", files.path(name)));
    let wait =
        |id: &str| assistant.call("flowlink_job", json!({"request_id": id, "action": "wait"}));
    let approved = ask("approved");
    pair.admin.call("flowlink_approve", json!({"request_id": approved.pending()})).success();
    wait(approved.pending()).success();
    assert_eq!(files.read("approved"), "once\n");

    let mut person = Visitor::stranger(&pair.far);
    person.redeem(&Visitor::link(&pair.near, &[]));
    let mut same_person = person.clone();
    same_person.url.clone_from(&pair.near.url);
    for page in ["approvals", &format!("approvals/{}", approved.pending()), "audit", "access"] {
        same_person.page(page);
    }
    person.submit("sign-out", &[]);
    assert_eq!(same_person.get("fleet").status, 303);

    let limited = pair.near.token("limited", "assistant", &["--agents", "env=prod"]);
    let limited = assistant.with_token(&limited);
    limited.exec("true").success();
    pair.near.operate(&["label", "web-1", "env=test"]).success();
    limited.exec("true").refusal(RefusalKind::UnknownAgent);

    let voided = ask("voided");
    thread::scope(|scope| {
        let waiting = scope.spawn(|| wait(voided.pending()).is_error());
        let calls = ["audit", "export", "--event", "call", "--request", voided.pending()];
        let is_waiting = || pair.near.operate(&calls).success().contains("flowlink_job");
        wait_until("the assistant waits", is_waiting);
        pair.near.operate(&["token", "revoke", "assistant"]).success();
        assert_eq!(assistant.post("{}", &[]).status, 401);
        assert!(waiting.join().unwrap());
    });
    assert!(!files.has("voided"));

    pair.near.operate(&["deregister", "web-1"]).success();
    assistant.with_token(&pair.near.admin_token).exec("true").refusal(RefusalKind::UnknownAgent);
    wait_until("the agent is dismissed", || pair.agent.process().log().contains("deregistered"));
}

#[test]
fn approval_relabelling_revocation_and_deregistration_reach_every_replica() {
    decisions_on_one_hold_on_the_other(&Pair::start(&[]));
}

#[test]
fn they_do_so_while_nats_is_down() {
    let mut pair = Pair::start(&[]);
    pair.nats.crash();
    wait_until("NATS is missed", || pair.admin.get("/health").body.contains("NATS"));
    assert_has(pair.assistant.exec("true").refusal(RefusalKind::Offline), &["NATS"]);
    decisions_on_one_hold_on_the_other(&pair);
}

#[test]
fn one_authority_and_each_replicas_local_tokens_serve_on_all() {
    let pair = Pair::start(&["--tls"]);
    assert_eq!(pair.near.home.read("data/ca.pem"), pair.far.home.read("data/ca.pem"));
    for (server, other) in [(&pair.near, &pair.far), (&pair.far, &pair.near)] {
        let mut verify = Account::Current.command("flowlink", &server.home);
        verify.args(["audit", "verify", "--data-dir", &server.home.path("data")]);
        assert_has(run(&mut verify).success(), &["intact"]);
        let local: serde_json::Value = server.home.read("data/local.json").parse().unwrap();
        let operator = other.client(local["operator_token"].as_str().unwrap());
        operator.on("web-1").exec("true").success();
    }
}

#[test]
fn each_notice_is_sent_once() {
    let (webhook, files) = (TcpListener::bind("127.0.0.1:0").unwrap(), Scratch::new());
    let config = format!("[webhook]\nurl = 'http://{}/'", webhook.local_addr().unwrap());
    let pair = Pair::start(&["--config", &files.write("server.toml", config)]);
    let (heard, notices) = mpsc::channel();
    thread::spawn(move || {
        for mut stream in webhook.incoming().map_while(Result::ok) {
            let _ = (stream.read(&mut [0; 8192]), heard.send(()));
            // Long enough for the other replica to look for work meanwhile.
            thread::sleep(Duration::from_millis(300));
            let _ = stream.write_all(b"HTTP/1.1 204 X\r\nconnection: close\r\n\r\n");
        }
    });
    for number in 0..10 {
        let server = [&pair.near, &pair.far][number % 2];
        let assistant = server.client(&pair.assistant.token).on("web-1");
        assistant.exec(&format!("touch {}", files.path(&number.to_string()))).pending();
    }
    let queued = || pair.postgres.sql("SELECT COUNT(*) FROM notices");
    wait_until("all are sent", || queued().success() == "0\n");
    assert_eq!(notices.try_iter().count(), 10);
}
