//! The hosts, a page at a time.

use axum::{Extension, extract::Query};
use flowlink_proto::{Refusal, handshake::Facts};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;

use crate::{
    console::{
        layout::{Page, problem},
        parts::{Tone, address, age, badge, field, host, labels, table, text},
        visitor::{Visitor, unexpected},
    },
    fleet::{Agent, AgentPage},
    tools::Answer,
};

/// From this version on, Landlock also keeps one unattended job from signalling another.
const FULL_LANDLOCK: u8 = 6;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    q: String,
    after: String,
}

impl Search {
    /// A selector, in which a plain word is any part of a name.
    fn selector(&self) -> String {
        let widen = |term: &str| match term.trim() {
            term if term.is_empty() || term.contains(['=', '*', '?', '[']) => term.to_owned(),
            word => format!("*{word}*"),
        };
        self.q.split(',').map(widen).collect::<Vec<_>>().join(",")
    }

    pub async fn run(&self, visitor: &Visitor) -> Result<AgentPage, Refusal> {
        let arguments = json!({ "selector": self.selector(), "cursor": self.after });
        match visitor.call("flowlink_agents", arguments).await? {
            Answer::Agents(page) => Ok(page),
            _ => Err(unexpected()),
        }
    }
}

pub async fn show(Extension(visitor): Extension<Visitor>, Query(search): Query<Search>) -> Page {
    let found = search.run(&visitor).await;
    let body = html! {
        h1 { "Fleet" }
        form.filters action="fleet" role="search" {
            (field("Name or labels", "q", &search.q, "web, or env=prod,db-*"))
            button { "Search" }
        }
        @match &found {
            Ok(page) => (hosts(page, &search)),
            Err(refusal) => (problem(refusal)),
        }
    };
    Page::new("Fleet", body).refusing(found.as_ref().err())
}

fn hosts(AgentPage { agents, cursor, .. }: &AgentPage, search: &Search) -> Markup {
    let online = agents.iter().filter(|agent| agent.online).count();
    let page = |after: &str| address("fleet", [("q", &*search.q), ("after", after)]);
    let is_paged = cursor.is_some() || !search.after.is_empty();
    html! {
        @if agents.is_empty() {
            div.card.empty {
                strong { "No hosts found" }
                @if search.q.is_empty() {
                    p.quiet { "A host joins with an invite from " code { "flowlink invite" } "." }
                }
            }
        } @else {
            p.lead { (online) " of " (agents.len()) " online" @if is_paged { " on this page" } "." }
            (table(&["Host", "State", "Labels", "Version", "Sandbox"], agents.iter().map(row)))
        }
        nav.paging aria-label="Pages" {
            @if !search.after.is_empty() { a.button href=(page("")) { "First page" } }
            @if let Some(last) = cursor { a.button rel="next" href=(page(last.as_str())) { "Next page" } }
        }
    }
}

fn row(agent: &Agent) -> Vec<Markup> {
    let version = text(&agent.facts.version);
    vec![host(&agent.id), state(agent), labels(&agent.labels), version, sandbox(&agent.facts)]
}

pub fn state(agent: &Agent) -> Markup {
    html! {
        @if agent.online { (badge(Tone::Good, "Online")) }
        @else { (badge(Tone::Bad, "Offline")) " " span.quiet { "seen " (age(agent.seen_at)) } }
    }
}

pub fn sandbox(facts: &Facts) -> Markup {
    html! {
        @match (facts.landlock_abi, facts.root) {
            (0, _) => (badge(Tone::Bad, "None")),
            (FULL_LANDLOCK.., true) => (badge(Tone::Good, "Full")),
            _ => (badge(Tone::Plain, "Basic")),
        }
        " "
        span.quiet {
            @if facts.landlock_abi == 0 { "runs nothing" } @else { "Landlock " (facts.landlock_abi) }
            @if !facts.root { ", not root" }
        }
    }
}
