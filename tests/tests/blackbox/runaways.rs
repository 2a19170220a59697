//! Commands that would not end by themselves. Each is bounded, in case FlowLink fails to end it.

use flowlink_tests::{Scratch, Setup, Stack, assert_has, is_running, wait_until};
use serde_json::json;

#[track_caller]
fn assert_gone(output: &str, count: usize) {
    let pids: Vec<u32> = output.lines().filter_map(|line| line.parse().ok()).collect();
    assert_eq!(pids.len(), count, "{output}");
    wait_until("the processes are gone", || !pids.iter().any(|&pid| is_running(pid)));
}

#[test]
fn a_sealed_lines_leftovers_are_ended() {
    let stack = Stack::up();
    let answer = stack.assistant.exec("sleep 99 & echo $!; setsid sleep 99 & echo $!; echo ok");
    assert_has(answer.success(), &["ok\n"]);
    assert_gone(answer.text(), 2);
}

#[test]
fn a_timeout_ends_the_whole_tree_and_keeps_the_output() {
    let stack = Stack::up();
    let command = "trap '' TERM; echo partial; echo $$; setsid sleep 99 & echo $!; sleep 99";
    let answer = stack.assistant.call("flowlink_exec", json!({"command": command, "timeout": 1}));
    assert_has(answer.unsuccessful("timed_out"), &["partial", "timeout"]);
    assert_gone(answer.text(), 2);
}

#[test]
fn closing_the_stream_ends_the_whole_tree() {
    let (stack, files) = (Stack::up(), Scratch::writable());
    let command = "setsid sleep 99 & printf '%s\\n' $! $$ >pids; sleep 99";
    let arguments = json!({"command": command, "cwd": files.root(), "timeout": 90});
    let has_started = || files.has("pids") && files.read("pids").lines().count() == 2;
    stack.assistant.speaking("2026-07-28").abandon("flowlink_exec", arguments, has_started);
    assert_gone(&files.read("pids"), 2);
}

#[test]
fn the_callers_timeout_overrides_the_default() {
    let stack = Setup::default().agent_toml("max_execution_time = 1").start();
    stack.assistant.exec("sleep 20").unsuccessful("timed_out");
    let answer = stack
        .assistant
        .call("flowlink_exec", json!({"command": "sleep 2; echo ok", "timeout": 60}));
    assert_eq!(answer.success(), "ok\n");
}

#[test]
fn endless_output_is_cut_and_memory_stays_flat() {
    let mut stack = Setup::default().start();
    let answer = stack
        .assistant
        .call("flowlink_exec", json!({"command": "yes | head -c 100M", "timeout": 45}));
    assert_eq!(answer.meta()["truncated"], true, "{answer}");
    assert!(answer.text().len() < 17 << 10);
    for pid in [stack.server.process.pid(), stack.agent().process().pid()] {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        let kib = |name| field(name).trim_end_matches("kB").trim().parse::<u64>().unwrap();
        // The rest is the program itself, which is large in a debug build.
        let peak = kib("VmHWM:").saturating_sub(kib("RssFile:"));
        assert!(peak < 32 << 10, "{} took {peak} KiB", field("Name:"));
    }
}
