//! Shows and decides the requests that wait for a person.

use flowlink_proto::{AgentId, Refusal, RequestId};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Answer, Context, Effect, Tool, arguments, grouped::Grouped, wording};
use crate::{access::Scope, requests::Request};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approvals {
    #[schemars(with = "Option<String>")]
    request_id: Option<RequestId>,
}

impl Tool for Approvals {
    const NAME: &str = "flowlink_approvals";
    const SCOPE: Scope = Scope::ApprovalsWrite;
    const EFFECT: Effect = Effect::Looks;
    const DESCRIPTION: &str = "List the requests that wait for approval or, given a request_id, \
        show all that approving it would allow: command, diff, findings and what undo covers.";

    async fn run(self, Context { plane, caller, .. }: &Context) -> Result<Answer, Refusal> {
        let requests = &plane.requests;
        if let Some(id) = self.request_id {
            let request = requests.find(caller, &id, None).await?;
            return Ok(Answer::Review(if request.is_for_many() {
                plane.rollouts.review(caller, request).await?
            } else {
                requests.review(request).await?
            }));
        }
        let line = |it: Request| format!("{}  {}  {}", it.id, it.target(), it.summary());
        let lines = requests.pending(caller).await?.into_iter().map(line);
        Ok(Answer::Text(wording::lines(lines, "Nothing waits for approval.")))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approve {
    #[schemars(with = "String")]
    request_id: RequestId,
    #[schemars(with = "Option<String>")]
    agent_id: Option<AgentId>,
}

impl Tool for Approve {
    const NAME: &str = "flowlink_approve";
    const SCOPE: Scope = Scope::ApprovalsWrite;
    const EFFECT: Effect = Effect::Acts;
    const DESCRIPTION: &str = "Approve another token's request, which then runs once, and return \
        its result. Call this only on the word of a person who has seen the request.";

    async fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let (requests, caller) = (&context.plane.requests, &*context.caller);
        let request = requests.find(caller, &self.request_id, self.agent_id.as_ref()).await?;
        check_whole(&request, self.agent_id.as_ref())?;
        let request = requests.approve(caller, request).await?;
        if request.is_for_many() {
            let report = context.plane.rollouts.follow(caller, &request, context.deadline).await?;
            return Ok(Answer::Grouped(Grouped::approved(report)));
        }
        Ok(Answer::Approved(requests.follow(caller, request, context.deadline).await?))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Deny {
    #[schemars(with = "String")]
    request_id: RequestId,
    #[schemars(with = "Option<String>")]
    agent_id: Option<AgentId>,
    /// Shown to the requester
    reason: Option<String>,
}

impl Tool for Deny {
    const NAME: &str = "flowlink_deny";
    const SCOPE: Scope = Scope::ApprovalsWrite;
    const EFFECT: Effect = Effect::Acts;
    const DESCRIPTION: &str = "Deny a request that waits for approval. Nothing runs.";

    async fn run(self, Context { plane, caller, .. }: &Context) -> Result<Answer, Refusal> {
        arguments::check_reason(self.reason.as_deref())?;
        let request = plane.requests.find(caller, &self.request_id, self.agent_id.as_ref()).await?;
        check_whole(&request, self.agent_id.as_ref())?;
        Ok(Answer::Denied(plane.requests.deny(caller, request, self.reason.as_deref()).await?.id))
    }
}

/// A decision that names one host must not pass for a decision on all.
fn check_whole(request: &Request, agent_id: Option<&AgentId>) -> Result<(), Refusal> {
    if request.is_for_many() && agent_id.is_some() {
        let problem =
            format!("a rollout is decided whole, and this one is for {}", request.target());
        return Err(arguments::invalid("agent_id", problem));
    }
    Ok(())
}
