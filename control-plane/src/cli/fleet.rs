//! `flowlink agents`, `label`, `freeze` and `deregister`.

use std::process::ExitCode;

use clap::Args;
use flowlink_proto::{AgentId, text::one_line};
use serde_json::json;

use super::{Operator, access::label, operator::table, remote::unexpected};
use crate::{
    access::{Labels, Selector, show_labels},
    clock,
    fleet::Agent,
    tools::Answer,
};

#[derive(Args)]
pub struct Agents {
    /// Labels and name globs, such as env=prod or web-*
    selector: Option<Selector>,
}

impl Agents {
    pub async fn run(self, operator: &Operator) -> anyhow::Result<()> {
        let (remote, mut agents) = (operator.remote()?, Vec::new());
        let mut arguments = json!({ "selector": self.selector });
        loop {
            let Answer::Agents(page) = remote.tool("flowlink_agents", &arguments).await?.answer
            else {
                return Err(unexpected());
            };
            agents.extend(page.agents);
            let Some(cursor) = page.cursor else { break };
            arguments["cursor"] = json!(cursor);
        }
        let heading = ["AGENT", "STATE", "VERSION", "HOST", "LABELS"];
        operator.show(&json!({ "agents": agents }), || table(heading, agents.iter().map(row)))?;
        if agents.is_empty() && self.selector.is_none() {
            operator.hint("No host has joined. `flowlink invite` prints an invite for one.");
        }
        Ok(())
    }
}

fn row(agent: &Agent) -> [String; 5] {
    let offline = || format!("offline since {}", clock::show(agent.seen_at));
    [
        agent.id.to_string(),
        if agent.online { "online".to_owned() } else { offline() },
        one_line(&agent.facts.version).into(),
        one_line(&agent.facts.hostname).into(),
        show_labels(&agent.labels),
    ]
}

#[derive(Args)]
pub struct Deregister {
    agent: AgentId,
}

impl Deregister {
    pub async fn run(self, operator: &Operator) -> anyhow::Result<ExitCode> {
        let arguments = json!({ "agent_id": self.agent });
        operator.show_answer(operator.remote()?.tool("flowlink_deregister", &arguments).await?)
    }
}

#[derive(Args)]
pub struct Label {
    agent: AgentId,
    /// A label to add or change
    #[arg(value_name = "KEY=VALUE", value_parser = label, required_unless_present = "remove")]
    set: Vec<(String, String)>,
    /// A label to remove; may be repeated
    #[arg(long, value_name = "KEY")]
    remove: Vec<String>,
}

impl Label {
    pub async fn run(self, operator: &Operator) -> anyhow::Result<ExitCode> {
        let set = Labels::from_iter(self.set);
        let arguments = json!({ "agent_id": self.agent, "set": set, "remove": self.remove });
        operator.show_answer(operator.remote()?.tool("flowlink_label", &arguments).await?)
    }
}

#[derive(Args)]
pub struct Freeze {
    /// Labels and name globs, such as env=prod or web-*
    #[arg(default_value = "*")]
    selector: Selector,
    /// Let the hosts change again
    #[arg(long)]
    lift: bool,
}

impl Freeze {
    pub async fn run(self, operator: &Operator) -> anyhow::Result<ExitCode> {
        let arguments = json!({ "selector": self.selector, "lift": self.lift });
        operator.show_answer(operator.remote()?.tool("flowlink_freeze", &arguments).await?)
    }
}
