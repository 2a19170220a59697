//! An unattended line is stopped before it uses up the host. The program stops at a bound of its
//! own, so a failure here harms nothing.

use std::sync::Mutex;

use flowlink_tests::{Scratch, Stack, compile};
use serde_json::json;

#[track_caller]
fn assert_stopped_before(resource: &str, bound: u32, cause: &str) {
    // Each takes a good part of the machine.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let (stack, build) = (Stack::up(), Scratch::new());
    let hog = compile(&build, "hog", &[("hog.c", include_str!("../../programs/hog.c"))]);
    let take = |amount| {
        stack.assistant.call(
            "flowlink_exec",
            json!({"command": format!("{hog} {resource} {amount}"), "timeout": 45}),
        )
    };
    assert_eq!(take(8).success(), "reached the bound\n8\n");
    let answer = take(bound);
    let was_ended =
        answer.is_error() && answer.text().contains("limit") && answer.text().contains(cause);
    assert!(answer.text().starts_with("refused") || was_ended, "{answer}");
    assert_eq!(stack.assistant.exec("echo alive | cat").success(), "alive\n");
}

#[test]
fn forking_is_stopped() {
    assert_stopped_before("processes", 3000, "processes");
}

#[test]
fn allocating_is_stopped() {
    let meminfo = std::fs::read_to_string("/proc/meminfo").unwrap();
    let total_mib = meminfo.split_whitespace().nth(1).unwrap().parse::<u32>().unwrap() / 1024;
    assert_stopped_before("memory", total_mib / 3, "memory");
    assert_stopped_before("shared-memory", total_mib / 3, "memory");
}

#[test]
fn filling_the_temporary_folder_is_stopped() {
    assert_stopped_before("space", 2048, "wrote");
}
