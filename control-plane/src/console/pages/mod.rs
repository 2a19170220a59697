//! The pages behind sign-in.

mod access;
mod activity;
mod audit;
mod decisions;
mod fleet;
mod grants;
mod host;
mod inbox;
mod progress;
mod request;
mod rollout;
mod shield;

use std::sync::Arc;

use axum::{
    Extension, Router,
    response::Response,
    routing::{get, post},
};

use super::visitor::{Visitor, redirect};
use crate::{access::Scope, plane::Plane};

pub fn routes() -> Router<Arc<Plane>> {
    Router::new()
        .route("/", get(home))
        .route("/approvals", get(inbox::show))
        .route("/approvals/live", get(inbox::follow))
        .route("/approvals/{id}", get(request::show))
        .route("/approvals/{id}/live", get(progress::follow))
        .route("/approvals/{id}/output", get(progress::output))
        .route("/approvals/{id}/approve", post(decisions::approve))
        .route("/approvals/{id}/deny", post(decisions::deny))
        .route("/approvals/{id}/stop", post(decisions::stop))
        .route("/approvals/{id}/undo", post(decisions::undo))
        .route("/fleet", get(fleet::show))
        .route("/fleet/{id}", get(host::show))
        .route("/audit", get(audit::show))
        .route("/audit/export", get(audit::export))
        .route("/shield", get(shield::show))
        .route("/shield/check", post(shield::check))
        .route("/access", get(access::show))
        .route("/access/token", post(grants::create_token))
        .route("/access/invite", post(grants::create_invite))
        .route("/access/revoke", post(grants::revoke))
}

async fn home(Extension(visitor): Extension<Visitor>) -> Response {
    let decides = visitor.caller.has(Scope::ApprovalsWrite);
    redirect(&visitor.plane, if decides { "approvals" } else { "fleet" })
}
