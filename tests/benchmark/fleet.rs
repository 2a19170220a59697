//! One control plane under a simulated fleet, over TLS.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use flowlink_tests::{Setup, Simulator, Stack, Visitor, assert_has};
use nix::sys::{
    resource::{Resource, getrlimit, setrlimit},
    signal::Signal,
};
use serde_json::json;

use crate::{
    footprint::{idle_percent, resident_mib},
    samples::{in_turns, show, time, verdict},
};

fn wait_for(simulator: &Simulator, count: usize) {
    let started = Instant::now();
    while simulator.connected() != count {
        assert!(
            started.elapsed() < Duration::from_secs(90),
            "{} of {count} are connected",
            simulator.connected()
        );
        sleep(Duration::from_millis(20));
    }
}

pub fn run(count: usize) {
    let most = getrlimit(Resource::RLIMIT_NOFILE).unwrap().1;
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
    let (mut crowded, alone) = (Setup::default().tls().start(), Setup::default().tls().start());
    let simulator =
        Simulator::start(&crowded.server.invite(&["--uses", &count.to_string()]), count);
    wait_for(&simulator, count);
    println!("\n| {count} agents over TLS | Result | Target | |\n|---|---|---|---|");

    let idle = idle_percent(crowded.server.process.pid());
    let resident = resident_mib(crowded.server.process.pid());
    println!("| Memory | {resident:.0} MiB | 400 MiB | {} |", verdict(resident <= 400.0));
    println!("| CPU when idle | {idle:.1}% of a core | 5% | {} |", verdict(idle < 5.0));

    let one = |stack: &Stack| assert!(!stack.assistant.exec("uname -r").is_error());
    let [with_all, with_one] =
        in_turns(1000, [&|| one(&crowded), &|| one(&alone)]).map(|times| times.median());
    println!(
        "| One call to a real agent | {:.2}× the time with no others ({} against {}) | 1.2× | {} |",
        with_all / with_one,
        show(with_all),
        show(with_one),
        verdict(with_all <= 1.2 * with_one)
    );

    let read = |selector: &str, hosts: usize| {
        let answer = crowded
            .assistant
            .call("flowlink_exec", json!({"selector": selector, "command": "uname -r"}));
        assert_has(
            &answer.success().replace(',', ""),
            &[Simulator::ANSWER.trim(), &hosts.to_string()],
        );
    };
    let some = count.min(1000);
    let [few, all] = in_turns(5, [&|| read("sim-00*", some), &|| read("sim-*", count)])
        .map(|times| times.median());
    println!("| One read across {some} | {} | 1 s | {} |", show(few), verdict(few <= 1.0));
    println!("| One read across all | {} | | |", show(all));
    let person = Visitor::signed_in(&crowded.server, "benchmark", "viewer");
    let [page, search] =
        in_turns(20, [&|| drop(person.page("fleet")), &|| drop(person.page("fleet?q=web"))])
            .map(|times| show(times.median()));
    println!("| The console's fleet page, and a search of all | {page}, {search} | | |");
    println!(
        "| `flowlink agents` | {} | | |",
        show(time(|| crowded.server.operate(&["agents"]).success().len()).as_secs_f64())
    );

    crowded.server.stop(Signal::SIGKILL);
    wait_for(&simulator, 0);
    let back = time(|| {
        crowded.server.restart();
        wait_for(&simulator, count);
    });
    println!(
        "| All back after a restart | {} | 30 s | {} |",
        show(back.as_secs_f64()),
        verdict(back.as_secs() < 30)
    );
}
