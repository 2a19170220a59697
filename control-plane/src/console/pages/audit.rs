//! Searches and exports the audit log.

use axum::{
    Extension,
    extract::{Query, State},
    http::header,
    response::IntoResponse,
};
use flowlink_proto::Refusal;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;

use super::activity;
use crate::{
    api,
    audit::{Filter, Found, Record},
    clock,
    console::{
        layout::{Page, problem},
        parts::{Tone, address, badge, field, host, table, text},
        visitor::{Visitor, unexpected},
    },
    gate::Bearer,
    tools::Answer,
};

const ROWS: usize = 50;
const CHARTED: u16 = 1000;
const VALUE_BYTES: usize = 500;

/// The arguments of `flowlink_audit`, as the form sends them.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    text: String,
    agent_id: String,
    token: String,
    event: String,
    since: String,
    until: String,
    request_id: String,
    cursor: String,
}

impl Search {
    /// Each field's label, name, value and example.
    fn fields(&self) -> [[&str; 4]; 7] {
        [
            ["Text", "text", self.text.trim(), "Part of a command"],
            ["Host", "agent_id", self.agent_id.trim(), ""],
            ["Who", "token", self.token.trim(), ""],
            ["Event", "event", self.event.trim(), "approved"],
            ["Request", "request_id", self.request_id.trim(), ""],
            ["Since", "since", self.since.trim(), "2h, or a date"],
            ["Until", "until", self.until.trim(), ""],
        ]
    }

    fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields().into_iter().map(|[_, name, value, _]| (name, value))
    }

    async fn run(&self, visitor: &Visitor) -> Result<Found, Refusal> {
        let mut arguments = json!({ "limit": CHARTED, "cursor": self.cursor });
        self.pairs().for_each(|(name, value)| arguments[name] = value.into());
        match visitor.call("flowlink_audit", arguments).await? {
            Answer::Audit(found) => Ok(found),
            _ => Err(unexpected()),
        }
    }

    /// The export takes times in full.
    fn export_address(&self) -> String {
        let exact = |text: &str| clock::parse_moment(text.trim()).map(|time| time.to_string());
        let [since, until] = [&self.since, &self.until].map(|it| exact(it).unwrap_or_default());
        let others = self.pairs().filter(|(name, _)| !["since", "until"].contains(name));
        address("audit/export", others.chain([("since", &*since), ("until", &*until)]))
    }
}

pub async fn show(Extension(visitor): Extension<Visitor>, Query(search): Query<Search>) -> Page {
    let found = search.run(&visitor).await;
    let body = html! {
        div.spread {
            h1 { "Audit" }
            @if found.is_ok() && !visitor.caller.is_limited() {
                a.button href=(search.export_address()) { "Export" }
            }
        }
        form.filters action="audit" role="search" {
            @for [label, name, value, example] in search.fields() { (field(label, name, value, example)) }
            button { "Search" }
        }
        @match &found {
            Ok(found) => (results(found, &search)),
            Err(refusal) => (problem(refusal)),
        }
    };
    Page::new("Audit", body).refusing(found.as_ref().err())
}

fn results(found: &Found, search: &Search) -> Markup {
    let cursor = found.records.get(ROWS).map(|next| next.seq + 1).or(found.cursor);
    html! {
        (activity::chart(&found.records))
        (records(&found.records[..found.records.len().min(ROWS)]))
        @if let Some(cursor) = cursor.map(|cursor| cursor.to_string()) {
            @let older = address("audit", search.pairs().chain([("cursor", &*cursor)]));
            nav.paging aria-label="Pages" { a.button rel="next" href=(older) { "Search older records" } }
        }
    }
}

pub fn records(records: &[Record]) -> Markup {
    let row = |record: &Record| {
        let tone = activity::outcome(record).map_or(Tone::Plain, |(tone, _)| tone);
        let request = record.request_id.as_deref().unwrap_or_default();
        let link = match record.event.as_str() {
            "requested" | "approved" | "denied" | "ended" => format!("approvals/{request}"),
            _ => address("audit", [("request_id", request)]),
        };
        vec![
            html! { span.moment { (clock::from_millis(record.at).strftime("%F %T")) } },
            text(&record.actor),
            badge(tone, &record.event),
            record.agent_id.as_ref().map(host).unwrap_or_default(),
            html! { (detail(&record.detail)) @if !request.is_empty() { a.pair href=(link) { (text(request)) } } },
        ]
    };
    html! {
        @if records.is_empty() { div.card.empty { strong { "No records found" } } }
        @else { (table(&["Time (UTC)", "Who", "Event", "Host", "Detail"], records.iter().map(row))) }
    }
}

/// Sets each `key="value"` apart. What is not of that form is shown as it is.
fn detail(mut rest: &str) -> Markup {
    let mut pairs = Vec::new();
    while let Some((key, after)) = rest.split_once('=') {
        let mut values = serde_json::Deserializer::from_str(after).into_iter::<String>();
        let Some(Ok(value)) = values.next() else { break };
        pairs.push((key.trim(), value));
        rest = &after[values.byte_offset()..];
    }
    html! {
        @for (key, value) in pairs {
            @let (shown, more) = value.split_at(value.floor_char_boundary(VALUE_BYTES));
            span.pair {
                span.quiet { (text(key)) } " " code { (text(shown)) }
                @if !more.is_empty() { span.quiet { " and " (more.len()) " more bytes" } }
            }
            " "
        }
        (text(rest))
    }
}

pub async fn export(
    Extension(Visitor { plane, caller, .. }): Extension<Visitor>,
    filter: Query<Filter>,
) -> Result<impl IntoResponse, Page> {
    let headers = [
        (header::CONTENT_TYPE, "application/jsonl"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"flowlink-audit.jsonl\""),
    ];
    Ok((headers, api::export(State(plane), Bearer(caller), filter).await?))
}
