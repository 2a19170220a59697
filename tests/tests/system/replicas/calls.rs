//! Calls to an agent that is connected to another replica.

use std::{
    io::{Read, Write},
    net::TcpStream,
    thread,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use flowlink_proto::RefusalKind;
use flowlink_tests::{Agent, Scratch, Setup, Simulator, assert_has, run, setting, wait_until};
use nix::sys::signal::Signal;
use serde_json::json;

use super::services::{Nats, Pair, free_port};
use crate::stage::as_root;

/// A command that only looks, takes long, and that no other test runs.
fn long_look(mark: u32) -> (String, impl Fn() -> bool) {
    let command = format!("sleep 45.{}{mark}", std::process::id());
    let search = format!("pgrep -fx '{command}'");
    (command, move || as_root(&search).code == Some(0))
}

#[test]
fn the_largest_files_cross_in_both_directions_and_several_at_once() {
    let (pair, files) = (Pair::start(&[]), Scratch::writable());
    let mut random = fastrand::Rng::with_seed(1);
    let content: String = (0..10 << 20).map(|_| random.alphanumeric()).collect();
    let (path, encoded) = (files.path("large"), BASE64_STANDARD.encode(&content));
    let write = json!({"path": path, "content": content});
    pair.assistant.call("flowlink_write", write).success();
    assert!(files.read("large") == content);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let read = json!({"path": path, "encoding": "base64"});
                assert!(pair.assistant.call("flowlink_read", read).success() == encoded);
            });
        }
    });
}

#[test]
fn one_read_reaches_a_fleet_on_the_other_replica() {
    let (pair, count) = (Pair::start(&["--tls"]), setting("FLOWLINK_FAR_AGENTS", 500));
    let fleet = Simulator::start(&pair.far.invite(&["--uses", &count.to_string()]), count);
    wait_until("all are connected", || fleet.connected() == count);
    let read =
        pair.assistant.call("flowlink_exec", json!({"selector": "sim-*", "command": "uname"}));
    assert_has(read.success(), &[Simulator::ANSWER.trim(), &format!("{count} hosts")]);
    assert!(!read.all_text().to_lowercase().contains("offline"), "{}", read.all_text());
}

#[test]
fn a_small_limit_in_nats_only_makes_the_pieces_smaller() {
    let pair = Pair::on(Nats::start("max_payload: 4096"), &[]);
    let text = "0123456789".repeat(50_000);
    let cat = json!({"command": "cat", "stdin": text, "max_output": 1 << 20});
    assert!(pair.assistant.call("flowlink_exec", cat).success() == text);
}

#[test]
fn a_nats_cluster_may_lose_a_server() {
    let route = free_port();
    let cluster = |port, routes: &str| {
        format!("cluster {{ name: test, listen: 127.0.0.1:{port}, routes: [{routes}] }}")
    };
    let first = Nats::start(&cluster(route, ""));
    let mut pair = Pair::on(first, &[]);
    let second = Nats::start(&cluster(free_port(), &format!("'nats://127.0.0.1:{route}'")));
    let both = format!("{},{}", pair.nats.url(), second.url());
    for server in [&mut pair.near, &mut pair.far] {
        server.stop(Signal::SIGTERM);
        *server.options.last_mut().unwrap() = both.clone();
        server.restart();
    }
    pair.assistant.wait_for_agent();
    pair.nats.crash();
    pair.assistant.wait_for_agent();
}

#[test]
fn a_nul_in_a_callers_words_troubles_no_query() {
    let (pair, files) = (Pair::start(&[]), Scratch::new());
    let request = pair.assistant.exec(&format!("touch {}", files.path("Été")));
    let id = request.pending();
    pair.admin.call("flowlink_deny", json!({"request_id": id, "reason": "not\0now"})).success();
    let denied = pair.assistant.call("flowlink_job", json!({"request_id": id, "action": "wait"}));
    assert_has(&denied.all_text(), &["Denied", "now"]);
    pair.admin.call("flowlink_audit", json!({"token": "a\0b", "text": "\0"})).success();
    assert_has(pair.admin.call("flowlink_audit", json!({"text": "ÉTé"})).success(), &[id]);
    pair.far.operate(&["audit", "verify"]).success();
}

#[test]
fn a_slow_call_is_waited_for_and_an_abandoned_one_ends_on_its_host() {
    let (pair, (command, is_running)) = (Pair::start(&[]), long_look(1));
    assert_eq!(pair.assistant.exec("sleep 6; echo late").success(), "late\n");
    pair.assistant.abandon(
        "flowlink_exec",
        json!({"command": command, "timeout": 60}),
        &is_running,
    );
    wait_until("the command ends", || !is_running());
}

#[test]
fn a_replica_that_dies_in_mid_call_is_missed_and_its_agents_go_offline() {
    let (mut pair, (command, is_running)) = (Pair::start(&[]), long_look(2));
    let is_online =
        || pair.near.operate(&["agents", "--json"]).success().contains("\"online\":true");
    assert!(is_online());
    thread::scope(|scope| {
        let arguments = json!({"command": command, "timeout": 60});
        let call = scope.spawn(|| pair.assistant.call("flowlink_exec", arguments));
        wait_until("the command runs", &is_running);
        pair.far.stop(Signal::SIGKILL);
        assert_has(call.join().unwrap().refusal(RefusalKind::Offline), &["another replica"]);
    });
    pair.assistant.exec("true").refusal(RefusalKind::Offline);
    wait_until("the agent is listed as offline", || !is_online());
    pair.far.restart();
    pair.assistant.wait_for_agent();
}

#[test]
fn a_clone_on_another_replica_is_refused_and_a_successor_is_not() {
    let mut pair = Pair::start(&[]);
    let mut clone = Agent::new("web-1", &Setup::default());
    clone.url = Some(pair.near.url.clone());
    clone.home.write("state/identity.json", pair.agent.home.read("state/identity.json"));
    clone.home.chmod("state/identity.json", 0o600);
    assert_has(run(&mut clone.run_command()).failure(), &["clone", "flowlink-agent join"]);
    assert_eq!(pair.assistant.exec("echo first").success(), "first\n");

    as_root(&format!("kill -STOP {}", pair.agent.process().pid())).success();
    clone.start();
    wait_until("the successor is let in", || clone.process().log().contains("Connected"));
    let through_far = pair.far.client(&pair.assistant.token).on("web-1");
    assert_eq!(through_far.exec("echo second").success(), "second\n");
    pair.agent.stop(Signal::SIGKILL);
}

#[test]
fn nats_carries_neither_commands_nor_output_in_the_clear() {
    let pair = Pair::start(&[]);
    let mut tap = TcpStream::connect(("127.0.0.1", pair.nats.port)).unwrap();
    tap.write_all(b"CONNECT {\"verbose\":false}\r\nSUB > 1\r\n").unwrap();
    let mut until_pong = || {
        tap.write_all(b"PING\r\n").unwrap();
        let (mut heard, mut byte) = (Vec::new(), [0]);
        while !heard.ends_with(b"PONG\r\n") {
            tap.read_exact(&mut byte).unwrap();
            heard.extend(byte);
        }
        String::from_utf8_lossy(&heard).into_owned()
    };
    until_pong();
    assert_eq!(pair.assistant.exec("echo plain-to-see").success(), "plain-to-see\n");
    let heard = until_pong();
    assert_has(&heard, &["MSG flowlink.", "MSG _INBOX."]);
    assert!(!heard.contains("plain-to-see") && !heard.contains("web-1"), "{heard}");
}
