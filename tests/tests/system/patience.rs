//! Commands that take longer than the everyday tests should.

use flowlink_tests::Stack;
use serde_json::json;

#[test]
fn no_hidden_limit_overrides_the_callers_timeout() {
    let stack = Stack::up();
    let answer = stack
        .assistant
        .call("flowlink_exec", json!({"command": "sleep 35; echo ok", "timeout": 60}));
    assert_eq!(answer.success(), "ok\n");
}
