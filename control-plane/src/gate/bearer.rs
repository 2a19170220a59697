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

use super::{Peer, Refused, oauth::turn_away};
use crate::{
    access::{Caller, FailedLogins, Tokens},
    identity::Rejection,
    plane::Plane,
};

pub(super) const NO_TOKEN: &str = "The request has no bearer token";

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
        let (secret, assistants) = (secret(parts), plane.identity.assistants.as_ref());
        if let (Some(secret), Some(assistants)) = (&secret, assistants)
            && !secret.expose().starts_with(Tokens::PREFIX)
        {
            // Boxed, so that a call with one of our own tokens carries none of this.
            let grant = match Box::pin(assistants.authenticate(secret)).await {
                Ok(grant) => grant,
                Err(why) => return Err(turn_away(plane, assistants, peer, Some(why)).await),
            };
            peer.seat.leave();
            let caller = Arc::clone(&grant.caller);
            parts.extensions.insert(grant);
            return Ok(Self(caller));
        }
        let problem = match &secret {
            None => NO_TOKEN,
            Some(secret) => match plane.tokens.authenticate(secret).await {
                Ok(Some(caller)) => {
                    peer.seat.leave();
                    return Ok(Self(caller));
                }
                Ok(None) => "The token is unknown, expired or revoked",
                Err(error) => return Err(Refused::from(error).into_response()),
            },
        };
        if let Some(assistants) = assistants {
            let rejection = secret.map(|_| Rejection::Invalid(problem.to_owned()));
            return Err(turn_away(plane, assistants, peer, rejection).await);
        }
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
