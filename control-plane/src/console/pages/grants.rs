//! Makes tokens and invites, and revokes those and sessions.

use std::{fmt::Display, str::FromStr};

use axum::{Extension, Form, response::Response};
use flowlink_proto::{Refusal, Secret};
use humantime::Duration;
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    access::{NewToken, Role, Scope, Tokens},
    api,
    console::{
        layout::Page,
        parts::{age, text},
        sessions::Session,
        visitor::{Visitor, redirect},
    },
    fleet::NewInvite,
};

/// The value of a field that may be left empty.
fn optional<T: FromStr<Err: Display>>(label: &str, text: &str) -> Result<Option<T>, Refusal> {
    let parsed = Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose();
    parsed.map_err(|error| Refusal::invalid(format!("{label}: {error}")))
}

fn shown_once(title: &str, secret: &str, advice: &Markup) -> Page {
    let body = html! {
        h1 { (text(title)) }
        section.card.stack {
            p { "Copy it now. It is not shown again." }
            pre #secret { (secret) }
            (advice)
            div.spread {
                button.primary data-copy="secret" hidden { "Copy" }
                a href="access" { "Back to Access" }
            }
        }
    };
    Page::new(title, body)
}

#[derive(Deserialize)]
pub struct TokenForm {
    name: String,
    role: Role,
    agents: String,
    expires: String,
}

pub async fn create_token(
    Extension(Visitor { plane, caller, .. }): Extension<Visitor>,
    Form(form): Form<TokenForm>,
) -> Result<Page, Page> {
    api::admit(&plane, &caller, Scope::ServerAdmin, "token create").await?;
    let new = NewToken {
        agents: optional("Hosts", &form.agents)?,
        expires_in_secs: optional::<Duration>("Lasts", &form.expires)?.map(|time| time.as_secs()),
        numbered: false,
        ..NewToken::numbered(form.name.trim(), form.role)
    };
    let secret = Secret::random(Tokens::PREFIX);
    let token = plane.tokens.create(caller.name(), &new, &secret).await?;
    let advice = html! {
        p.quiet { "An MCP client sends it as a bearer token to " code { (plane.mcp_url()) } "." }
    };
    Ok(shown_once(&format!("The {} token {}", token.role, token.name), secret.expose(), &advice))
}

#[derive(Deserialize)]
pub struct InviteForm {
    labels: String,
    uses: u32,
    expires: String,
}

pub async fn create_invite(
    Extension(Visitor { plane, caller, .. }): Extension<Visitor>,
    Form(form): Form<InviteForm>,
) -> Result<Page, Page> {
    api::admit(&plane, &caller, Scope::ServerAdmin, "invite").await?;
    let terms = form.labels.split(',').map(str::trim).filter(|term| !term.is_empty());
    let pairs = terms.map(|term| term.split_once('=').unwrap_or_default());
    let lifetime: Duration = optional("Lasts", &form.expires)?
        .ok_or_else(|| Refusal::invalid("Say how long the invite lasts, such as 1h"))?;
    let new = NewInvite {
        labels: pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        uses: form.uses,
        expires_in_secs: lifetime.as_secs(),
    };
    let (invite, expires_at) = plane.invite(caller.name(), &new).await?;
    let advice = html! {
        p.quiet {
            "Run " code { "flowlink-agent join INVITE" } " on the host. It expires " (age(expires_at)) "."
        }
    };
    Ok(shown_once("Your invite", &invite.to_string(), &advice))
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Token,
    Invite,
    Session,
}

#[derive(Deserialize)]
pub struct Revocation {
    kind: Kind,
    id: String,
}

pub async fn revoke(
    Extension(Visitor { plane, caller, .. }): Extension<Visitor>,
    Form(Revocation { kind, id }): Form<Revocation>,
) -> Result<Response, Page> {
    api::admit(&plane, &caller, Scope::ServerAdmin, "revoke").await?;
    match kind {
        Kind::Token => drop(plane.revoke_token(caller.name(), &id).await?),
        Kind::Invite => plane.fleet.revoke_invite(caller.name(), &id).await?,
        Kind::Session => {
            let session = Session::list(&plane).await?.into_iter().find(|it| it.id.as_str() == id);
            let session = session.ok_or_else(|| Refusal::invalid("That session has ended"))?;
            session.end(&plane, caller.name()).await?;
        }
    }
    Ok(redirect(&plane, "access"))
}
