//! What every page passes: it refuses posts from other sites, and sets the browser's protections.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use flowlink_proto::{Refusal, RefusalKind};
use url::Url;

use super::layout::{self, Page};
use crate::plane::Plane;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'self'; frame-ancestors 'none'";

pub async fn protect(State(plane): State<Arc<Plane>>, request: Request, next: Next) -> Response {
    let is_allowed = request.method().is_safe() || is_ours(request.headers(), &plane.public_url);
    let response =
        if is_allowed { next.run(request).await } else { Page::from(forged()).into_response() };
    let mut response = layout::frame(response, &plane.public_url, None).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

pub fn forged() -> Refusal {
    Refusal::new(RefusalKind::Forbidden, "This form did not come from your current session")
        .next("Nothing was done. Open the page again, and retry.")
}

/// Browsers say where a post comes from. One that says nothing is from no browser.
fn is_ours(headers: &HeaderMap, public_url: &Url) -> bool {
    match (headers.get("sec-fetch-site"), headers.get(header::ORIGIN)) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => *origin == public_url.origin().ascii_serialization(),
        (None, None) => true,
    }
}
