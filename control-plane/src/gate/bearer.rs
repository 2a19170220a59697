//! Finds the caller from a request's bearer token.

use std::sync::Arc;

use axum::{
    Json,
    extract::FromRequestParts,
    http::{
        StatusCode,
        header::{AUTHORIZATION, RETRY_AFTER, WWW_AUTHENTICATE},
        request::Parts,
    },
    response::{IntoResponse, Response},
};
use flowlink_proto::{Refusal, RefusalKind, Secret};

use super::{Peer, Refused};
use crate::{
    access::{Caller, FailedLogins},
    plane::Plane,
};

#[derive(Debug)]
pub struct Bearer(pub Arc<Caller>);

fn secret(parts: &Parts) -> Option<Secret> {
    let (scheme, token) = parts.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned().into())
}

impl FromRequestParts<Arc<Plane>> for Bearer {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, plane: &Arc<Plane>) -> Result<Self, Response> {
        let peer = parts.extensions.get::<Peer>().expect("the listener adds the peer");
        let problem = match secret(parts) {
            None => "The request has no bearer token",
            Some(secret) => match plane.tokens.authenticate(&secret).await {
                Ok(Some(caller)) => {
                    peer.seat.leave();
                    return Ok(Self(caller));
                }
                Ok(None) => "The token is unknown, expired or revoked",
                Err(error) => return Err(Refused::from(error).into_response()),
            },
        };
        let refusal = Refusal::new(RefusalKind::Forbidden, problem).next(
            "Send the header `Authorization: Bearer TOKEN`, with a token from \
             `flowlink token create`.",
        );
        Err(if plane.failed_logins.record(peer.address, problem).await {
            let challenge = [(WWW_AUTHENTICATE, "Bearer realm=\"flowlink\"")];
            (StatusCode::UNAUTHORIZED, challenge, Json(refusal)).into_response()
        } else {
            let wait = [(RETRY_AFTER, FailedLogins::WINDOW.as_secs().to_string())];
            (StatusCode::TOO_MANY_REQUESTS, wait, Json(refusal)).into_response()
        })
    }
}
