//! One host: its resources, settings, sandbox, policy and recent activity.

use axum::{Extension, extract::Path};
use flowlink_proto::{
    AgentId, Refusal, SandboxStatus, SystemInfo,
    policy::{Policy, Rule},
    settings::{Settings, Source, Sourced},
};
use maud::{Markup, html};
use serde::Serialize;
use serde_json::json;

use super::{audit, fleet};
use crate::{
    access::Scope,
    audit::Record,
    console::{
        layout::{Page, problem},
        parts::{age, labels, spelt, text},
        visitor::{Visitor, unexpected},
    },
    tools::Answer,
};

/// The calls that this page makes, which would crowd out the host's real activity.
const OWN_CALLS: [&str; 4] = [
    r#"tool="flowlink_sysinfo""#,
    r#"tool="flowlink_sandbox_status""#,
    r#"tool="flowlink_policy" action="get""#,
    r#"tool="flowlink_audit""#,
];

pub async fn show(
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<AgentId>,
) -> Result<Page, Page> {
    visitor.caller.require(Scope::AgentsRead)?;
    visitor.plane.fleet.check_reach(&visitor.caller, &id).await?;
    let agent = visitor.plane.fleet.find(&id).await?.ok_or_else(|| crate::fleet::unknown(&id))?;
    let body = html! {
        div.heading { h1 { (id) } div { (fleet::state(&agent)) } }
        p.lead {
            (labels(&agent.labels)) (text(&agent.facts.hostname)) " · version "
            (text(&agent.facts.version)) " · joined " (age(agent.joined_at))
        }
        @if agent.online { (reports(&visitor, &id, &fleet::sandbox(&agent.facts)).await) }
        @else { p.notice.plain { "Its resources, settings and policy are shown while it is online." } }
        @if visitor.caller.has(Scope::AuditRead) {
            div.spread { h2 { "Recent activity" } a href={ "audit?agent_id=" (id) } { "All of it" } }
            (audit::records(&activity(&visitor, &id).await?))
        }
    };
    Ok(Page::new(id.as_str(), body))
}

async fn activity(visitor: &Visitor, id: &AgentId) -> Result<Vec<Record>, Refusal> {
    let answer = visitor.call("flowlink_audit", json!({ "agent_id": id, "limit": 500 })).await?;
    let Answer::Audit(found) = answer else { return Err(unexpected()) };
    let is_news = |record: &Record| {
        record.event != "answer" && !OWN_CALLS.iter().any(|call| record.detail.starts_with(call))
    };
    Ok(found.records.into_iter().filter(is_news).take(10).collect())
}

async fn reports(visitor: &Visitor, id: &AgentId, strength: &Markup) -> Markup {
    let (system, status, policy) = tokio::join!(
        visitor.ask("flowlink_sysinfo", json!({ "agent_id": id })),
        visitor.ask::<SandboxStatus>("flowlink_sandbox_status", json!({ "agent_id": id })),
        visitor.ask("flowlink_policy", json!({ "agent_id": id, "action": "get" })),
    );
    let card = |title: &str, content: Result<Markup, &Refusal>| {
        html! { section.card { h2 { (title) } (content.unwrap_or_else(problem)) } }
    };
    html! {
        div.columns {
            (card("Resources", system.as_ref().map(resources)))
            (card("Settings", status.as_ref().map(|it| settings(&it.settings))))
            (card("Policy", policy.as_ref().map(rules)))
            (card("Sandbox", status.as_ref().map(|it| sandbox(it, strength))))
        }
    }
}

fn fact(name: &str, value: &Markup) -> Markup {
    html! { div { dt { (text(name)) } dd { (value) } } }
}

fn list(name: &str, items: impl IntoIterator<Item = impl Serialize>) -> Markup {
    let items: Vec<_> = items.into_iter().map(|item| spelt(&item)).collect();
    fact(
        name,
        &html! {
            @for item in &items { p { (text(item)) } }
            @if items.is_empty() { span.quiet { "None" } }
        },
    )
}

fn resources(system: &SystemInfo) -> Markup {
    let gauge = |name: &str, percent: f64, size: f64| {
        fact(
            name,
            &html! {
                (format!("{percent:.0}% of {size:.1} GB"))
                meter min="0" max="100" high="90" optimum="0" value=(percent) aria-label=(text(name)) {}
            },
        )
    };
    let [one, five, fifteen] = system.load;
    let load = format!("{one:.2}, {five:.2}, {fifteen:.2} on {} cores", system.cpu_cores);
    html! {
        dl.facts {
            (fact("System", &text(&format!("{}, {}", system.distribution, system.arch))))
            (fact("Kernel", &text(&system.kernel)))
            (fact("Up for", &text(&format!("{:.1} hours", system.uptime_hours))))
            (fact("Load", &text(&load)))
            (gauge("Memory", system.memory.used_percent, system.memory_gb))
            @for disk in &system.disks { (gauge(&format!("Disk {}", disk.mount), disk.used_percent, disk.size_gb)) }
        }
    }
}

fn setting(name: &str, Sourced { value, source }: &Sourced<impl Serialize>, unit: &str) -> Markup {
    let source = match source {
        Source::Default => "default",
        Source::Host => "set by the host",
        Source::ControlPlane => "set by the control plane",
    };
    let value = Some(spelt(value)).filter(|value| value != "null");
    fact(
        name,
        &html! { (text(value.as_deref().unwrap_or("any"))) (unit) " " span.quiet { "(" (source) ")" } },
    )
}

fn settings(settings: &Settings) -> Markup {
    html! {
        dl.facts {
            (setting("Approval mode", &settings.approval_mode, ""))
            (setting("Approval timeout", &settings.approval_timeout, " s"))
            (setting("Time limit", &settings.max_execution_time, " s"))
            (setting("Read only", &settings.read_only, ""))
            (setting("Allowed commands", &settings.allowed_commands, ""))
            (setting("Log level", &settings.log_level, ""))
        }
    }
}

fn rules(policy: &Policy) -> Markup {
    let line = |Rule { pattern, kind, priority, run_as }: &Rule| {
        let account = run_as.as_ref().map(|name| format!(", as {name}")).unwrap_or_default();
        format!("{} {pattern} (priority {priority}{account})", spelt(kind))
    };
    html! {
        dl.facts {
            (list("Host's rules", policy.host_rules.iter().map(line)))
            (list("Further rules", policy.rules.iter().map(line)))
            (list("Also readable", &policy.readable))
            (list("Writable", &policy.writable))
            (list("Further secrets", &policy.secrets))
            (list("Reachable hosts", &policy.hosts))
        }
    }
}

fn sandbox(status: &SandboxStatus, strength: &Markup) -> Markup {
    html! {
        dl.facts {
            (fact("Strength", strength))
            (fact("Runs as", &text(&status.user)))
            (list("Enforced", &status.enforced))
            (list("Not enforced", &status.not_enforced))
        }
    }
}
