//! Changes and reads under seeded faults, and links that die without a word.
//!
//! `FLOWLINK_FAULT_CALLS=2000` runs the full form, and `FLOWLINK_FAULT_SEED` picks other faults.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use fastrand::Rng;
use flowlink_proto::RefusalKind::Offline;
use flowlink_tests::{
    Account, Agent, Answer, Client, Relay, Scratch, Server, Setup, assert_has, setting, wait_until,
};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

fn behind_relay() -> (Server, Relay, Agent, Client) {
    let server = Server::serve(Account::Current);
    let relay = Relay::to(&server.url);
    let mut agent = Agent::new("web-1", &Setup::default());
    agent.join(&server.invite(&[])).success();
    agent.url = Some(relay.url.clone());
    agent.start();
    let admin = server.client(&server.admin_token).on("web-1");
    admin.wait_for_agent();
    (server, relay, agent, admin)
}

/// Sends a call again until it is answered, as a client does after a broken stream.
fn insist(client: &Client, tool: &str, arguments: &Value) -> Answer {
    let started = Instant::now();
    loop {
        match client.try_call(tool, arguments.clone()) {
            Some(answer) if answer.code() != Some(Offline.code().into()) => return answer,
            _ => assert!(
                started.elapsed() < Duration::from_mins(3),
                "{tool} {arguments} was never answered"
            ),
        }
        sleep(Duration::from_millis(50));
    }
}

/// Asks for a change, approves it, and follows it to its end. Gives its last answer.
fn change(assistant: &Client, admin: &Client, number: usize, ledger: &str) -> Answer {
    let command =
        format!("echo {number} >>{ledger}; sleep 0.0{}; echo result-{number}", number % 10);
    let request = insist(
        assistant,
        "flowlink_exec",
        &json!({"command": command, "idempotency_key": number.to_string()}),
    );
    let id = json!({"request_id": request.pending()});
    insist(admin, "flowlink_approve", &id);
    loop {
        let answer = insist(assistant, "flowlink_job", &id);
        if answer.meta()["status"] != "running" {
            return answer;
        }
    }
}

#[test]
fn no_change_runs_twice_and_no_result_is_lost() {
    let (calls, seed) = (setting("FLOWLINK_FAULT_CALLS", 300), setting("FLOWLINK_FAULT_SEED", 1));
    let ((mut server, relay, mut agent, admin), files) = (behind_relay(), Scratch::new());
    let (assistant, ledger) =
        (admin.with_token(&server.token("assistant", "assistant", &[])), files.write("ledger", ""));
    let (next, mut faults) = (AtomicUsize::new(0), BTreeMap::<&str, usize>::new());
    let work = || {
        for number in std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|number| *number < calls)
        {
            if number % 2 == 0 {
                assert_eq!(
                    change(&assistant, &admin, number, &ledger).success(),
                    format!("result-{number}\n")
                );
            } else {
                let read = insist(
                    &assistant,
                    "flowlink_exec",
                    &json!({"command": format!("seq {number} {number}")}),
                );
                assert!(
                    read.meta()["status"] == "cancelled" || read.success() == format!("{number}\n"),
                    "{read}"
                );
            }
        }
    };

    thread::scope(|scope| {
        let workers: Vec<_> = (0..6).map(|_| scope.spawn(work)).collect();
        let (mut rng, mut due) = (Rng::with_seed(seed as u64), 0);
        while !workers.iter().all(thread::ScopedJoinHandle::is_finished) {
            sleep(Duration::from_millis(5));
            if next.load(Relaxed) >= due && due < calls {
                due = next.load(Relaxed) + rng.usize(5..25);
                *faults.entry(strike(&mut rng, &mut server, &relay, &mut agent)).or_default() += 1;
            }
        }
    });

    let mut ran: Vec<usize> =
        files.read("ledger").lines().map(|line| line.parse().unwrap()).collect();
    ran.sort_unstable();
    assert_eq!(ran, (0..calls).step_by(2).collect::<Vec<_>>());
    server.operate(&["audit", "verify"]).success();
    println!("{calls} calls under {faults:?}");
}

fn strike(rng: &mut Rng, server: &mut Server, relay: &Relay, agent: &mut Agent) -> &'static str {
    let pause = Duration::from_millis(rng.u64(0..200));
    match rng.u8(0..6) {
        0 => {
            server.stop(Signal::SIGKILL);
            sleep(pause);
            server.restart();
            "killed control planes"
        }
        kind @ (1 | 2) => {
            agent.stop(if kind == 1 { Signal::SIGKILL } else { Signal::SIGTERM });
            sleep(pause);
            agent.start();
            "stopped agents"
        }
        kind @ (3 | 4) => {
            relay.stall(true);
            sleep(pause);
            if kind == 3 {
                relay.cut();
            }
            relay.stall(false);
            if kind == 3 { "cut links" } else { "stalls" }
        }
        _ => {
            relay.delay(pause / 20);
            "delays"
        }
    }
}

#[test]
fn both_sides_notice_a_relay_that_stops_forwarding() {
    let (_server, relay, agent, admin) = behind_relay();
    relay.stall(true);
    sleep(Duration::from_secs(44));
    assert_has(&agent.process().log(), &["stopped answering"]);
    assert_has(admin.call("flowlink_agents", json!({})).success(), &["offline"]);
    relay.stall(false);
    wait_until("the agent is back", || !admin.exec("true").is_error());
}
