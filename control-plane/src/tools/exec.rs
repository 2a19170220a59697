//! Runs a command, or asks what Shield makes of one.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use flowlink_proto::{
    Action, AgentId, Refusal, RefusalKind,
    limits::{COMMAND_BYTES, LONGEST_RUN_TIME},
    wire::{Op, Reply},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Answer, Context, Effect, Target, Tool,
    arguments::{self, Encoding},
};
use crate::{
    access::{Scope, Selector},
    fleet::unexpected,
    requests::Submission,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exec {
    #[schemars(with = "Option<String>")]
    agent_id: Option<AgentId>,
    /// Many hosts in place of `agent_id`: `env=prod,role=web` or `web-*`. Results are grouped. A
    /// change takes one approval, and goes to one canary first
    #[schemars(with = "Option<String>")]
    selector: Option<Selector>,
    /// Hosts at a time after the canary. Default a tenth
    batch: Option<usize>,
    /// Failed hosts to tolerate before it stops. Default 0
    max_failures: Option<usize>,
    /// One or more lines of bash
    command: String,
    cwd: Option<PathBuf>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    stdin: Option<String>,
    /// Seconds. Default 30, or 3600 once approved
    timeout: Option<f64>,
    /// Bytes of output to return. Default 16384
    max_output: Option<usize>,
    /// Ask a person to let it run as root, outside the sandbox
    #[serde(default)]
    elevate: bool,
    /// Why, for the approver
    reason: Option<String>,
    /// A change runs at most once per key
    idempotency_key: Option<String>,
}

impl Tool for Exec {
    const NAME: &str = "flowlink_exec";
    const SCOPE: Scope = Scope::AgentsWrite;
    const EFFECT: Effect = Effect::Asks;
    const DESCRIPTION: &str = "Run a bash command line on a host, with no terminal. One that only \
        looks (ps, df, grep, journalctl, systemctl status, docker logs) runs at once in a \
        read-only sandbox, without sudo. One that changes something does not run: it returns a \
        request_id for a person to approve, and flowlink_job waits for the result. Catastrophic \
        commands are blocked.";

    async fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let env_size = self.env.iter().map(|(name, value)| name.len() + value.len()).sum();
        arguments::check_size("env", env_size, COMMAND_BYTES)?;
        let action = Action::Exec(flowlink_proto::Exec {
            command: arguments::command("command", self.command)?,
            cwd: self.cwd,
            env: self.env,
            stdin: self.stdin.map(|text| Encoding::Utf8.decode("stdin", text)).transpose()?,
            timeout_ms: self.timeout.map(timeout_ms).transpose()?,
            elevate: self.elevate,
        });
        let target =
            Target::new(self.agent_id, self.selector)?.paced(self.batch, self.max_failures)?;
        let submission = Submission {
            reason: self.reason,
            idempotency_key: self.idempotency_key,
            max_output: arguments::max_output(self.max_output)?,
            ..context.submission(target, action)
        };
        context.submit(submission).await
    }
}

fn timeout_ms(seconds: f64) -> Result<u64, Refusal> {
    if seconds > LONGEST_RUN_TIME.as_secs_f64() {
        let message = "Too large: `timeout` is past the limit of 24 hours (86400 seconds)";
        return Err(Refusal::new(RefusalKind::TooLarge, message));
    }
    let millis = Duration::try_from_secs_f64(seconds).map_or(0, |time| time.as_millis());
    let millis = u64::try_from(millis).ok().filter(|millis| *millis > 0);
    millis.ok_or_else(|| arguments::invalid("timeout", "it must be a positive number of seconds"))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    #[schemars(with = "String")]
    agent_id: AgentId,
    command: String,
}

impl Tool for Check {
    const NAME: &str = "flowlink_check";
    const SCOPE: Scope = Scope::AgentsRead;
    const EFFECT: Effect = Effect::Looks;
    const DESCRIPTION: &str = "Say whether a command would be ALLOWED, APPROVAL_REQUIRED or \
        BLOCKED on a host, and why. Runs nothing.";

    async fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let command = arguments::command("command", self.command)?;
        match context.ask(&self.agent_id, Op::Check { command }).await? {
            Reply::Verdict(verdict) => Ok(Answer::json(&verdict)),
            _ => Err(unexpected(&self.agent_id)),
        }
    }
}
