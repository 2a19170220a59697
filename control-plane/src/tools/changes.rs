//! Changes files, and undoes changes.

use std::path::PathBuf;

use flowlink_proto::{Action, AgentId, Hooks, Refusal, RefusalKind, RequestId, limits::FILE_BYTES};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Answer, Context, Effect, Found, Target, Tool,
    arguments::{self, Encoding},
};
use crate::{
    access::{Scope, Selector},
    requests::Submission,
    rollouts::{Aim, Pace},
};

fn hooks(verify: Option<String>, then: Option<String>) -> Result<Hooks, Refusal> {
    let checked =
        |name, text: Option<_>| text.map(|text| arguments::command(name, text)).transpose();
    Ok(Hooks { verify: checked("verify", verify)?, then: checked("then", then)? })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    #[schemars(with = "Option<String>")]
    agent_id: Option<AgentId>,
    /// Many hosts, as in `flowlink_exec`
    #[schemars(with = "Option<String>")]
    selector: Option<Selector>,
    batch: Option<usize>,
    max_failures: Option<usize>,
    path: PathBuf,
    content: String,
    #[serde(default)]
    encoding: Encoding,
    /// Octal, such as "0644"
    mode: Option<String>,
    /// Command that checks the new file, such as `nginx -t`. If it fails, the file is restored
    verify: Option<String>,
    /// Command to run after that, such as `systemctl reload nginx`
    then: Option<String>,
    /// Why, for the approver
    reason: Option<String>,
    /// A change runs at most once per key
    idempotency_key: Option<String>,
}

impl Tool for Write {
    const NAME: &str = "flowlink_write";
    const SCOPE: Scope = Scope::AgentsWrite;
    const EFFECT: Effect = Effect::Asks;
    const DESCRIPTION: &str = "Create or replace a whole file on a host, atomically, making \
        missing folders. Beneath /tmp it is written at once; elsewhere a person approves the diff \
        first. To change part of a file, use flowlink_edit.";

    async fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let action = Action::Write(flowlink_proto::Write {
            path: self.path,
            content: self.encoding.decode("content", self.content)?,
            mode: self.mode.as_deref().map(mode).transpose()?,
            hooks: hooks(self.verify, self.then)?,
        });
        let Self { reason, idempotency_key, .. } = self;
        let target =
            Target::new(self.agent_id, self.selector)?.paced(self.batch, self.max_failures)?;
        let submission = context.submission(target, action);
        context.submit(Submission { reason, idempotency_key, ..submission }).await
    }
}

fn mode(text: &str) -> Result<u32, Refusal> {
    let mode = u32::from_str_radix(text.trim_start_matches("0o"), 8).ok();
    mode.filter(|mode| *mode <= 0o7777)
        .ok_or_else(|| arguments::invalid("mode", "it must be octal, such as \"0644\""))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    #[schemars(with = "Option<String>")]
    agent_id: Option<AgentId>,
    /// Many hosts, as in `flowlink_exec`
    #[schemars(with = "Option<String>")]
    selector: Option<Selector>,
    batch: Option<usize>,
    max_failures: Option<usize>,
    path: PathBuf,
    /// Exact text that occurs once in the file
    old: String,
    new: String,
    /// Replace every occurrence
    #[serde(default)]
    all: bool,
    /// As in `flowlink_write`
    verify: Option<String>,
    /// As in `flowlink_write`
    then: Option<String>,
    /// Why, for the approver
    reason: Option<String>,
    idempotency_key: Option<String>,
}

impl Tool for Edit {
    const NAME: &str = "flowlink_edit";
    const SCOPE: Scope = Scope::AgentsWrite;
    const EFFECT: Effect = Effect::Asks;
    const DESCRIPTION: &str = "Replace exact text in a file on a host, leaving every other byte \
        as it is, and return the diff. It is approved like a write, and can be undone exactly, so \
        prefer it to sed.";

    async fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let target =
            Target::new(self.agent_id, self.selector)?.paced(self.batch, self.max_failures)?;
        let Self { path, old, new, all, verify, then, reason, idempotency_key, .. } = self;
        arguments::check_size("old and new", old.len() + new.len(), FILE_BYTES)?;
        let edit = flowlink_proto::Edit { path, old, new, all, hooks: hooks(verify, then)? };
        let submission = context.submission(target, Action::Edit(edit));
        context.submit(Submission { reason, idempotency_key, ..submission }).await
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Undo {
    #[schemars(with = "String")]
    request_id: RequestId,
    #[schemars(with = "Option<String>")]
    agent_id: Option<AgentId>,
    /// Why, for the approver
    reason: Option<String>,
    batch: Option<usize>,
    max_failures: Option<usize>,
}

impl Tool for Undo {
    const NAME: &str = "flowlink_undo";
    const SCOPE: Scope = Scope::AgentsWrite;
    const EFFECT: Effect = Effect::Asks;
    const DESCRIPTION: &str = "Restore the files that an earlier request changed, on all its \
        hosts. This is itself a change, and is refused if they have changed since.";

    async fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let Self { request_id, agent_id, reason, batch, max_failures } = self;
        let earlier = match context.find(&request_id, agent_id.as_ref()).await? {
            Found::Request(request) => request,
            Found::Result(..) => {
                let message = format!("Request {request_id} changed nothing on that host");
                return Err(Refusal::new(RefusalKind::Conflict, message));
            }
        };
        let id = earlier.id.clone();
        if earlier.status().is_open() {
            return Err(Refusal::new(RefusalKind::Conflict, format!("Request {id} has not ended"))
                .next("flowlink_job can wait for it, or cancel it."));
        }
        let all = || Target::Many(Aim { selector: None, pace: Pace::default() });
        let target = earlier.agent_id.map_or_else(all, Target::One).paced(batch, max_failures)?;
        let submission = context.submission(target, Action::Undo(id));
        context.submit(Submission { reason, ..submission }).await
    }
}
