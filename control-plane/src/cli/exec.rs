//! `flowlink exec` and `flowlink undo`: ask one host or many for something, and see it through.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use clap::Args;
use flowlink_proto::{AgentId, RequestId, limits::MAX_OUTPUT};
use serde_json::json;

use super::{Operator, follow::Following};
use crate::access::Selector;

/// The exit code when the command has none of its own, as in ssh.
pub const NOT_RUN: u8 = 255;

#[derive(Args)]
pub struct Asking {
    /// Why, for the approver
    #[arg(long)]
    reason: Option<String>,
    /// If it needs approval, print its id and exit with 75 instead of waiting
    #[arg(long)]
    no_wait: bool,
    /// With many hosts, how many change at a time after the canary [default: a tenth]
    #[arg(long, value_name = "N")]
    batch: Option<usize>,
    /// With many hosts, how many may fail before the rest are spared [default: 0]
    #[arg(long, value_name = "N")]
    max_failures: Option<usize>,
}

#[derive(Args)]
pub struct Exec {
    /// An agent's name, or labels and name globs such as env=prod or web-*
    #[arg(value_name = "AGENT|SELECTOR")]
    hosts: Selector,
    /// The command line; its words are joined with spaces, as in ssh
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
    /// The directory to run in
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// A variable to set; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// Pass this command's standard input on
    #[arg(long)]
    stdin: bool,
    /// How long it may run, such as 90 or 10m
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Ask a person to let it run as root
    #[arg(long)]
    elevate: bool,
    #[command(flatten)]
    asking: Asking,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it must be NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn seconds(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}

impl Exec {
    pub async fn run(self, operator: &Operator) -> anyhow::Result<ExitCode> {
        let stdin = self.stdin.then(|| std::io::read_to_string(std::io::stdin())).transpose()?;
        let agent = self.hosts.to_string().parse::<AgentId>().ok();
        let arguments = json!({
            "agent_id": agent,
            "selector": agent.is_none().then_some(&self.hosts),
            "batch": self.asking.batch,
            "max_failures": self.asking.max_failures,
            "command": self.command.join(" "),
            "cwd": self.cwd.as_ref().map(|cwd| cwd.to_string_lossy()),
            "env": self.env.into_iter().collect::<std::collections::BTreeMap<_, _>>(),
            "stdin": stdin,
            "timeout": self.timeout.map(|timeout| timeout.as_secs_f64()),
            "max_output": (operator.common.json || agent.is_none()).then_some(MAX_OUTPUT),
            "elevate": self.elevate,
            "reason": self.asking.reason,
        });
        Following::ask(operator, "flowlink_exec", &arguments, !self.asking.no_wait).await
    }
}

#[derive(Args)]
pub struct Undo {
    request: RequestId,
    #[command(flatten)]
    asking: Asking,
}

impl Undo {
    pub async fn run(self, operator: &Operator) -> anyhow::Result<ExitCode> {
        let arguments = json!({
            "request_id": self.request,
            "reason": self.asking.reason,
            "batch": self.asking.batch,
            "max_failures": self.asking.max_failures,
        });
        Following::ask(operator, "flowlink_undo", &arguments, !self.asking.no_wait).await
    }
}
