//! What a request's buttons do. Each is one call of a tool.

use std::time::Duration;

use axum::{Extension, Form, extract::Path, response::Response};
use flowlink_proto::{RequestId, limits::ANSWER_WITHIN};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::console::{
    layout::Page,
    visitor::{Visitor, redirect},
};

/// How long a button waits for the change to end. After that, the page follows it live.
const WAIT: Duration = Duration::from_millis(500);

async fn act(
    visitor: &Visitor,
    id: &RequestId,
    tool: &str,
    mut arguments: Value,
) -> Result<Response, Page> {
    arguments["request_id"] = id.as_str().into();
    visitor.call_within(tool, arguments, WAIT).await?;
    Ok(redirect(&visitor.plane, &format!("approvals/{id}#progress")))
}

pub async fn approve(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<RequestId>,
) -> Result<Response, Page> {
    act(&visitor, &id, "flowlink_approve", json!({})).await
}

#[derive(Deserialize)]
pub struct Denial {
    reason: Option<String>,
}

pub async fn deny(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<RequestId>,
    Form(Denial { reason }): Form<Denial>,
) -> Result<Response, Page> {
    act(&visitor, &id, "flowlink_deny", json!({ "reason": reason })).await
}

pub async fn stop(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<RequestId>,
) -> Result<Response, Page> {
    act(&visitor, &id, "flowlink_job", json!({ "action": "cancel" })).await
}

/// An undo is a new request, which the person then reads and decides like any other.
pub async fn undo(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<RequestId>,
) -> Result<Response, Page> {
    let (requester, arguments) = (visitor.as_requester(), json!({ "request_id": id }));
    let (_, facts) = requester.call_within("flowlink_undo", arguments, ANSWER_WITHIN).await?;
    Ok(redirect(&visitor.plane, &format!("approvals/{}", facts.request_id)))
}
