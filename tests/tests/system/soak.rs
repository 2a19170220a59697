//! Neither daemon grows with the commands that it has run.
//!
//! `FLOWLINK_SOAK_COMMANDS=100000` runs the full form.

use std::{fs, thread, time::Duration};

use flowlink_sandbox::tree::{members, statistic};
use flowlink_tests::{Scratch, Setup, Stack, setting};
use nix::unistd::Pid;
use serde_json::json;

use crate::stage::as_root;

#[derive(Debug)]
struct Footprint {
    resident_kib: u64,
    descriptors: usize,
    processes: usize,
}

fn footprint(pid: u32) -> Footprint {
    Footprint {
        resident_kib: statistic(
            &fs::read_to_string(format!("/proc/{pid}/status")).unwrap(),
            "RssAnon",
        )
        .unwrap(),
        descriptors: fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count(),
        processes: members(Pid::from_raw(pid.cast_signed())).len(),
    }
}

fn run_commands(stack: &Stack, count: usize, open: &Scratch) {
    let one = |number: usize| match number % 100 {
        0 => stack.assistant.exec("setsid sleep 99 >/dev/null 2>&1 & echo x >$TMPDIR/left"),
        1 => stack.assistant.exec("seq 1 50000"),
        2 => stack
            .assistant
            .exec("du -s /var/log/.. --max-depth=0 --exclude='*' | cat; ss -tp >/dev/null"),
        3 => stack.assistant.call(
            "flowlink_write",
            json!({"path": open.path("file"), "content": number.to_string()}),
        ),
        4..50 => stack.assistant.exec("echo a | cat"),
        _ => stack.assistant.exec("uname -r"),
    };
    thread::scope(|scope| {
        for first in 0..4 {
            scope.spawn(move || {
                for number in (first..count).step_by(4) {
                    one(number).success();
                }
            });
        }
    });
    // Idle threads and connections linger for a moment.
    thread::sleep(Duration::from_secs(1));
}

#[test]
fn memory_descriptors_processes_and_disk_stay_flat() {
    let (mut stack, open, count) =
        (Setup::default().start(), Scratch::writable(), setting("FLOWLINK_SOAK_COMMANDS", 6000));
    let (pids, state) = (
        [stack.agent().process().pid(), stack.server.process.pid()],
        stack.agent().home.path("state"),
    );
    let disk_kib = |path: &str| {
        as_root(&format!("du -sk {path} | cut -f1")).success().trim().parse::<u64>().unwrap()
    };
    run_commands(&stack, count / 3, &open);
    let early = pids.map(footprint);
    run_commands(&stack, count - count / 3, &open);
    let late = pids.map(footprint);
    println!("agent, control plane after {}: {early:?}\nafter {count}: {late:?}", count / 3);
    println!(
        "KiB on disk: agent {}, control plane {}",
        disk_kib(&state),
        disk_kib(&stack.server.home.path("data"))
    );

    for (early, late) in early.iter().zip(&late) {
        // SQLite's page caches fill up to a few MiB.
        assert!(late.resident_kib < early.resident_kib + 6 * 1024, "{early:?} grew to {late:?}");
        assert!(late.descriptors <= early.descriptors + 8, "{early:?} grew to {late:?}");
        assert_eq!(late.processes, 1, "a child or a zombie is left");
    }
    assert!(disk_kib(&state) < 64 * 1024);
    let own_scratch = format!("ls /dev/shm/flowlink-0 | grep -c ^{}-", pids[0]);
    assert_eq!(as_root(&own_scratch).stdout, "0\n");
}
