//! Lists, relabels and removes agents.

use flowlink_proto::{AgentId, Refusal};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Answer, Context, Effect, Tool, arguments};
use crate::access::{Labels, Scope, Selector, check_label, show_labels};

const PAGE: usize = 200;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Agents {
    /// Labels and name globs: `env=prod,role=web` or `web-*`
    #[schemars(with = "Option<String>")]
    selector: Option<Selector>,
    /// From the previous page
    #[schemars(with = "Option<String>")]
    cursor: Option<AgentId>,
}

impl Tool for Agents {
    const NAME: &str = "flowlink_agents";
    const SCOPE: Scope = Scope::AgentsRead;
    const EFFECT: Effect = Effect::Looks;
    const DESCRIPTION: &str = "List the Linux hosts that you can reach, with state, version and \
        labels. Start here: each line begins with the agent_id that the other tools take.";

    async fn run(self, Context { plane, caller, .. }: &Context) -> Result<Answer, Refusal> {
        Ok(Answer::Agents(
            plane.fleet.list(caller, self.selector.as_ref(), self.cursor, PAGE).await?,
        ))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Label {
    #[schemars(with = "String")]
    agent_id: AgentId,
    /// Labels to add or change
    #[serde(default)]
    set: Labels,
    /// Keys to remove
    #[serde(default)]
    remove: Vec<String>,
}

impl Tool for Label {
    const NAME: &str = "flowlink_label";
    const SCOPE: Scope = Scope::AgentsAdmin;
    const EFFECT: Effect = Effect::Acts;
    const DESCRIPTION: &str = "Change a host's labels. Selectors and limited tokens follow them \
        at once, so a limited token may not call this.";

    async fn run(self, Context { plane, caller, .. }: &Context) -> Result<Answer, Refusal> {
        let Self { agent_id, set, remove } = self;
        caller.require_unlimited(Self::SCOPE)?;
        for (key, value) in &set {
            check_label(key, value).map_err(|problem| arguments::invalid("set", problem))?;
        }
        if remove.iter().any(|key| check_label(key, "any").is_err()) {
            return Err(arguments::invalid("remove", "it takes keys alone, such as env"));
        }
        let labels = plane.fleet.relabel(caller.name(), &agent_id, &set, &remove).await?;
        plane.requests.void_beyond_reach(&agent_id).await?;
        Ok(Answer::Text(if labels.is_empty() {
            format!("Agent {agent_id} has no labels")
        } else {
            format!("Agent {agent_id} has the labels {}", show_labels(&labels))
        }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Deregister {
    #[schemars(with = "String")]
    agent_id: AgentId,
}

impl Tool for Deregister {
    const NAME: &str = "flowlink_deregister";
    const SCOPE: Scope = Scope::AgentsAdmin;
    const EFFECT: Effect = Effect::Acts;
    const DESCRIPTION: &str = "Remove a host at once: its link closes, its key is dead and its \
        pending requests are void. It can return only with a new invite.";

    async fn run(self, Context { plane, caller, .. }: &Context) -> Result<Answer, Refusal> {
        plane.fleet.check_reach(caller, &self.agent_id).await?;
        plane.deregister(caller.name(), &self.agent_id).await?;
        Ok(Answer::Text(format!("Agent {} deregistered successfully", self.agent_id)))
    }
}
