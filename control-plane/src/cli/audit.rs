//! `flowlink audit`.

use std::{io::Write, process::ExitCode};

use anyhow::ensure;
use clap::{Args, Subcommand};
use flowlink_proto::{AgentId, RequestId};
use jiff::Timestamp;
use reqwest::Method;
use serde_json::json;

use super::{Operator, remote::unexpected};
use crate::{
    audit::{self, Filter, Verification},
    clock,
    store::Store,
    tools::Answer,
};

#[derive(Args)]
pub struct Audit {
    #[command(subcommand)]
    command: Option<AuditCommand>,
    #[command(flatten)]
    search: Search,
    /// Show this many of the newest matches
    #[arg(long, default_value_t = 50)]
    limit: usize,
}

#[derive(Subcommand)]
enum AuditCommand {
    /// Print every match as JSON Lines, oldest first
    Export(Search),
    /// Check that no record was edited, removed or moved, and print the head hash
    Verify {
        /// A head hash from an earlier run, which the chain must still hold
        #[arg(long, value_name = "HASH")]
        head: Option<String>,
    },
}

#[derive(Args)]
struct Search {
    /// An age such as 2h, a date, or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = clock::parse_moment)]
    since: Option<Timestamp>,
    #[arg(long, value_name = "TIME", value_parser = clock::parse_moment)]
    until: Option<Timestamp>,
    #[arg(long)]
    agent: Option<AgentId>,
    #[arg(long, value_name = "ID")]
    request: Option<RequestId>,
    /// The name of the token that acted
    #[arg(long, value_name = "NAME")]
    token: Option<String>,
    /// Such as call, refusal, requested, approved, denied or ended
    #[arg(long)]
    event: Option<String>,
    /// Part of a command, path or reason
    #[arg(long)]
    text: Option<String>,
}

impl From<Search> for Filter {
    fn from(search: Search) -> Self {
        let Search { since, until, agent, request, token, event, text } = search;
        Self { since, until, agent_id: agent, request_id: request, token, event, text }
    }
}

impl Audit {
    pub async fn run(self, operator: &Operator) -> anyhow::Result<ExitCode> {
        match self.command {
            None => search(operator, &self.search.into(), self.limit).await?,
            Some(AuditCommand::Export(search)) => {
                let remote = operator.remote()?;
                let request = remote.request(Method::GET, &["audit", "export"]);
                let mut response = remote.send(request.query(&Filter::from(search))).await?;
                while let Some(chunk) = response.chunk().await? {
                    std::io::stdout().write_all(&chunk)?;
                }
            }
            Some(AuditCommand::Verify { head }) => {
                let verification = verify(operator, head.as_deref()).await?;
                operator.show(&verification, || verification.to_string())?;
                return Ok(u8::from(!verification.ok).into());
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn search(operator: &Operator, filter: &Filter, limit: usize) -> anyhow::Result<()> {
    let (remote, mut arguments, mut records) = (operator.remote()?, json!(filter), Vec::new());
    while records.len() < limit {
        arguments["limit"] = json!((limit - records.len()).min(1000));
        let Answer::Audit(found) = remote.tool("flowlink_audit", &arguments).await?.answer else {
            return Err(unexpected());
        };
        records.extend(found.records);
        let Some(cursor) = found.cursor else { break };
        arguments["cursor"] = json!(cursor.to_string());
    }
    records.reverse();
    Ok(operator.show(&json!({ "records": records }), || match &records[..] {
        [] => "No records.".to_owned(),
        _ => records.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
    })?)
}

/// On the server's own machine this reads SQLite's files, so it needs no server and trusts none.
async fn verify(operator: &Operator, head: Option<&str>) -> anyhow::Result<Verification> {
    if operator.is_local() && !operator.data_dir()?.is_shared() {
        let dir = operator.data_dir()?;
        ensure!(dir.database().try_exists()?, "there is no database in {}", dir.path().display());
        return Ok(audit::verify(&Store::open_existing(&dir).await?, &dir, head).await?);
    }
    let remote = operator.remote()?;
    remote.fetch(remote.request(Method::GET, &["audit", "verify"]).query(&[("head", head)])).await
}
