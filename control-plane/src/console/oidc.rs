//! Signing in through the operator's identity provider.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    extract::{Query, State},
    http::HeaderMap,
    response::{AppendHeaders, IntoResponse, Redirect, Response},
    routing::get,
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    cookies::Jar,
    layout::{Page, problem},
    signing::sign_in,
};
use crate::{
    gate::Peer,
    identity::{Attempt, Rejection, SignIn},
    plane::Plane,
    store::to_json,
};

const START_PATH: &str = "oidc/start";
const ATTEMPT_LIFETIME: Duration = Duration::from_mins(10);

pub fn routes(plane: &Plane) -> Router<Arc<Plane>> {
    let Some(flow) = &plane.identity.sign_in else { return Router::new() };
    Router::new()
        .route(&format!("/{START_PATH}"), get(start))
        .route(&format!("/{}", SignIn::CALLBACK_PATH), get(finish))
        .layer(Extension(Arc::clone(flow)))
}

/// The address is whole, so that the cookie is set for the name that the provider leads back to.
pub fn button(plane: &Plane) -> Markup {
    html! {
        @if plane.identity.sign_in.is_some() {
            a.button.primary href={ (plane.public_url) (START_PATH) } { "Use single sign-on" }
        }
    }
}

async fn start(
    State(plane): State<Arc<Plane>>,
    Extension(flow): Extension<Arc<SignIn>>,
) -> Result<Response, Page> {
    let (url, attempt) = flow.begin().await.map_err(|why| refused(&plane, &why))?;
    let cookie = Jar::attempt(&plane.public_url).set(&to_json(&attempt), ATTEMPT_LIFETIME);
    Ok(([cookie], Redirect::to(url.as_str())).into_response())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Callback {
    state: String,
    code: Option<String>,
    error: String,
    error_description: String,
}

async fn finish(
    State(plane): State<Arc<Plane>>,
    Extension(flow): Extension<Arc<SignIn>>,
    Extension(peer): Extension<Peer>,
    Query(Callback { state, code, error, error_description }): Query<Callback>,
    headers: HeaderMap,
) -> Response {
    let jar = Jar::attempt(&plane.public_url);
    let attempt = jar.get(&headers).and_then(|json| serde_json::from_str::<Attempt>(&json).ok());
    // The state is checked first, so that a stranger's link can put no words on this page.
    let Some(attempt) = attempt.filter(|attempt| attempt.has_state(&state)) else {
        let stale = "This sign-in has expired, or was not begun in this browser";
        return refused(&plane, &Rejection::Invalid(stale.to_owned())).into_response();
    };
    let person = match code {
        Some(code) => flow.finish(attempt, code).await,
        None => Err(Rejection::Invalid(format!(
            "The identity provider refused the sign-in ({error}) {error_description}"
        ))),
    };
    let response = match person {
        Ok(person) => {
            let return_to = Jar::return_to(&plane.public_url).get(&headers);
            sign_in(&plane, &person.name, person.role, return_to.as_deref()).await
        }
        Err(why) => {
            plane.failed_logins.record(peer.address, &why.to_string()).await;
            refused(&plane, &why).into_response()
        }
    };
    (AppendHeaders([jar.clear()]), response).into_response()
}

fn refused(plane: &Plane, why: &Rejection) -> Page {
    let refusal = why.refusal();
    let body = html! { h1 { "You are not signed in" } (problem(&refusal)) (button(plane)) };
    Page::new("Not signed in", body).refusing(Some(&refusal))
}
