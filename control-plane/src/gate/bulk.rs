//! Keeps large requests and TLS handshakes off the one thread that serves all the calls.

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

/// Runs `work` on those threads. Dropping this ends it.
pub async fn aside<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Option<T> {
    AbortOnDropHandle::new(BULK.as_ref()?.spawn(work)).await.ok()
}

/// Parsing, hashing and storing 10 MiB would hold up every small call for as long.
pub async fn set_large_aside(request: Request, next: Next) -> Response {
    if request.body().size_hint().upper().is_some_and(|bytes| bytes <= LARGE_BYTES as u64) {
        return next.run(request).await;
    }
    aside(next.run(request))
        .await
        .unwrap_or_else(|| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}
