//! Each limit, just under, just over and at ten times, with both daemons under a memory cap.

use std::{fs, thread};

use flowlink_proto::{
    RefusalKind::{Blocked, Busy, TooLarge},
    limits::{
        COMMAND_BYTES, FILE_BYTES, JOBS_AT_ONCE, KEPT_OUTPUT_BYTES, LISTING_ENTRIES, NESTING,
    },
};
use flowlink_tests::{Scratch, Setup, Stack, assert_has, wait_until};
use serde_json::json;

use crate::stage::as_root;

/// A daemon that goes past its cap aborts, and the test's next call fails.
fn capped() -> Stack {
    let mut stack = Setup::default().start();
    for (pid, mib) in [(stack.agent().process().pid(), 256), (stack.server.process.pid(), 384)] {
        as_root(&format!("prlimit --pid {pid} --data={}:", mib << 20)).success();
    }
    stack
}

#[test]
fn command_text_and_nesting() {
    let stack = capped();
    let of_length =
        |len: usize| stack.assistant.exec(&format!("echo {} | wc -c", "x".repeat(len - 13)));
    assert_eq!(of_length(COMMAND_BYTES).success(), format!("{}\n", COMMAND_BYTES - 12));
    let of_depth = |depth: usize| {
        stack.assistant.exec(&format!("{}echo deep{}", "{ ".repeat(depth), "; }".repeat(depth)))
    };
    assert_eq!(of_depth(NESTING - 1).success(), "deep\n");
    for times in [1, 10] {
        assert_has(&of_length(times * COMMAND_BYTES + 1).0["error"].to_string(), &["128 KiB"]);
        let deep = of_depth(times * NESTING + 1);
        deep.refusal(Blocked);
        assert_has(&deep.0.to_string(), &["64"]);
    }
}

#[test]
fn reads_and_writes() {
    let (stack, open) = (capped(), Scratch::writable());
    let path = open.path("file");
    let write = |len| {
        stack
            .assistant
            .try_call("flowlink_write", json!({"path": path, "content": "x".repeat(len)}))
    };
    let read = || stack.assistant.call("flowlink_read", json!({"path": path}));
    write(FILE_BYTES).unwrap().success();
    assert_eq!(read().success().len(), FILE_BYTES);
    assert_has(write(FILE_BYTES + 1).unwrap().refusal(TooLarge), &["10 MiB"]);
    // The server hangs up on a body that it will not read, which can outrun its answer.
    assert!(write(10 * FILE_BYTES).is_none_or(|answer| answer.is_error()));
    for len in [FILE_BYTES + 1, 10 * FILE_BYTES] {
        fs::File::options().write(true).open(&path).unwrap().set_len(len as u64).unwrap();
        assert_has(read().refusal(TooLarge), &["10 MiB"]);
    }
}

#[test]
fn kept_output() {
    let stack = capped();
    for (len, is_whole) in
        [(KEPT_OUTPUT_BYTES, true), (KEPT_OUTPUT_BYTES + 1, false), (10 * KEPT_OUTPUT_BYTES, false)]
    {
        let command = format!("head -c {} /dev/zero | tr '\\0' '\\n'; echo end", len - 4);
        let mut answer =
            stack.assistant.call("flowlink_exec", json!({"command": command, "timeout": 600}));
        let id = answer.meta()["request_id"].clone();
        while answer.meta()["status"] == "running" {
            answer = stack.assistant.call("flowlink_job", json!({"request_id": id}));
        }
        assert!(answer.success().ends_with("\nend\n"));
        let page = |offset| {
            stack.assistant.call(
                "flowlink_job",
                json!({"request_id": id, "action": "output", "offset": offset}),
            )
        };
        assert_has(page(len - 4).success(), &["end\n"]);
        assert_eq!(
            page(KEPT_OUTPUT_BYTES / 2).0.to_string().contains("not kept"),
            !is_whole,
            "{len}"
        );
    }
}

#[test]
fn listing_pages() {
    let stack = capped();
    for (count, pages) in
        [(LISTING_ENTRIES - 2, 1), (LISTING_ENTRIES - 1, 2), (10 * LISTING_ENTRIES, 11)]
    {
        let files = Scratch::new();
        (0..count)
            .for_each(|number| drop(fs::File::create(files.path(&format!("f{number}"))).unwrap()));
        let (mut cursor, mut seen) = (json!(null), Vec::new());
        for _ in 0..pages {
            let page = stack
                .assistant
                .call("flowlink_list", json!({"path": files.root(), "cursor": cursor}));
            seen.extend(
                page.success().lines().filter(|line| line.starts_with("-r")).map(str::to_owned),
            );
            cursor = page.meta()["cursor"].clone();
        }
        assert_eq!((seen.len(), cursor), (count, json!(null)));
    }
}

#[test]
fn run_time() {
    let stack = capped();
    let within = |seconds: u32| {
        stack.assistant.call("flowlink_exec", json!({"command": "true", "timeout": seconds}))
    };
    within(86_400).success();
    for seconds in [86_401, 864_000] {
        assert_has(within(seconds).refusal(TooLarge), &["24"]);
    }
}

#[test]
fn jobs_at_once() {
    let stack = capped();
    // Each token has a share of its own, so it takes many to fill the agent's queue.
    let clients: Vec<_> =
        (0..20).map(|number| stack.client(&format!("flood-{number}"), "assistant")).collect();
    for count in [JOBS_AT_ONCE, JOBS_AT_ONCE + 1, 10 * JOBS_AT_ONCE] {
        let open = Scratch::writable();
        let command = format!(
            "mktemp -p {0} >/dev/null; until [ -e {0}/go ]; do sleep 0.2; done",
            open.root()
        );
        let started = || fs::read_dir(open.root()).unwrap().count();
        let answers: Vec<_> = thread::scope(|scope| {
            let calls: Vec<_> = clients
                .iter()
                .cycle()
                .take(count)
                .map(|client| scope.spawn(|| client.exec(&command)))
                .collect();
            wait_until("the first jobs run", || started() >= JOBS_AT_ONCE);
            thread::sleep(std::time::Duration::from_secs(2));
            assert_eq!(started(), JOBS_AT_ONCE);
            open.write("go", "");
            calls.into_iter().map(|call| call.join().unwrap()).collect()
        });
        let refused: Vec<_> = answers
            .iter()
            .filter(|answer| answer.is_error())
            .map(|answer| answer.refusal(Busy))
            .collect();
        assert_eq!(refused.is_empty(), count < 10 * JOBS_AT_ONCE, "{refused:?}");
    }
}
