//! What is known of a token. Its secret is kept only as a hash.

use std::{collections::BTreeSet, convert::Infallible, str::FromStr};

use flowlink_proto::{AgentId, Refusal, random_bytes};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, any::AnyRow};

use super::{Role, Scope, Selector};
use crate::{clock, store::Columns};

/// Unlike a token's name, this is never used again.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TokenId(String);

impl TokenId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for TokenId {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.to_owned()))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Token {
    pub id: TokenId,
    pub name: String,
    pub role: Role,
    pub scopes: BTreeSet<Scope>,
    /// The agents that it is limited to.
    pub agents: Option<Selector>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: String,
    pub role: Role,
    /// Scopes beyond the role's.
    #[serde(default)]
    pub scopes: Vec<Scope>,
    pub agents: Option<Selector>,
    pub expires_in_secs: Option<u64>,
    /// If the name is taken, add a number to it.
    #[serde(default)]
    pub numbered: bool,
}

impl NewToken {
    /// A token of the role, named `name` or `name-2` and so on.
    pub fn numbered(name: &str, role: Role) -> Self {
        let name = name.to_owned();
        Self { name, role, scopes: Vec::new(), agents: None, expires_in_secs: None, numbered: true }
    }

    pub(super) fn to_token(&self) -> Result<Token, Refusal> {
        // The rule for agent names, and e-mail addresses too.
        if self.name.replace('@', ".").parse::<AgentId>().is_err() {
            return Err(Refusal::invalid(
                "A token's name is up to 64 letters, digits, '.', '_', '-' and '@', starting \
                 with a letter or digit",
            ));
        }
        Ok(Token {
            id: TokenId(format!("tok_{}", hex::encode(random_bytes::<8>()))),
            name: self.name.clone(),
            role: self.role,
            scopes: self.role.scopes().into_iter().chain(self.scopes.iter().copied()).collect(),
            agents: self.agents.clone(),
            created_at: clock::now(),
            expires_at: self.expires_in_secs.map(std::time::Duration::from_secs).map(clock::after),
            revoked_at: None,
        })
    }
}

impl Token {
    pub fn is_live(&self) -> bool {
        self.revoked_at.is_none() && self.expires_at.is_none_or(|expiry| clock::now() < expiry)
    }
}

impl FromRow<'_, AnyRow> for Token {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let row = Columns(row);
        Ok(Self {
            id: row.parsed("id")?,
            name: row.parsed("name")?,
            role: row.parsed("role")?,
            scopes: row.json("scopes")?,
            agents: row.optional("agents")?,
            created_at: row.time("created_at")?,
            expires_at: row.optional_time("expires_at")?,
            revoked_at: row.optional_time("revoked_at")?,
        })
    }
}
