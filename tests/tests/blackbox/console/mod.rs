//! The console over plain HTTP.

mod forms;
mod pages;
mod roles;
mod sessions;

use flowlink_tests::Client;
use serde_json::json;

/// The audit log's lines for one event.
fn recorded(admin: &Client, event: &str) -> String {
    admin.call("flowlink_audit", json!({"event": event})).success().to_owned()
}
