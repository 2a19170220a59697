//! One-time sign-in links.

use std::sync::Arc;

use axum::{
    Extension, Json,
    body::Body,
    extract::{Path, State},
    http::HeaderMap,
    response::Response,
};
use flowlink_proto::{Refusal, RefusalKind, Secret};
use jiff::Timestamp;
use maud::html;
use serde::{Deserialize, Serialize};

use super::{
    cookies::Jar,
    layout::Page,
    sessions::{Person, Session},
    signing,
};
use crate::{
    access::{Role, Scope},
    api,
    gate::{Bearer, Peer, Refused, Upload},
    plane::Plane,
};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewLink {
    /// With none, the session acts as the token that asks.
    pub person: Option<Person>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CreatedLink {
    pub url: String,
    pub user: String,
    pub role: Role,
    pub expires_at: Timestamp,
}

pub async fn create(
    State(plane): State<Arc<Plane>>,
    Bearer(caller): Bearer,
    body: Body,
) -> Result<Json<CreatedLink>, Refused> {
    let token = match Upload::read(&caller, body).await?.json::<NewLink>()?.person {
        Some(person) => {
            api::admit(&plane, &caller, Scope::ServerAdmin, "login").await?;
            person.into_token()?
        }
        None => caller.token.clone(),
    };
    let (Session { token, expires_at, .. }, key) =
        Session::link(&plane, &caller.token, token).await?;
    let url = format!("{}sign-in/link/{}", plane.public_url, key.expose());
    Ok(Json(CreatedLink { url, user: token.name, role: token.role, expires_at }))
}

fn spent() -> Refusal {
    Refusal::new(RefusalKind::Forbidden, "This sign-in link has been used, or has expired")
        .next("Get a new one from `flowlink login`.")
}

async fn find(plane: &Plane, key: &Secret, peer: &Peer) -> Result<Session, Refusal> {
    let link = Session::find(plane, key).await?.filter(|session| session.is_link);
    if link.is_none() {
        plane.failed_logins.record(peer.address, &spent().message).await;
    }
    link.ok_or_else(spent)
}

/// Opening a link uses nothing up, because chat apps open every link to preview it.
pub async fn offer(
    State(plane): State<Arc<Plane>>,
    Extension(peer): Extension<Peer>,
    Path(key): Path<Secret>,
) -> Result<Page, Page> {
    let token = find(&plane, &key, &peer).await?.token;
    let body = html! {
        h1 { "Sign in" }
        p { "This link signs you in as " strong { (token.name) } ", with the role " (token.role) "." }
        form method="post" { button.primary.wide autofocus { "Sign in" } }
        p.quiet { "It works once." }
    };
    Ok(Page::new("Sign in", body))
}

pub async fn redeem(
    State(plane): State<Arc<Plane>>,
    Extension(peer): Extension<Peer>,
    Path(key): Path<Secret>,
    headers: HeaderMap,
) -> Result<Response, Page> {
    let cookie = find(&plane, &key, &peer).await?.redeem(&plane).await?.ok_or_else(spent)?;
    Ok(signing::enter(&plane, &cookie, Jar::return_to(&plane.public_url).get(&headers).as_deref()))
}
