//! `/metrics` and `/mcp/openapi.json`.

use flowlink_tests::{Scratch, Stack, assert_has};
use serde_json::json;

#[test]
fn metrics_count_calls_by_outcome_and_name_nothing() {
    let (stack, files) = (Stack::up(), Scratch::new());
    stack.assistant.exec("true").success();
    stack.assistant.exec(&format!("touch {}", files.path("new"))).pending();
    stack.assistant.call("made up", json!({})).any_refusal();
    let text = stack.assistant.get("/metrics").body;
    assert_has(
        &text,
        &[
            "flowlink_calls_total{tool=\"flowlink_exec\",outcome=\"done\"} 1\n",
            "flowlink_calls_total{tool=\"flowlink_exec\",outcome=\"pending_approval\"} 1\n",
            "flowlink_calls_total{tool=\"unknown\",outcome=\"refused\"} 1\n",
            "flowlink_call_duration_seconds_count{tool=\"flowlink_exec\"} 2\n",
            "flowlink_agents_connected 1\n",
            "flowlink_approvals_pending 1\n",
        ],
    );
    assert!(
        text.lines().all(|line| line.starts_with("flowlink_") || line.starts_with('#')),
        "{text}"
    );
    assert!(!text.contains("local") && !text.contains("made up"), "{text}");
}

#[test]
fn openapi_has_each_tool_with_the_schema_that_mcp_lists() {
    let stack = Stack::up();
    let schemas = stack.admin.get("/mcp/openapi.json").json()["components"]["schemas"].take();
    let listed = stack.admin.rpc("tools/list", json!({})).json();
    for tool in listed["result"]["tools"].as_array().unwrap() {
        let described = &schemas[tool["name"].as_str().unwrap()]["properties"]["params"];
        assert_eq!(described["properties"]["arguments"], tool["inputSchema"]);
    }
}
