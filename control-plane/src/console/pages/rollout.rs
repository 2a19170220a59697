//! A rollout's progress as a picture, and what its hosts have answered.

use std::collections::BTreeMap;

use flowlink_proto::{
    Refusal, Status,
    text::{from_bytes, visible},
};
use maud::{Markup, html};
use tokio::time::Instant;

use super::progress::{decision, next_step};
use crate::{
    console::{
        layout::problem,
        parts::{Tone, block, text},
        visitor::Visitor,
    },
    requests::{Request, Standing},
    rollouts::{Group, HostResult, HostState, Progress, count_hosts, list_hosts},
};

/// Past this many hosts, the bar alone is drawn.
const SQUARES: usize = 500;
const GROUPS: usize = 20;
const NAMES: usize = 20;

pub async fn show(visitor: &Visitor, whole: &Request) -> Result<(Status, Markup), Refusal> {
    let (rollouts, caller, id) = (&visitor.plane.rollouts, &*visitor.caller, &whole.id);
    let report = rollouts.follow(caller, whole, Instant::now()).await?;
    if let Some(Standing::Waiting { expires_at, .. }) = report.waiting {
        return Ok((report.status, decision(visitor, id, expires_at)));
    }
    let answers = || report.groups.iter().filter(|it| !matches!(it.shared, HostResult::Bare(_)));
    let is_undoable =
        answers().any(|it| matches!(&it.shared, HostResult::Outcome(outcome) if outcome.undoable));
    let content = html! {
        h2 { "Rollout" }
        section.card.stack {
            (picture(&rollouts.progress(caller, whole).await?))
            @for note in &report.notes { p.notice.plain { (visible(note)) } }
            @for group in answers().take(GROUPS) { (answer(group)) }
            @if answers().count() > GROUPS { p.quiet { "Further hosts gave other answers." } }
            (next_step(visitor, id, report.status, is_undoable, &html! {}))
        }
    };
    Ok((report.status, content))
}

fn tone(state: HostState) -> Tone {
    match state {
        HostState::Done => Tone::Good,
        HostState::Failed | HostState::Refused => Tone::Bad,
        HostState::Running => Tone::Busy,
        HostState::Offline | HostState::Slow => Tone::Warn,
        HostState::Waiting | HostState::NotStarted => Tone::Plain,
    }
}

fn picture(Progress { hosts, .. }: &Progress) -> Markup {
    let mut counts = BTreeMap::<_, usize>::new();
    for host in hosts {
        *counts.entry(host.state).or_default() += 1;
    }
    html! {
        ul.legend {
            @for (state, count) in &counts { li.(tone(*state)) { strong { (count) } " " (state.in_words()) } }
        }
        svg.bar viewBox={ "0 0 " (hosts.len()) " 1" } preserveAspectRatio="none" aria-hidden="true" {
            @for (state, count) in &counts {
                @let before: usize = counts.range(..state).map(|(_, count)| count).sum();
                rect.(tone(*state)) x=(before) width=(count) height="1" {}
            }
        }
        @if hosts.len() <= SQUARES {
            div.squares {
                @for host in hosts {
                    @let words = format!("{}: {}", host.agent_id, host.state.in_words());
                    @let part = host.request_id.as_ref().map(|id| format!("approvals/{id}"));
                    a.(tone(host.state)) href=(part.unwrap_or(format!("fleet/{}", host.agent_id)))
                        title=(words) aria-label=(words) {}
                }
            }
        }
    }
}

fn answer(Group { hosts, shared }: &Group) -> Markup {
    html! {
        p {
            strong { (count_hosts(hosts.len())) " " (shared.state().in_words()) } " "
            span.quiet { (list_hosts(hosts.iter().take(NAMES))) @if hosts.len() > NAMES { ", …" } }
        }
        @match shared {
            HostResult::Outcome(outcome) => {
                @for stream in [&outcome.stdout, &outcome.stderr].into_iter().filter(|it| it.total() > 0) {
                    (block(&from_bytes(&stream.head)))
                    @if stream.omitted > 0 {
                        p.quiet { (stream.omitted) " bytes are left out. A host's square leads to all of them." }
                        (block(&from_bytes(&stream.tail)))
                    }
                }
                @for note in &outcome.notes { p.quiet { (text(note)) } }
            }
            HostResult::Refused(refusal) => (problem(refusal)),
            HostResult::Text(words) | HostResult::Explained(_, words) => (block(words)),
            HostResult::System(_) | HostResult::Bare(_) => {}
        }
    }
}
