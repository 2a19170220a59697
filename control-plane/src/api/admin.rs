//! Tokens and invites.

use std::sync::Arc;

use axum::{
    Json,
    body::Body,
    extract::{Path, State},
};
use flowlink_proto::Secret;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::admit;
use crate::{
    access::{Scope, Token, Tokens},
    gate::{Bearer, Refused, Upload},
    plane::Plane,
};

#[derive(Debug, Serialize, Deserialize)]
pub struct CreatedToken {
    pub token: Secret,
    #[serde(flatten)]
    pub facts: Token,
    pub mcp_url: Url,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pin: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CreatedInvite {
    pub invite: String,
    pub expires_at: Timestamp,
}

pub async fn tokens(
    State(plane): State<Arc<Plane>>,
    Bearer(caller): Bearer,
) -> Result<Json<Vec<Token>>, Refused> {
    admit(&plane, &caller, Scope::ServerAdmin, "token list").await?;
    Ok(Json(plane.tokens.list().await?))
}

pub async fn create_token(
    State(plane): State<Arc<Plane>>,
    Bearer(caller): Bearer,
    body: Body,
) -> Result<Json<CreatedToken>, Refused> {
    admit(&plane, &caller, Scope::ServerAdmin, "token create").await?;
    let (new, token) = (Upload::read(&caller, body).await?.json()?, Secret::random(Tokens::PREFIX));
    let facts = plane.tokens.create(caller.name(), &new, &token).await?;
    Ok(Json(CreatedToken { token, facts, mcp_url: plane.mcp_url(), pin: plane.pin.clone() }))
}

pub async fn revoke_token(
    State(plane): State<Arc<Plane>>,
    Bearer(caller): Bearer,
    Path(name): Path<String>,
) -> Result<Json<Token>, Refused> {
    admit(&plane, &caller, Scope::ServerAdmin, "token revoke").await?;
    Ok(Json(plane.revoke_token(caller.name(), &name).await?))
}

pub async fn invite(
    State(plane): State<Arc<Plane>>,
    Bearer(caller): Bearer,
    body: Body,
) -> Result<Json<CreatedInvite>, Refused> {
    admit(&plane, &caller, Scope::ServerAdmin, "invite").await?;
    let new = Upload::read(&caller, body).await?.json()?;
    let (invite, expires_at) = plane.invite(caller.name(), &new).await?;
    Ok(Json(CreatedInvite { invite: invite.to_string(), expires_at }))
}
