//! The playground: what a host's Shield makes of a command, level by level. Nothing runs.

use axum::{Extension, Form};
use flowlink_proto::{Decision, Level, Refusal, Verdict};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;

use super::fleet::Search;
use crate::console::{
    layout::{Page, problem},
    parts::{Tone, badge, text},
    visitor::Visitor,
};

#[derive(Default, Deserialize)]
pub struct Trial {
    agent_id: String,
    command: String,
}

pub async fn show(Extension(visitor): Extension<Visitor>) -> Result<Page, Page> {
    page(&visitor, &Trial::default(), None).await
}

/// It is posted, because a command may hold a password and addresses end up in logs.
pub async fn check(
    Extension(visitor): Extension<Visitor>,
    Form(trial): Form<Trial>,
) -> Result<Page, Page> {
    // Browsers end a line with CRLF, which the person did not type.
    let command = trial.command.replace("\r\n", "\n");
    let arguments = json!({ "agent_id": trial.agent_id.trim(), "command": command });
    page(&visitor, &trial, Some(visitor.ask("flowlink_check", arguments).await)).await
}

async fn page(
    visitor: &Visitor,
    trial: &Trial,
    verdict: Option<Result<Verdict, Refusal>>,
) -> Result<Page, Page> {
    let agents = Search::default().run(visitor).await?.agents;
    let online = agents.iter().filter(|agent| agent.online).map(|agent| agent.id.as_str());
    let chosen = Some(&*trial.agent_id).filter(|id| !id.is_empty()).or(online.clone().next());
    let fields = html! {
        label.whole {
            "Command"
            textarea name="command" rows="3" required autocapitalize="off" spellcheck="false"
                placeholder="systemctl restart nginx" { (trial.command) }
        }
        label { "Under the policy of" input name="agent_id" list="hosts" required value=[chosen]; }
        datalist #hosts { @for id in online { option value=(id) {} } }
        button.primary { "Check" }
    };
    let body = html! {
        h1 { "Shield" }
        p.lead { "See how a host would judge a command. Nothing runs." }
        (visitor.form("shield/check", "card filters", &fields))
        @match &verdict {
            Some(Ok(verdict)) => (levels(verdict)),
            Some(Err(refusal)) => (problem(refusal)),
            None => {}
        }
    };
    Ok(Page::new("Shield", body).refusing(verdict.as_ref().and_then(|it| it.as_ref().err())))
}

fn meaning(decision: Decision) -> (Tone, &'static str) {
    match decision {
        Decision::Allowed => (Tone::Good, "Allowed"),
        Decision::ApprovalRequired => (Tone::Warn, "Needs approval"),
        Decision::Blocked => (Tone::Bad, "Blocked"),
    }
}

fn levels(verdict: &Verdict) -> Markup {
    let (tone, words) = meaning(verdict.decision);
    let grants: Vec<_> = verdict.grants.iter().map(|grant| grant.as_str()).collect();
    html! {
        div.notice.(tone) role="status" {
            p { strong { (words) ". " } (text(&verdict.reason)) }
            @if let Some(safer) = &verdict.safer { p { "Safer: " (text(safer)) } }
            @if verdict.decision != Decision::Blocked { p { "Grants: " (grants.join(", ")) } }
        }
        dl.card.facts.levels {
            @for level in Level::ALL {
                @let findings: Vec<_> = verdict.findings.iter().filter(|it| it.level == level).collect();
                div {
                    dt { strong { (level) } " " (level.name()) }
                    dd {
                        @for finding in &findings {
                            @let (tone, words) = meaning(finding.decision);
                            p { (badge(tone, words)) " " (text(&finding.reason)) " " code { (text(&finding.subject)) } }
                        }
                        @if findings.is_empty() {
                            @if level == verdict.level { (badge(tone, words)) " " (text(&verdict.reason)) }
                            @else { span.quiet { "No finding" } }
                        }
                    }
                }
            }
        }
    }
}
