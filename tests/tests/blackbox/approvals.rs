//! A change waits for a person, and then runs at most once.

use std::thread;

use flowlink_proto::RefusalKind::{Forbidden, UnknownRequest};
use flowlink_tests::{Scratch, Stack, assert_has, is_root, is_running};
use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, geteuid},
};
use serde_json::json;

#[test]
fn a_change_waits_and_says_how_to_go_on() {
    let (stack, files) = (Stack::up(), Scratch::new());
    let command = format!("touch {}", files.path("new"));
    let request = stack.assistant.exec(&command);
    let id = request.pending();
    assert_has(request.text(), &[id, stack.server.url.trim_end_matches('/'), "flowlink_job"]);
    assert_has(&request.text().to_lowercase(), &["nothing has run"]);
    assert_eq!(stack.assistant.exec(&command).pending(), id);
    assert_ne!(stack.assistant.exec(&format!("{command}er")).pending(), id);
    assert!(!files.has("new"));
}

#[test]
fn approval_runs_the_command_as_it_was_asked_for() {
    let (stack, files) = (Stack::up(), Scratch::new());
    let command = "cat >made; echo $COLOUR >>made; id -u";
    let arguments = json!({"command": command, "cwd": files.root(), "env": {"COLOUR": "red"}, "stdin": "given\n"});
    let request = stack.assistant.call("flowlink_exec", arguments);
    let approved = stack.approve(&request);
    let opening = format!("Request {} approved. Command executed successfully.", request.pending());
    let output = approved.success().strip_prefix(&opening).unwrap_or_else(|| panic!("{approved}"));
    assert_eq!(output.trim(), geteuid().to_string());
    assert_eq!(files.read("made"), "given\nred\n");
}

#[test]
fn an_approved_command_that_fails_says_how() {
    let (stack, files) = (Stack::up(), Scratch::new());
    let request = stack.assistant.exec(&format!("mkdir {}; exit 7", files.path("a/b")));
    let approved = stack.approve(&request);
    assert_has(approved.unsuccessful("failed"), &["approved", "Exit code 7", "No such file"]);
    assert!(!approved.text().contains("successfully"), "{approved}");
}

#[test]
fn approvals_that_race_run_it_once() {
    let (stack, files) = (Stack::up(), Scratch::new());
    let request = stack.assistant.exec(&format!("echo x >>{}", files.path("count")));
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| stack.approve(&request));
        }
    });
    stack.approve(&request);
    assert_eq!(files.read("count"), "x\n");
}

#[test]
fn a_denied_request_never_runs() {
    let (stack, files) = (Stack::up(), Scratch::new());
    let request = stack.assistant.exec(&format!("touch {}", files.path("new")));
    let id = request.pending();
    let denied =
        stack.admin.call("flowlink_deny", json!({"request_id": id, "reason": "not today"}));
    assert_eq!(denied.success(), format!("Request {id} denied."));
    assert_has(stack.approve(&request).any_refusal(), &["denied"]);
    let result = stack.assistant.call("flowlink_job", json!({"request_id": id}));
    assert_has(result.unsuccessful("denied"), &["not today"]);
    assert!(!files.has("new"));
}

#[test]
fn no_token_approves_its_own_request() {
    let (stack, files) = (Stack::up(), Scratch::new());
    let request = stack.admin.exec(&format!("touch {}", files.path("new")));
    stack.approve(&request).refusal(Forbidden);
    let approval = json!({"request_id": request.pending()});
    stack.assistant.call("flowlink_approve", approval.clone()).refusal(Forbidden);
    assert!(!files.has("new"));
    stack.client("on-call", "approver").call("flowlink_approve", approval).success();
    assert!(files.has("new"));
}

#[test]
fn an_unknown_request_is_named() {
    let stack = Stack::up();
    for tool in ["flowlink_approve", "flowlink_deny"] {
        let answer = stack.admin.call(tool, json!({"request_id": "req_xyz789"}));
        assert_has(answer.refusal(UnknownRequest), &["req_xyz789"]);
    }
}

#[test]
fn elevate_asks_even_for_a_read() {
    let (stack, files) = (Stack::up(), Scratch::new());
    let path = files.write("private", "for the owner\n");
    files.chmod("private", 0o600);
    let command = format!("cat {path}");
    if is_root() {
        assert!(stack.assistant.exec(&command).is_error());
    }
    let request =
        stack.assistant.call("flowlink_exec", json!({"command": command, "elevate": true}));
    assert_has(stack.approve(&request).success(), &["for the owner"]);
}

#[test]
fn what_an_approved_line_leaves_behind_keeps_running() {
    let (stack, files) = (Stack::up(), Scratch::new());
    let request = stack.assistant.exec(&format!("sleep 40 & echo $! >{}", files.path("pid")));
    let approved = stack.approve(&request);
    let pid: u32 = files.read("pid").trim().parse().unwrap();
    assert!(is_running(pid), "{approved}");
    kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL).unwrap();
    assert_eq!(approved.meta()["status"], "done", "{approved}");
    assert_has(&approved.all_text(), &["running"]);
}
