//! Searches the audit log.

use std::collections::HashSet;

use flowlink_proto::{AgentId, Refusal, RequestId};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Answer, Context, Effect, Tool, arguments};
use crate::{
    access::Scope,
    audit::{self, Filter, Record},
    clock,
};

const LONGEST_PAGE: u16 = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Audit {
    /// An age such as `2h`, a date, or an RFC 3339 time
    since: Option<String>,
    until: Option<String>,
    #[schemars(with = "Option<String>")]
    agent_id: Option<AgentId>,
    #[schemars(with = "Option<String>")]
    request_id: Option<RequestId>,
    /// The name of the token that acted
    token: Option<String>,
    /// Such as `call`, `refusal`, `requested`, `approved`, `denied` or `ended`
    event: Option<String>,
    /// Part of a command, path or reason
    text: Option<String>,
    /// Default 50
    limit: Option<u16>,
    /// From the previous page
    cursor: Option<String>,
}

impl Tool for Audit {
    const NAME: &str = "flowlink_audit";
    const SCOPE: Scope = Scope::AuditRead;
    const EFFECT: Effect = Effect::Looks;
    const DESCRIPTION: &str = "Search the record of every call, refusal and decision, newest \
        first. Each line has a number, time, token, event, agent, request and detail.";

    async fn run(self, Context { plane, caller, .. }: &Context) -> Result<Answer, Refusal> {
        let Self { since, until, agent_id, request_id, token, event, text, limit, cursor } = self;
        let moment = |name, text: Option<String>| {
            let moment = text.as_deref().map(clock::parse_moment).transpose();
            moment.map_err(|problem| arguments::invalid(name, problem))
        };
        arguments::check_size("text", text.as_ref().map_or(0, String::len), 4096)?;
        let (since, until) = (moment("since", since)?, moment("until", until)?);
        let filter = Filter { since, until, agent_id, request_id, token, event, text };
        let cursor = cursor.map(|text| text.parse()).transpose();
        let cursor =
            cursor.map_err(|_| arguments::invalid("cursor", "it is not from this tool"))?;
        let limit = limit.unwrap_or(50);
        if !(1..=LONGEST_PAGE).contains(&limit) {
            return Err(arguments::invalid("limit", format!("it must be 1 to {LONGEST_PAGE}")));
        }
        let mut reached = HashSet::new();
        if caller.is_limited() {
            let agents = plane.fleet.list(caller, None, None, usize::MAX).await?.agents;
            reached.extend(agents.into_iter().map(|agent| agent.id.to_string()));
        }
        let is_visible = |record: &Record| {
            !caller.is_limited() || record.agent_id.as_ref().is_some_and(|id| reached.contains(id))
        };
        Ok(Answer::Audit(audit::search(&plane.store, &filter, cursor, limit, is_visible).await?))
    }
}
