//! One request: all that approving it would allow. Showing it decides nothing.

use axum::{Extension, extract::Path};
use flowlink_proto::RequestId;
use maud::{Markup, html};
use serde_json::json;

use super::progress;
use crate::{
    access::Scope,
    console::{
        layout::Page,
        live,
        parts::{Tone, age, block, host, text},
        visitor::{Visitor, unexpected},
    },
    requests::Section,
    tools::Answer,
};

/// The sections that are FlowLink's own sentences. Any other is set in a box.
const SENTENCES: [&str; 6] = ["Pace", "Runs as", "Shield", "Safer", "Not covered", "Time limit"];

pub async fn show(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<RequestId>,
) -> Result<Page, Page> {
    let answer = visitor.call("flowlink_approvals", json!({ "request_id": id })).await?;
    let Answer::Review(review) = answer else { return Err(unexpected().into()) };
    let now = progress::Regions::of(&visitor, &id).await?;
    let body = html! {
        div.heading { h1 { "Request on " (review.agent_id.as_ref().map_or_else(|| text(&review.target), host)) } (now.state) }
        p.lead {
            "Asked by " strong { (text(&review.requester)) } " " (age(review.created_at)) " · "
            @if visitor.caller.has(Scope::AuditRead) {
                a href={ "audit?request_id=" (id) } { (id) }
            } @else { (id) }
        }
        @if review.status.is_open() { (live::source(&format!("approvals/{id}/live"))) }
        (sections(&review.sections))
        (now.progress)
    };
    Ok(Page::new(format!("Request on {}", review.target), body))
}

fn sections(sections: &[Section]) -> Markup {
    // The note on who stopped it is part of the result, below.
    let groups = sections.chunk_by(|a, b| a.label == b.label).filter(|it| it[0].label != "Note");
    html! {
        dl.card.facts {
            @for group in groups {
                div {
                    dt { (group[0].label) }
                    dd { @for section in group { (content(section)) } }
                }
            }
        }
    }
}

fn content(Section { label, text }: &Section) -> Markup {
    let lines = text.lines().count();
    html! {
        @match label.as_str() {
            "Diff" => (diff(text)),
            "Their reason" => blockquote { (text) },
            "Undo covers" if text == "nothing" => p { "Nothing. This cannot be undone." },
            label if SENTENCES.contains(&label) && lines == 1 => p { (text) },
            _ => (block(text)),
        }
        @if lines > 1 && label == "Command" { p.quiet { (lines) " lines" } }
    }
}

fn diff(text: &str) -> Markup {
    // Only the lines before the first hunk name files. Later, `--- a` is a removed `-- a`.
    let heading = text.lines().position(|line| line.starts_with("@@")).unwrap_or(0);
    let tone = |number: usize, line: &str| match line.chars().next() {
        _ if number < heading => Some(Tone::Plain),
        Some('+') => Some(Tone::Good),
        Some('-') => Some(Tone::Bad),
        Some('@') => Some(Tone::Busy),
        _ => None,
    };
    html! {
        pre.diff {
            @for (number, line) in text.lines().enumerate() {
                span class=[tone(number, line)] { (line) }
            }
        }
    }
}
