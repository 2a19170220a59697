//! Keeps large requests off the one thread that serves all the others.

use std::sync::LazyLock;

use axum::{
    body::HttpBody,
    extract::Request,
    http::StatusCode,
    middleware::Next,
    response::{IntoResponse, Response},
};
use tokio::runtime::{Builder, Runtime};
use tokio_util::task::AbortOnDropHandle;

pub const LARGE_BYTES: usize = 256 * 1024;

static BULK: LazyLock<Option<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(2).thread_name("bulk").enable_all().build().ok()
});

/// Parsing, hashing and storing 10 MiB would hold up every small call for as long.
pub async fn set_large_aside(request: Request, next: Next) -> Response {
    let is_small =
        request.body().size_hint().upper().is_some_and(|bytes| bytes <= LARGE_BYTES as u64);
    match (!is_small).then(|| BULK.as_ref()).flatten() {
        Some(bulk) => {
            let served = AbortOnDropHandle::new(bulk.spawn(next.run(request))).await;
            served.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
        }
        None => next.run(request).await,
    }
}
