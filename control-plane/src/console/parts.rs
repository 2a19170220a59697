//! The small pieces that pages share. Text from outside goes through [`text`] or [`block`].

use flowlink_proto::{
    Status,
    text::{one_line, visible},
};
use jiff::Timestamp;
use maud::{Markup, Render, html};
use serde::Serialize;

use crate::{access::Labels, clock};

/// What a colour means. A word always goes with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Busy,
    Warn,
    Bad,
    Plain,
}

impl Render for Tone {
    fn render_to(&self, buffer: &mut String) {
        buffer.push_str(match self {
            Self::Good => "good",
            Self::Busy => "busy",
            Self::Warn => "warn",
            Self::Bad => "bad",
            Self::Plain => "plain",
        });
    }
}

pub fn badge(tone: Tone, words: &str) -> Markup {
    html! { span.badge.(tone) { (one_line(words)) } }
}

pub fn meaning(status: Status) -> (Tone, &'static str) {
    match status {
        Status::PendingApproval => (Tone::Warn, "Waiting"),
        Status::Running => (Tone::Busy, "Running"),
        Status::Done => (Tone::Good, "Done"),
        Status::Failed => (Tone::Bad, "Failed"),
        Status::TimedOut => (Tone::Bad, "Timed out"),
        Status::Interrupted => (Tone::Bad, "Interrupted"),
        Status::Denied => (Tone::Plain, "Denied"),
        Status::Expired => (Tone::Plain, "Expired"),
        Status::Cancelled => (Tone::Plain, "Cancelled"),
    }
}

pub fn status(status: Status) -> Markup {
    let (tone, words) = meaning(status);
    badge(tone, words)
}

/// One line, with deceptive characters spelt out.
pub fn text(text: &str) -> Markup {
    html! { (one_line(text)) }
}

/// Any number of lines, in a box, so that none can pass for part of the page.
pub fn block(text: &str) -> Markup {
    // Browsers drop a newline that directly follows `<pre>`.
    html! { pre { code { (visible(text)) } } }
}

/// A value as a host's files and the tools spell it.
pub fn spelt(value: &impl Serialize) -> String {
    match serde_json::to_value(value).unwrap_or_default() {
        serde_json::Value::String(word) => word,
        other => other.to_string(),
    }
}

/// The script turns it into "5 minutes ago".
pub fn age(time: Timestamp) -> Markup {
    html! { time datetime=(time) title=(clock::show(time)) { (clock::show(time)) } }
}

pub fn labels(labels: &Labels) -> Markup {
    html! { @for (key, value) in labels { span.label { (text(key)) "=" (text(value)) } " " } }
}

pub fn host(id: &impl ToString) -> Markup {
    let id = id.to_string();
    html! { a href={ "fleet/" (id) } { (text(&id)) } }
}

/// A labelled box for one line of text.
pub fn field(label: &str, name: &str, value: &str, example: &str) -> Markup {
    html! {
        label {
            (label)
            input name=(name) value=(value) placeholder=(example) autocapitalize="off"
                autocomplete="off" spellcheck="false";
        }
    }
}

/// At phone width, each row becomes a card.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<Markup>>) -> Markup {
    html! {
        table {
            thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
            tbody {
                @for row in rows {
                    tr { @for (cell, heading) in row.iter().zip(headings) {
                        td data-heading=(heading) { div { (cell) } }
                    } }
                }
            }
        }
    }
}

/// `page` with those of the parameters that have a value.
pub fn address<'a>(page: &str, query: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let given = query.into_iter().filter(|(_, value)| !value.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    format!("{page}?{query}")
}
