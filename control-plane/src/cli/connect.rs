//! `flowlink connect`: the set-up for each MCP client.

use clap::{Args, ValueEnum};
use flowlink_proto::Secret;
use serde_json::{Map, Value, json};
use url::Url;

use super::{Operator, access::create_token};
use crate::access::{NewToken, Role, Selector};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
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
            Self::Codex => {
                "Run this, and keep any variable that it exports set wherever Codex starts:"
            }
            Self::Cursor => "Add this to ~/.cursor/mcp.json:",
            Self::Vscode => {
                "Add this to .vscode/mcp.json, and keep that file out of version control:"
            }
            Self::ClaudeDesktop => "Add this to claude_desktop_config.json:",
        }
    }

    /// No client can pin a certificate by itself, and Claude Desktop reaches no private server.
    fn needs_bridge(self, pin: Option<&str>) -> bool {
        pin.is_some() || self == Self::ClaudeDesktop
    }

    pub fn set_up(self, url: &Url, token: &Secret, pin: Option<&str>) -> String {
        let token = token.expose();
        if self.needs_bridge(pin) {
            let variables = [
                ("FLOWLINK_URL", Some(url.as_str())),
                ("FLOWLINK_TOKEN", Some(token)),
                ("FLOWLINK_PIN", pin),
            ];
            return self.through_bridge(
                variables.into_iter().filter_map(|(name, value)| Some((name, value?))),
            );
        }
        match self {
            Self::ClaudeCode => format!(
                "claude mcp add --transport http flowlink {url} --header \"Authorization: Bearer {token}\""
            ),
            Self::Codex => format!(
                "export FLOWLINK_TOKEN={token}\ncodex mcp add flowlink --url {url} --bearer-token-env-var FLOWLINK_TOKEN"
            ),
            _ => self.file(
                "http",
                json!({ "url": url, "headers": { "Authorization": format!("Bearer {token}") } }),
            ),
        }
    }

    fn through_bridge<'a>(self, variables: impl Iterator<Item = (&'a str, &'a str)>) -> String {
        let program = match self {
            Self::ClaudeCode => "claude",
            Self::Codex => "codex",
            _ => {
                let env: Map<_, _> =
                    variables.map(|(name, value)| (name.into(), value.into())).collect();
                return self
                    .file("stdio", json!({ "command": "flowlink", "args": ["mcp"], "env": env }));
            }
        };
        let flags: Vec<_> =
            variables.map(|(name, value)| format!("--env '{name}={value}'")).collect();
        format!("{program} mcp add flowlink {} -- flowlink mcp", flags.join(" "))
    }

    fn file(self, transport: &str, mut server: Value) -> String {
        if self != Self::Vscode {
            return format!("{:#}", json!({ "mcpServers": { "flowlink": server } }));
        }
        server["type"] = transport.into();
        format!("{:#}", json!({ "servers": { "flowlink": server } }))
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
        let set_up = self.client.set_up(&created.mcp_url, &created.token, created.pin.as_deref());
        let mut value = json!(created);
        value["set_up"] = json!(set_up);
        let (name, instruction) = (&created.facts.name, self.client.instruction());
        operator.show(&value, || {
            format!("Made the assistant token {name}. {instruction}\n\n{set_up}")
        })?;
        if self.client.needs_bridge(created.pin.as_deref()) {
            operator
                .hint("\nThis needs the flowlink program on the client's machine, on its PATH.");
        }
        Ok(())
    }
}
