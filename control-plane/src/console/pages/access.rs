//! Who has access: tokens, invites and people's sessions.

use axum::Extension;
use clap::ValueEnum;
use maud::{Markup, html};

use crate::{
    access::{Role, Scope, Token},
    api,
    console::{
        layout::Page,
        parts::{Tone, age, badge, field, labels, table, text},
        sessions::Session,
        visitor::Visitor,
    },
    fleet::OpenInvite,
};

pub async fn show(Extension(visitor): Extension<Visitor>) -> Result<Page, Page> {
    let plane = &visitor.plane;
    api::admit(plane, &visitor.caller, Scope::ServerAdmin, "access list").await?;
    let body = html! {
        h1 { "Access" }
        h2 { "Tokens" }
        (tokens(&visitor, &plane.tokens.list().await?))
        h2 { "Invites" }
        (invites(&visitor, &plane.fleet.open_invites().await?))
        h2 { "People signed in" }
        (sessions(&visitor, &Session::list(plane).await?))
    };
    Ok(Page::new("Access", body))
}

fn revoke(visitor: &Visitor, kind: &str, id: &str, name: &str) -> Markup {
    visitor.form(
        "access/revoke",
        "revoke",
        &html! {
            input type="hidden" name="kind" value=(kind);
            input type="hidden" name="id" value=(id);
            @let action = format!("Revoke the {kind} {name}");
            button.small.danger aria-label=(action) data-confirm={ (action) "?" } { "Revoke" }
        },
    )
}

/// The cells that say what a token may do, and where.
fn reach(token: &Token) -> [Markup; 2] {
    let usual = token.role.scopes();
    [
        html! { (token.role) @for scope in token.scopes.difference(&usual) { " " span.label { "+" (scope) } } },
        html! { @if let Some(agents) = &token.agents { span.label { (agents) } } @else { "All" } },
    ]
}

fn tokens(visitor: &Visitor, tokens: &[Token]) -> Markup {
    let row = |token: &Token| {
        let [role, hosts] = reach(token);
        let expiry = token.expires_at.map_or_else(|| text("Never"), age);
        let button = revoke(visitor, "token", token.id.as_str(), &token.name);
        vec![text(&token.name), role, hosts, expiry, button]
    };
    let kept = tokens.iter().filter(|token| token.revoked_at.is_none());
    html! {
        (table(&["Name", "Role", "Hosts", "Expires", ""], kept.map(row)))
        (visitor.form("access/token", "card filters", &html! {
            (field("Name", "name", "", "claude-code"))
            label { "Role" select name="role" {
                @for role in Role::value_variants() { option selected[*role == Role::Assistant] { (role) } }
            } }
            (field("Hosts, as env=staging", "agents", "", "All"))
            (field("Lasts, as 30d", "expires", "",  "For good"))
            button.primary { "Create token" }
        }))
    }
}

fn invites(visitor: &Visitor, invites: &[OpenInvite]) -> Markup {
    let row = |invite: &OpenInvite| {
        let (uses, button) =
            (html! { (invite.uses_left) }, revoke(visitor, "invite", &invite.id, &invite.id));
        vec![text(&invite.id), labels(&invite.labels), uses, age(invite.expires_at), button]
    };
    html! {
        @if !invites.is_empty() {
            (table(&["Invite", "Labels", "Uses left", "Expires", ""], invites.iter().map(row)))
        }
        (visitor.form("access/invite", "card filters", &html! {
            (field("Labels", "labels", "", "env=prod,role=web"))
            label { "Uses" input name="uses" type="number" min="1" value="1" required; }
            (field("Lasts", "expires", "1h", ""))
            button.primary { "Create invite" }
        }))
    }
}

fn sessions(visitor: &Visitor, sessions: &[Session]) -> Markup {
    let row = |Session { id, is_link, token, expires_at }: &Session| {
        let name = html! {
            (text(&token.name)) " "
            @if *is_link { (badge(Tone::Plain, "Unused link")) }
            @if *id == visitor.session.id { (badge(Tone::Busy, "You")) }
        };
        let [role, hosts] = reach(token);
        let button = revoke(visitor, "session", id.as_str(), &format!("of {}", token.name));
        vec![name, role, hosts, age(*expires_at), button]
    };
    table(&["Name", "Role", "Hosts", "Expires", ""], sessions.iter().map(row))
}
