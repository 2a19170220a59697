//! Reads and changes a host's settings and policy, beneath the ceiling of its own files.

use std::path::PathBuf;

use flowlink_proto::{
    AgentId, Refusal,
    policy::{PolicyLayer, Rule},
    settings::Setting,
    wire::{Op, Reply},
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, Context, Effect, Target, Tool, arguments};
use crate::{
    access::{Scope, Selector},
    fleet::unexpected,
};

const KEYS: [&str; 6] = [
    "approval_mode",
    "approval_timeout",
    "max_execution_time",
    "read_only",
    "log_level",
    "allowed_commands",
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfigUpdate {
    #[schemars(with = "Option<String>")]
    agent_id: Option<AgentId>,
    /// Many hosts, as in `flowlink_exec`
    #[schemars(with = "Option<String>")]
    selector: Option<Selector>,
    batch: Option<usize>,
    max_failures: Option<usize>,
    #[schemars(extend("enum" = KEYS))]
    key: String,
    /// `hard_ask`, `soft_ask` or `auto`; seconds; true or false; a log level; or a list of programs
    #[schemars(extend("type" = ["string", "integer", "boolean", "array"], "items" = {"type": "string"}))]
    value: Value,
}

impl ConfigUpdate {
    /// A value may also come as text: `"60"`, `"true"`.
    fn setting(&self) -> Result<Setting, Refusal> {
        let key = self.key.as_str();
        if !KEYS.contains(&key) {
            let problem = format!("{key:.80} is not one of {}", KEYS.join(", "));
            return Err(arguments::invalid("key", problem));
        }
        let spelt = self.value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        Setting::deserialize(json!({ key: spelt.as_ref().unwrap_or(&self.value) })).map_err(
            |error| arguments::invalid("value", format!("for {key}, {:.300}", error.to_string())),
        )
    }
}

impl Tool for ConfigUpdate {
    const NAME: &str = "flowlink_config_update";
    const SCOPE: Scope = Scope::SystemWrite;
    const EFFECT: Effect = Effect::Acts;
    const DESCRIPTION: &str = "Change one of a host's settings at once. It cannot loosen what the \
        host's own file sets. Setting read_only voids the host's pending requests.";

    async fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let setting = self.setting()?;
        let agent_id = match Target::new(self.agent_id, self.selector)?
            .paced(self.batch, self.max_failures)?
        {
            Target::One(agent_id) => agent_id,
            Target::Many(aim) => {
                return context.ask_all(&aim, Self::NAME, Op::Configure(setting)).await;
            }
        };
        let text = format!("Config updated: {setting}");
        let Reply::Settings(settings) = context.ask(&agent_id, Op::Configure(setting)).await?
        else {
            return Err(unexpected(&agent_id));
        };
        if settings.read_only.value {
            context.plane.requests.void_for_read_only(&agent_id).await?;
        }
        Ok(Answer::Text(text))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum PolicyAction {
    Get,
    Set,
    Reload,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    #[schemars(with = "Option<String>")]
    agent_id: Option<AgentId>,
    /// Many hosts, as in `flowlink_exec`
    #[schemars(with = "Option<String>")]
    selector: Option<Selector>,
    batch: Option<usize>,
    max_failures: Option<usize>,
    action: PolicyAction,
    /// Each pattern is a glob over one parsed command. The highest priority wins
    #[serde(default)]
    #[schemars(schema_with = "rules_schema")]
    rules: Option<Vec<Rule>>,
    readable: Option<Vec<PathBuf>>,
    writable: Option<Vec<PathBuf>>,
    secrets: Option<Vec<String>>,
    hosts: Option<Vec<String>>,
    /// Refuse the set if the policy is no longer this one
    #[serde(rename = "policy_id")]
    expected_id: Option<String>,
}

fn rules_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "items": {
            "type": "object",
            "properties": {
                "pattern": { "type": "string" },
                "type": { "type": "string", "enum": ["ALLOW", "ASK", "DENY"] },
                "priority": { "type": "integer" },
                "run_as": { "type": "string" },
            },
            "required": ["pattern", "type"],
        },
    })
}

impl Tool for Policy {
    const NAME: &str = "flowlink_policy";
    const SCOPE: Scope = Scope::PolicyRead;
    const EFFECT: Effect = Effect::Acts;
    const DESCRIPTION: &str = "Get a host's policy: its command rules, and the paths and hosts \
        that need no approval. With the scope policy:write, `set` replaces the lists that you \
        give, and `reload` rereads the host's file.";

    async fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let target =
            Target::new(self.agent_id, self.selector)?.paced(self.batch, self.max_failures)?;
        let Self { action, rules, readable, writable, secrets, hosts, expected_id, .. } = self;
        if action != PolicyAction::Get {
            context.caller.require(Scope::PolicyWrite)?;
        }
        let layer = PolicyLayer { rules, readable, writable, secrets, hosts };
        let op = match (action, layer == PolicyLayer::default()) {
            (PolicyAction::Get, true) => Op::GetPolicy,
            (PolicyAction::Reload, true) => Op::ReloadPolicy,
            (PolicyAction::Set, false) => Op::SetPolicy { layer, policy_id: expected_id },
            _ => {
                let lists = "rules, readable, writable, secrets or hosts";
                let problem = format!("`set`, and only `set`, takes one or more of {lists}");
                return Err(arguments::invalid("action", problem));
            }
        };
        let agent_id = match target {
            Target::One(agent_id) => agent_id,
            Target::Many(aim) => return context.ask_all(&aim, Self::NAME, op).await,
        };
        match context.ask(&agent_id, op).await? {
            Reply::Policy(report) => Ok(Answer::json(&report)),
            _ => Err(unexpected(&agent_id)),
        }
    }
}
