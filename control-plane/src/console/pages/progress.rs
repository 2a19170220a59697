//! The part of a request's page that moves: the decision, then the output, then the result.

use axum::{
    Extension,
    extract::{Path, Query},
    response::Response,
};
use flowlink_proto::{
    Excerpt, Outcome, Refusal, RequestId, Status, Stream,
    text::{from_bytes, visible},
};
use jiff::Timestamp;
use maud::{Markup, html};
use tokio::time::Instant;

use super::rollout;
use crate::{
    access::Scope,
    api::OutputQuery,
    console::{
        layout::{Page, problem},
        live,
        parts::{age, block, field, spelt, status},
        visitor::Visitor,
    },
    requests::{Request, Standing},
    tools::next_offset,
};

const PAGE_BYTES: usize = 256 * 1024;

pub struct Regions {
    pub state: Markup,
    pub progress: Markup,
}

impl Regions {
    pub async fn of(visitor: &Visitor, id: &RequestId) -> Result<Self, Refusal> {
        let request = visitor.plane.requests.find(&visitor.caller, id, None).await?;
        let (now, progress) = if request.is_for_many() {
            rollout::show(visitor, &request).await?
        } else {
            on_one_host(visitor, request).await?
        };
        Ok(Self {
            state: html! { div role="status" { (live::region("state", &status(now))) } },
            progress: live::region("progress", &progress),
        })
    }
}

async fn on_one_host(visitor: &Visitor, request: Request) -> Result<(Status, Markup), Refusal> {
    let report = visitor.plane.requests.follow(&visitor.caller, request, Instant::now()).await?;
    let content = match &report.standing {
        Standing::Waiting { expires_at, .. } => decision(visitor, &report.request_id, *expires_at),
        Standing::Outcome(outcome) => result(visitor, &report.request_id, outcome),
        Standing::Refused(refusal) => problem(refusal),
        Standing::Explained { why, .. } => html! { p.notice.plain { (visible(why)) } },
    };
    Ok((report.status(), content))
}

async fn open(visitor: &Visitor, id: &RequestId, operation: &str) -> Result<Request, Refusal> {
    visitor.caller.require(Scope::ApprovalsWrite)?;
    let request = visitor.plane.requests.find(&visitor.caller, id, None).await?;
    live::record(visitor, operation, Some(&request)).await?;
    Ok(request)
}

pub async fn follow(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<RequestId>,
) -> Result<Response, Page> {
    open(&visitor, &id, "follow").await?;
    Ok(live::follow(visitor, move |visitor| {
        let id = id.clone();
        async move { Regions::of(&visitor, &id).await.map(|it| html! { (it.state) (it.progress) }) }
    }))
}

/// Two forms, so that Enter in the reason's box denies and can never approve.
pub fn decision(visitor: &Visitor, id: &RequestId, expires_at: Timestamp) -> Markup {
    html! {
        section.card.decision aria-label="Decision" {
            (visitor.form(&format!("approvals/{id}/deny"), "deny", &html! {
                (field("Reason, if you deny it", "reason", "", "The assistant reads this"))
                button.danger { "Deny" }
            }))
            (visitor.form(&format!("approvals/{id}/approve"), "approve", &html! {
                button.primary { "Approve and run" }
            }))
            p.quiet { "Nothing has run. The request expires " (age(expires_at)) "." }
        }
    }
}

fn result(visitor: &Visitor, id: &RequestId, outcome: &Outcome) -> Markup {
    let ending = html! {
        @if let Some(exit) = outcome.exit { "Exit code " (exit.code()) ". " }
        "It took " (outcome.duration_ms) " ms. "
    };
    html! {
        h2 { @if outcome.status == Status::Running { "Output so far" } @else { "Result" } }
        section.card.stack {
            (excerpt(id, Stream::Stdout, &outcome.stdout))
            (excerpt(id, Stream::Stderr, &outcome.stderr))
            @if outcome.stdout.total() + outcome.stderr.total() == 0 { p.quiet { "No output." } }
            @for note in &outcome.notes { p.notice.plain { (visible(note)) } }
            (next_step(visitor, id, outcome.status, outcome.undoable, &ending))
        }
    }
}

/// The button that stops what runs, or undoes what has run.
pub fn next_step(
    visitor: &Visitor,
    id: &RequestId,
    status: Status,
    is_undoable: bool,
    ending: &Markup,
) -> Markup {
    let may_ask = visitor.caller.has(Scope::AgentsWrite);
    let button = |verb: &str, words: &str| {
        visitor.form(&format!("approvals/{id}/{verb}"), verb, &html! { button { (words) } })
    };
    html! {
        div.spread {
            @if status.is_open() {
                p.quiet { "It goes on if you close this page." }
                @if may_ask { (button("stop", "Stop")) }
            } @else {
                p.quiet {
                    (ending)
                    @if is_undoable && !may_ask { "An admin or the assistant can ask to undo it." }
                }
                @if is_undoable && may_ask { (button("undo", "Undo…")) }
            }
        }
    }
}

fn page_address(id: &RequestId, stream: Stream, offset: u64) -> String {
    format!("approvals/{id}/output?stream={}&offset={offset}", spelt(&stream))
}

fn excerpt(id: &RequestId, stream: Stream, excerpt: &Excerpt) -> Markup {
    html! {
        @if excerpt.total() > 0 {
            @if stream == Stream::Stderr { h3 { "Standard error" } }
            (block(&from_bytes(&excerpt.head)))
        }
        @if excerpt.omitted > 0 {
            p { a href=(page_address(id, stream, excerpt.head.len() as u64)) {
                "Show the " (excerpt.omitted) " bytes between"
            } }
            (block(&from_bytes(&excerpt.tail)))
        }
    }
}

pub async fn output(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<RequestId>,
    Query(OutputQuery { stream, offset }): Query<OutputQuery>,
) -> Result<Page, Page> {
    let (request, requests) = (open(&visitor, &id, "output").await?, &visitor.plane.requests);
    let page = requests.output(&request, (stream, offset), PAGE_BYTES, Instant::now()).await?;
    let body = html! {
        h1 { "Output of " a href={ "approvals/" (id) } { (id) } }
        p.lead {
            "From byte " (page.offset) " of " (page.total) "."
            @if page.skipped > 0 { " The host did not keep the " (page.skipped) " bytes before." }
        }
        (block(&from_bytes(&page.bytes)))
        @if let Some(next) = next_offset(&page) {
            p.paging { a.button href=(page_address(&id, stream, next)) { "Next page" } }
        }
    };
    Ok(Page::new("Output", body))
}
