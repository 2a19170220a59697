//! `flowlink token` and `flowlink invite`.

use clap::{Args, Subcommand};
use humantime::Duration;
use reqwest::Method;
use serde_json::json;

use super::{Operator, operator::table};
use crate::{
    access::{NewToken, Role, Scope, Selector, Token, check_label},
    api::{CreatedInvite, CreatedToken},
    clock,
    fleet::NewInvite,
};

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Make a token, and print it this once
    Create {
        /// What the audit log will call it
        name: String,
        #[arg(long)]
        role: Role,
        /// A scope beyond the role's, such as agents:admin; may be repeated
        #[arg(long = "scope", value_name = "SCOPE", value_delimiter = ',')]
        scopes: Vec<Scope>,
        /// Limit it to these agents, such as env=staging or web-*
        #[arg(long, value_name = "SELECTOR")]
        agents: Option<Selector>,
        /// How long it lasts, such as 30d [default: for good]
        #[arg(long, value_name = "TIME")]
        expires: Option<Duration>,
    },
    /// List the tokens
    List,
    /// End a token at once, and void its pending requests
    Revoke {
        /// Its name or id
        name: String,
    },
}

pub async fn create_token(operator: &Operator, new: &NewToken) -> anyhow::Result<CreatedToken> {
    let remote = operator.remote()?;
    remote.fetch(remote.request(Method::POST, &["tokens"]).json(new)).await
}

impl TokenCommand {
    pub async fn run(self, operator: &Operator) -> anyhow::Result<()> {
        match self {
            Self::Create { name, role, scopes, agents, expires } => {
                let expires_in_secs = expires.map(|time| time.as_secs());
                let new = NewToken { name, role, scopes, agents, expires_in_secs, numbered: false };
                let created = create_token(operator, &new).await?;
                operator.show(&created, || created.token.expose().to_owned())?;
                operator.hint(&format!(
                    "This is the {role} token {}. It is not shown again.",
                    new.name
                ));
                if let Some(pin) = &created.pin {
                    operator.hint(&format!("On another machine, also set FLOWLINK_PIN={pin}"));
                }
            }
            Self::List => {
                let remote = operator.remote()?;
                let tokens: Vec<Token> =
                    remote.fetch(remote.request(Method::GET, &["tokens"])).await?;
                let heading = ["NAME", "ROLE", "AGENTS", "STATE", "ID"];
                operator.show(&json!({ "tokens": tokens }), || {
                    table(heading, tokens.iter().map(row))
                })?;
            }
            Self::Revoke { name } => {
                let remote = operator.remote()?;
                let token: Token =
                    remote.fetch(remote.request(Method::DELETE, &["tokens", &name])).await?;
                operator.show(&token, || format!("Token {} revoked.", token.name))?;
            }
        }
        Ok(())
    }
}

fn row(token: &Token) -> [String; 5] {
    let extra = token.scopes.difference(&token.role.scopes()).map(|it| format!("+{it}")).collect();
    let state = match (token.revoked_at, token.expires_at) {
        (Some(_), _) => "revoked".to_owned(),
        (None, Some(_)) if !token.is_live() => "expired".to_owned(),
        (None, Some(expiry)) => format!("until {}", clock::show(expiry)),
        (None, None) => "active".to_owned(),
    };
    let agents = token.agents.as_ref().map_or("all".to_owned(), ToString::to_string);
    let role = [vec![token.role.to_string()], extra].concat().join(" ");
    [token.name.clone(), role, agents, state, token.id.as_str().to_owned()]
}

#[derive(Args)]
pub struct Invite {
    /// A label for the hosts that join with it; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label, value_delimiter = ',')]
    labels: Vec<(String, String)>,
    /// How many hosts may join with it
    #[arg(long, default_value_t = 1)]
    uses: u32,
    /// How long it lasts
    #[arg(long, value_name = "TIME", default_value = "1h")]
    expires: Duration,
}

pub fn label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').unwrap_or_default();
    check_label(key, value).map(|()| (key.to_owned(), value.to_owned()))
}

impl Invite {
    pub async fn run(self, operator: &Operator) -> anyhow::Result<()> {
        let (labels, expires_in_secs) = (self.labels.into_iter().collect(), self.expires.as_secs());
        let (new, remote) =
            (NewInvite { labels, uses: self.uses, expires_in_secs }, operator.remote()?);
        let created: CreatedInvite =
            remote.fetch(remote.request(Method::POST, &["invites"]).json(&new)).await?;
        operator.show(&created, || created.invite.clone())?;
        let expiry = clock::show(created.expires_at);
        operator.hint(&format!("Before {expiry}, run `flowlink-agent join INVITE` on the host."));
        Ok(())
    }
}
