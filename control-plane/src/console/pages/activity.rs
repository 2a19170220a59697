//! A chart of audit records over time, by outcome.

use maud::{Markup, html};

use crate::{audit::Record, clock, console::parts::Tone};

const BARS: usize = 48;
const SHORTEST_BAR_MS: i64 = 1000;

const ANSWERED: (Tone, &str) = (Tone::Busy, "Answered");
const APPROVED: (Tone, &str) = (Tone::Good, "Approved");
const DENIED: (Tone, &str) = (Tone::Warn, "Denied or lapsed");
const FAILED: (Tone, &str) = (Tone::Bad, "Refused or failed");
const OUTCOMES: [(Tone, &str); 4] = [ANSWERED, APPROVED, DENIED, FAILED];

/// A record that only opens a call or a request has none.
pub fn outcome(record: &Record) -> Option<(Tone, &'static str)> {
    match record.event.as_str() {
        "answer" => Some(ANSWERED),
        "approved" => Some(APPROVED),
        "denied" | "expired" | "voided" | "cancelled" => Some(DENIED),
        "ended" if record.detail.starts_with(r#"status="done""#) => None,
        "refusal" | "login_failed" | "ended" => Some(FAILED),
        _ => None,
    }
}

/// How many records of each outcome fall in each bar. The last bar ends at `end`.
fn count(records: &[Record], end: i64, bar_ms: i64) -> [[usize; OUTCOMES.len()]; BARS] {
    let mut bars = [[0; OUTCOMES.len()]; BARS];
    for record in records {
        let kind = OUTCOMES.iter().position(|kind| Some(*kind) == outcome(record));
        if let (Some(kind), Ok(back)) = (kind, usize::try_from((end - record.at) / bar_ms)) {
            bars[(BARS - 1).saturating_sub(back)][kind] += 1;
        }
    }
    bars
}

pub fn chart(records: &[Record]) -> Markup {
    let times = records.iter().map(|record| record.at);
    let (Some(first), Some(end)) = (times.clone().min(), times.max()) else { return html! {} };
    let width = BARS.cast_signed() as i64;
    let bar_ms = ((end - first) / width + 1).max(SHORTEST_BAR_MS);
    let bars = count(records, end, bar_ms);
    let tallest = bars.iter().map(|bar| bar.iter().sum()).max().unwrap_or(0_usize);
    html! {
        @if tallest > 0 {
            figure.card {
                figcaption.spread {
                    span { "Outcomes in the latest " (records.len()) " matching records" }
                    ul.legend {
                        @for (kind, (tone, name)) in OUTCOMES.iter().enumerate() {
                            li.(tone) { (name) " " strong { (bars.iter().map(|bar| bar[kind]).sum::<usize>()) } }
                        }
                    }
                }
                svg.chart viewBox={ "0 0 " (BARS) " " (tallest) } preserveAspectRatio="none"
                    role="img" aria-label="Outcomes over time" {
                    @for (place, bar) in bars.iter().enumerate() {
                        @for (kind, (tone, name)) in OUTCOMES.iter().enumerate().filter(|(kind, _)| bar[*kind] > 0) {
                            @let top = tallest - bar[..=kind].iter().sum::<usize>();
                            rect.(tone) x={ (place) ".1" } y=(top) width="0.8" height=(bar[kind]) {
                                title { (name) ": " (bar[kind]) }
                            }
                        }
                    }
                }
                div.spread.quiet.axis {
                    span { (clock::show(clock::from_millis(end - bar_ms * width))) }
                    span { "Tallest bar: " (tallest) }
                    span { (clock::show(clock::from_millis(end))) }
                }
            }
        }
    }
}
