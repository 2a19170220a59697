//! The requests that wait for a person, and the latest that no longer do.

use axum::{Extension, response::Response};
use flowlink_proto::Refusal;
use maud::{Markup, html};

use crate::{
    access::Scope,
    console::{
        layout::Page,
        live,
        parts::{age, status, text},
        visitor::Visitor,
    },
    requests::Request,
};

const WAITING_SHOWN: usize = 200;
const RECENT_SHOWN: usize = 20;

async fn admit(visitor: &Visitor) -> Result<(), Refusal> {
    visitor.caller.require(Scope::ApprovalsWrite)?;
    live::record(visitor, "inbox", None).await
}

pub async fn show(Extension(visitor): Extension<Visitor>) -> Result<Page, Page> {
    admit(&visitor).await?;
    let recent = visitor.plane.requests.recent(&visitor.caller, RECENT_SHOWN).await?;
    let body = html! {
        h1 { "Approvals" }
        (live::source("approvals/live"))
        div aria-live="polite" { (waiting(visitor).await?) }
        @if !recent.is_empty() {
            h2 { "Earlier" }
            (list(&recent))
        }
    };
    Ok(Page::new("Approvals", body))
}

pub async fn follow(Extension(visitor): Extension<Visitor>) -> Result<Response, Page> {
    admit(&visitor).await?;
    Ok(live::follow(visitor, waiting))
}

async fn waiting(visitor: Visitor) -> Result<Markup, Refusal> {
    let pending = visitor.plane.requests.pending(&visitor.caller).await?;
    let content = html! {
        @if pending.is_empty() {
            div.card.empty {
                strong { "Nothing waits for approval" }
                p.quiet { "A request appears here as soon as an assistant asks for a change." }
            }
        } @else {
            p.lead {
                (pending.len()) " waiting, oldest first."
                @if pending.len() > WAITING_SHOWN { " These are the first " (WAITING_SHOWN) "." }
            }
            (list(&pending[..pending.len().min(WAITING_SHOWN)]))
        }
    };
    Ok(live::region("waiting", &content))
}

fn list(requests: &[Request]) -> Markup {
    html! {
        ul.card.requests {
            @for request in requests {
                li { a href={ "approvals/" (request.id) } {
                    code { (text(request.summary())) }
                    (status(request.status()))
                    span.quiet {
                        strong { (text(request.target())) } " · " (text(&request.token_name)) " · "
                        (age(request.created_at))
                    }
                } }
            }
        }
    }
}
