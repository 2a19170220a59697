//! A refusal is a JSON-RPC error for older clients, and an error result for newer ones.

use std::path::Path;

use flowlink_tests::{REVISIONS, Scratch, Stack, assert_has};
use serde_json::{Value, json};

/// Makes the call as every kind of client, checks that all agree, and gives the JSON-RPC error.
fn refusal_for_all(stack: &Stack, tool: &str, arguments: &Value) -> Value {
    let error = stack.assistant.call(tool, arguments.clone()).0["error"].take();
    let message = error["message"].as_str().expect("a bare call gets a JSON-RPC error");
    for revision in REVISIONS {
        let answer = stack.assistant.speaking(revision).call(tool, arguments.clone());
        if revision < "2025-06-18" {
            assert_eq!(answer.0["error"], error, "{revision}");
            continue;
        }
        assert_eq!(answer.0["result"]["isError"], true, "{revision}: {answer}");
        let more = answer.text().strip_prefix(message).unwrap_or_else(|| panic!("{answer}"));
        let reason = error["data"]["reason"].as_str().unwrap_or_default();
        assert_has(more, &[reason]);
        assert!(more.len() > reason.len() + 10, "no next step in {answer}");
        assert_eq!(answer.meta()["code"], error["code"]);
        // An error has no text beyond its message, so its data may carry the next step too.
        let mut data = error["data"].clone();
        data.as_object_mut().unwrap().remove("next_step");
        assert_eq!(answer.meta()["data"], data);
    }
    error
}

#[test]
fn a_blocked_command_names_its_level_and_reason() {
    // It is sent only once Shield has said that it is blocked, and it has nothing to format.
    let disk = "/dev/sdzz9";
    assert!(!Path::new(disk).exists());
    let arguments = json!({"command": format!("mkfs.ext4 {disk}")});
    let stack = Stack::up();
    assert_has(stack.assistant.call("flowlink_check", arguments.clone()).text(), &["BLOCKED"]);
    let error = refusal_for_all(&stack, "flowlink_exec", &arguments);
    let reason = error["data"]["reason"].as_str().unwrap();
    assert!(reason.starts_with("Destructive command: "), "{error}");
    let expected = json!({
        "code": -32000,
        "message": "Command blocked by Shield L4: Destructive command",
        "data": {"level": "L4", "decision": "BLOCKED", "reason": reason},
    });
    assert_eq!(error, expected);
}

#[test]
fn a_missing_file_names_its_path_and_agent() {
    let (stack, files) = (Stack::up(), Scratch::new());
    let path = files.path("missing");
    let expected = json!({
        "code": -32001,
        "message": format!("File not found: {path}"),
        "data": {"path": path, "agent_id": "local"},
    });
    for tool in ["flowlink_read", "flowlink_list"] {
        assert_eq!(refusal_for_all(&stack, tool, &json!({"path": path})), expected);
    }
}

#[test]
fn an_unknown_agent_has_a_code_of_its_own() {
    let error = refusal_for_all(&Stack::up(), "flowlink_sysinfo", &json!({"agent_id": "web-9"}));
    assert_eq!(error["code"], -32003);
    assert_has(error["message"].as_str().unwrap(), &["web-9"]);
}
