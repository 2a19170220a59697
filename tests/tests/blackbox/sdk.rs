//! The official SDK's client operates a host.

use flowlink_tests::{REVISIONS, Scratch, Sdk, Stack, assert_has};
use serde_json::json;

#[test]
fn an_assistant_looks_writes_and_gets_a_change_approved() {
    let stack = Stack::up();
    let (protected, open) = (Scratch::new(), Scratch::writable());
    let assistant = Sdk::connect(&stack.assistant, "2026-07-28");
    let person = Sdk::connect(&stack.client("on-call", "approver"), "2025-11-25");
    let exec = |command: &str| {
        assistant.call("flowlink_exec", json!({"agent_id": "local", "command": command}))
    };

    assert!(assistant.tools().iter().any(|tool| tool.name == "flowlink_exec"));

    let logs = exec("ls -la /var/log");
    assert!(logs.success().starts_with("total "), "{logs}");
    assert_has(logs.text(), &[" .\n", " ..\n"]);

    let content = "0123456789 a \"quoted\" é line.\n\n".repeat(10 << 15);
    assert_eq!(content.len(), 10 << 20);
    let path = protected.write("large.txt", &content);
    let read = assistant.call("flowlink_read", json!({"agent_id": "local", "path": path}));
    assert!(read.success() == content, "got {} other bytes", read.text().len());

    let path = open.path("new/folder/config.json");
    let write = json!({"agent_id": "local", "path": path, "content": "{\"debug\": true}\n"});
    let written = assistant.call("flowlink_write", write);
    assert_eq!(written.success(), format!("File written successfully: {path} (16 bytes)"));
    assert_eq!(open.read("new/folder/config.json"), "{\"debug\": true}\n");

    let change = format!("mkdir -v {}", protected.path("release"));
    let request = exec(&change);
    assert!(!protected.has("release"));
    let approved = person.call("flowlink_approve", json!({"request_id": request.pending()}));
    assert_has(approved.success(), &["created directory"]);
    assert!(protected.has("release"));

    let result = assistant.call("flowlink_job", json!({"request_id": request.pending()}));
    assert_has(result.success(), &["created directory"]);
}

#[test]
fn each_revision_is_agreed_and_works() {
    let stack = Stack::up();
    for revision in REVISIONS {
        let sdk = Sdk::connect(&stack.assistant, revision);
        assert_eq!(sdk.revision(), revision);
        assert_eq!(sdk.tools().len(), stack.assistant.tool_names().len());
        let answer = sdk.call("flowlink_exec", json!({"agent_id": "local", "command": "echo hi"}));
        assert_eq!(answer.success(), "hi\n", "{revision}");
    }
}
