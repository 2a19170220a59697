//! `flowlink serve` and `flowlink up`.

use std::path::PathBuf;

use clap::Args;
use flowlink_proto::Secret;
use serde_json::json;
use url::Url;

use super::{Common, connect::McpClient, operator::print};
use crate::{
    access::Role,
    server::{AUTHORITY_FILE, Config, LocalAgent, Server},
};

#[derive(Args)]
pub struct Options {
    /// The settings file [default for serve: /etc/flowlink/server.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The address to listen on; port 0 picks a free one [default: 127.0.0.1:9080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// The address that agents and people use, as behind a proxy
    #[arg(long, value_name = "URL")]
    public_url: Option<Url>,
    /// Use TLS on a loopback address too
    #[arg(long)]
    tls: bool,
    /// A PEM certificate chain, in place of the server's own authority
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// That certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The PostgreSQL database that replicas share, in place of SQLite
    #[arg(long, value_name = "URL", env = "FLOWLINK_DATABASE_URL", hide_env_values = true)]
    database_url: Option<Secret>,
    /// The NATS server that carries calls between replicas
    #[arg(long, value_name = "URL", env = "FLOWLINK_NATS_URL", hide_env_values = true)]
    nats_url: Option<Secret>,
}

fn shown(url: &Url) -> &str {
    url.as_str().trim_end_matches('/')
}

impl Options {
    async fn start(self, mut config: Config, common: &Common) -> anyhow::Result<Server> {
        flowlink_service::logging::start();
        config.listen = self.listen.unwrap_or(config.listen);
        config.public_url = self.public_url.or(config.public_url);
        config.tls |= self.tls;
        config.tls_cert = self.tls_cert.or(config.tls_cert);
        config.tls_key = self.tls_key.or(config.tls_key);
        config.database_url = self.database_url.or(config.database_url);
        config.nats_url = self.nats_url.or(config.nats_url);
        config.data_dir = common.data_dir.clone().or(config.data_dir);
        Server::start(config).await
    }

    pub async fn serve(self, common: &Common) -> anyhow::Result<()> {
        let config = Config::load(self.config.as_deref())?;
        let mut server = self.start(config, common).await?;
        let (url, mcp_url) = (shown(&server.url), server.plane.mcp_url());
        let mut line = json!({ "url": url, "mcp_url": mcp_url });
        let mut text = format!("FlowLink is listening on {url}, with MCP at {mcp_url}");
        // Under systemd the output goes to the journal, which an assistant can read.
        let is_private = common.json || std::env::var_os("JOURNAL_STREAM").is_none();
        if server.is_new && is_private {
            let token = server.standing_token(Role::Admin).await?;
            text = format!("{text}\nAdmin token, shown only now: {}", token.expose());
            line["admin_token"] = json!(token);
        }
        let next = "Add a host with `flowlink invite`, and an assistant with `flowlink connect`.";
        print(&if common.json { line.to_string() } else { format!("{text}\n{next}") })?;
        server.told_to_stop().await;
        server.stop().await
    }

    pub async fn up(self, common: &Common) -> anyhow::Result<()> {
        let config = self.config.as_deref().map(|file| Config::load(Some(file))).transpose()?;
        let mut server = self.start(config.unwrap_or_default(), common).await?;
        let (mut agent, greeting) =
            tokio::try_join!(LocalAgent::start(&server), greeting(&server, common))?;
        print(&greeting)?;
        let result = tokio::select! {
            () = server.told_to_stop() => Ok(()),
            result = agent.keep_running() => result,
        };
        agent.stop().await;
        result.and(server.stop().await)
    }
}

async fn greeting(server: &Server, common: &Common) -> anyhow::Result<String> {
    let admin = server.standing_token(Role::Admin).await?;
    let assistant = server.standing_token(Role::Assistant).await?;
    let (url, mcp_url, agent_id) = (shown(&server.url), server.plane.mcp_url(), LocalAgent::NAME);
    if common.json {
        let line = json!({
            "url": url, "mcp_url": mcp_url,
            "admin_token": admin, "assistant_token": assistant, "agent_id": agent_id,
        });
        return Ok(line.to_string());
    }
    let call = json!({
        "jsonrpc": "2.0", "id": 1, "method": "tools/call",
        "params": { "name": "flowlink_exec", "arguments": { "agent_id": agent_id, "command": "df -h" } },
    });
    let data_dir = common.data_dir.as_ref().map(|_| server.plane.dir.path().display());
    let data_dir = data_dir.map(|dir| format!(" --data-dir '{dir}'")).unwrap_or_default();
    let authority = server.plane.pin.as_ref().map(|_| server.plane.dir.path().join(AUTHORITY_FILE));
    let cacert =
        authority.map(|file| format!(" --cacert '{}'", file.display())).unwrap_or_default();
    Ok(format!(
        "FlowLink is up at {url}, with this machine as the agent \"{agent_id}\".\n\n\
         Connect Claude Code:\n  {}\n\n\
         Or try a call:\n  curl{cacert} {mcp_url} -H 'Authorization: Bearer {}' -d '{call}'\n\n\
         Approve changes in another terminal:\n  flowlink approvals --watch{data_dir}\n\n\
         Admin token (never give it to an assistant): {}",
        McpClient::ClaudeCode.set_up(&mcp_url, &assistant, server.plane.pin.as_deref()),
        assistant.expose(),
        admin.expose(),
    ))
}
