//! Lists agents, and removes them.

use flowlink_proto::{AgentId, Refusal};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Answer, Context, Effect, Tool};
use crate::access::{Scope, Selector};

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
