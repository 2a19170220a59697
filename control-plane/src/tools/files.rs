//! Reads files and lists folders.

use std::path::PathBuf;

use flowlink_proto::{
    Action, AgentId, Refusal, Span,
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
pub struct Read {
    #[schemars(with = "Option<String>")]
    agent_id: Option<AgentId>,
    /// Many hosts, as in `flowlink_exec`
    #[schemars(with = "Option<String>")]
    selector: Option<Selector>,
    path: PathBuf,
    /// Lines to skip
    offset: Option<u64>,
    /// Lines to return
    limit: Option<u64>,
    /// Return this many lines from the end
    tail: Option<u64>,
    #[serde(default)]
    encoding: Encoding,
    /// Ask a person to let it be read as root
    #[serde(default)]
    elevate: bool,
    /// Why, for the approver
    reason: Option<String>,
}

impl Tool for Read {
    const NAME: &str = "flowlink_read";
    const SCOPE: Scope = Scope::AgentsWrite;
    const EFFECT: Effect = Effect::Looks;
    const DESCRIPTION: &str = "Read a file on a host: all of it up to 10 MiB, or a range of \
        lines, or the tail. Logs and public files need no approval. Secrets are redacted.";

    async fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let span = match (self.offset, self.limit, self.tail) {
            (None, None, None) => Span::Whole,
            (None, None, Some(lines)) => Span::Tail(lines),
            (skip, limit, None) => Span::Lines { skip: skip.unwrap_or(0), limit },
            _ => return Err(arguments::invalid("tail", "it cannot go with offset or limit")),
        };
        let exact = self.encoding == Encoding::Base64;
        let read = flowlink_proto::Read {
            path: self.path,
            span,
            exact,
            elevate: self.elevate,
            within: None,
        };
        let submission =
            context.submission(Target::new(self.agent_id, self.selector)?, Action::Read(read));
        context.submit(Submission { reason: self.reason, ..submission }).await
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    #[schemars(with = "String")]
    agent_id: AgentId,
    path: PathBuf,
    #[serde(default)]
    recursive: bool,
    /// From the previous page
    cursor: Option<String>,
}

impl Tool for List {
    const NAME: &str = "flowlink_list";
    const SCOPE: Scope = Scope::AgentsRead;
    const EFFECT: Effect = Effect::Looks;
    const DESCRIPTION: &str = "List a folder on a host as `ls -la` does, 2000 entries a page.";

    async fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let Self { agent_id, path, recursive, cursor } = self;
        match context.ask(&agent_id, Op::List { path, recursive, cursor }).await? {
            Reply::Listing(listing) => Ok(Answer::Listing(listing)),
            _ => Err(unexpected(&agent_id)),
        }
    }
}
