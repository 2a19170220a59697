//! `flowlink connect`: the set-up for each MCP client.

use clap::{Args, ValueEnum};
use flowlink_proto::Secret;
use serde_json::json;
use url::Url;

use super::{Operator, access::create_token};
use crate::access::{NewToken, Role, Selector};

#[derive(Clone, Copy, ValueEnum)]
pub enum McpClient {
    ClaudeCode,
    Codex,
    Cursor,
    Vscode,
    ClaudeDesktop,
}

#[derive(Args)]
pub struct Connect {
    client: McpClient,
    /// Limit the token to these agents, such as env=staging or web-*
    #[arg(long, value_name = "SELECTOR")]
    agents: Option<Selector>,
}

impl McpClient {
    fn instruction(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Run:",
            Self::Codex => "Run these, and keep the variable set wherever Codex starts:",
            Self::Cursor => "Add this to ~/.cursor/mcp.json:",
            Self::Vscode => {
                "Add this to .vscode/mcp.json, and keep that file out of version control:"
            }
            Self::ClaudeDesktop => "Add this to claude_desktop_config.json (it needs Node.js):",
        }
    }

    pub fn set_up(self, url: &Url, token: &Secret) -> String {
        let token = token.expose();
        let bearer = format!("Bearer {token}");
        let headers = json!({ "Authorization": bearer });
        let file = match self {
            Self::ClaudeCode => {
                return format!(
                    "claude mcp add --transport http flowlink {url} --header \"Authorization: {bearer}\""
                );
            }
            Self::Codex => {
                return format!(
                    "export FLOWLINK_TOKEN={token}\n\
                     codex mcp add flowlink --url {url} --bearer-token-env-var FLOWLINK_TOKEN"
                );
            }
            Self::Cursor => {
                json!({ "mcpServers": { "flowlink": { "url": url, "headers": headers } } })
            }
            Self::Vscode => {
                json!({ "servers": { "flowlink": { "type": "http", "url": url, "headers": headers } } })
            }
            Self::ClaudeDesktop => json!({ "mcpServers": { "flowlink": {
                "command": "npx",
                "args": ["-y", "mcp-remote", url, "--header", "Authorization:${FLOWLINK_BEARER}"],
                "env": { "FLOWLINK_BEARER": bearer },
            } } }),
        };
        format!("{file:#}")
    }
}

impl Connect {
    pub async fn run(self, operator: &Operator) -> anyhow::Result<()> {
        let name = self.client.to_possible_value().unwrap_or_default();
        let new = NewToken {
            agents: self.agents,
            ..NewToken::numbered(name.get_name(), Role::Assistant)
        };
        let created = create_token(operator, &new).await?;
        let set_up = self.client.set_up(&created.mcp_url, &created.token);
        let mut value = json!(created);
        value["set_up"] = json!(set_up);
        let (name, instruction) = (&created.facts.name, self.client.instruction());
        let text = || format!("Made the assistant token {name}. {instruction}\n\n{set_up}");
        Ok(operator.show(&value, text)?)
    }
}
