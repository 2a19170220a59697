//! Sessions and one-time links. They are kept in the database, by hash, so replicas share them.

use std::time::Duration;

use flowlink_proto::{Refusal, Secret, random_bytes, text::one_line};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, any::AnyRow};

use crate::{
    access::{Role, Selector, Token, TokenId},
    audit::{Commit, Entry, Event},
    clock,
    plane::Plane,
    store::{Columns, Statement, StoreError, sql, to_json},
};

pub const LIFETIME: Duration = Duration::from_hours(12);
const LINK_LIFETIME: Duration = Duration::from_mins(15);
/// Long enough for the sweep to void what an ended session asked for.
const KEPT_AFTER_END: Duration = Duration::from_hours(24);
const NAME_BYTES: usize = 254;

/// Selects what has not ended by `$1`.
macro_rules! live {
    ($rest:literal) => {
        concat!(
            "SELECT * FROM sessions WHERE expires_at > $1 AND NOT EXISTS (
                SELECT 1 FROM tokens WHERE tokens.id = issuer AND revoked_at IS NOT NULL) ",
            $rest
        )
    };
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Person {
    pub name: String,
    pub role: Role,
    pub agents: Option<Selector>,
}

impl Person {
    pub(super) fn into_token(self) -> Result<Token, Refusal> {
        let Self { name, role, agents } = self;
        let is_plain = name.starts_with(char::is_alphanumeric) && one_line(&name) == name;
        if !is_plain || name.len() > NAME_BYTES {
            return Err(Refusal::invalid(format!(
                "A person's name is one line of up to {NAME_BYTES} bytes, starting with a letter \
                 or digit"
            )));
        }
        let (id, scopes, created_at) = (random_id("per"), role.scopes(), clock::now());
        Ok(Token { id, name, role, scopes, agents, created_at, expires_at: None, revoked_at: None })
    }
}

fn random_id(prefix: &str) -> TokenId {
    let Ok(id) = format!("{prefix}_{}", hex::encode(random_bytes::<8>())).parse();
    id
}

#[derive(Clone, Debug)]
pub struct Session {
    pub id: TokenId,
    /// Whether it is still a link that nobody has used.
    pub is_link: bool,
    /// What it acts as.
    pub token: Token,
    pub expires_at: Timestamp,
}

impl FromRow<'_, AnyRow> for Session {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let (is_link, row) = (sqlx::Row::try_get::<i64, _>(row, "is_link")? == 1, Columns(row));
        let (token, expires_at) = (row.json("token")?, row.time("expires_at")?);
        Ok(Self { id: row.parsed("id")?, is_link, token, expires_at })
    }
}

/// Nothing outlasts the token that it acts as.
fn expiry(token: &Token, lifetime: Duration) -> Timestamp {
    clock::after(lifetime).min(token.expires_at.unwrap_or(Timestamp::MAX))
}

impl Session {
    /// Starts a session for someone whom an identity provider vouches for, and gives its cookie.
    pub async fn start(plane: &Plane, token: Token) -> Result<Secret, StoreError> {
        let expires_at = expiry(&token, LIFETIME);
        let session = Self { id: random_id("ses"), is_link: false, token, expires_at };
        session.insert(plane, session.entry(&session.token.name, Event::SignedIn), None).await
    }

    /// Makes a one-time link, and gives its key.
    pub async fn link(
        plane: &Plane,
        issuer: &Token,
        token: Token,
    ) -> Result<(Self, Secret), StoreError> {
        let expires_at = expiry(&token, LINK_LIFETIME);
        let link = Self { id: random_id("ses"), is_link: true, token, expires_at };
        let entry = link.entry(&issuer.name, Event::LinkCreated);
        let key = link.insert(plane, entry, Some(&issuer.id)).await?;
        Ok((link, key))
    }

    async fn insert(
        &self,
        plane: &Plane,
        entry: Entry,
        issuer: Option<&TokenId>,
    ) -> Result<Secret, StoreError> {
        let secret = Secret::random("");
        let insert = sql!(
            "INSERT INTO sessions VALUES ($1, $2, $3, $4, $5, $6, $7)",
            self.id.as_str(),
            secret.hash(),
            self.is_link,
            to_json(&self.token),
            issuer.map(TokenId::as_str),
            clock::now(),
            self.expires_at,
        );
        let prune = sql!("DELETE FROM sessions WHERE expires_at < $1", clock::ago(KEPT_AFTER_END));
        plane.ledger.commit(Commit::recorded(entry, [insert, prune])).await?;
        Ok(secret)
    }

    fn entry(&self, actor: &str, event: Event) -> Entry {
        Entry::new(actor, event)
            .fact("session", self.id.as_str())
            .fact("person", &self.token.name)
            .fact("role", self.token.role)
            .optional_fact("agents", self.token.agents.as_ref())
    }

    /// The live session with this cookie, or the live link with this key.
    pub async fn find(plane: &Plane, secret: &Secret) -> Result<Option<Self>, StoreError> {
        plane.store.first(sql!(live!("AND hash = $2"), clock::now(), secret.hash())).await
    }

    pub async fn list(plane: &Plane) -> Result<Vec<Self>, StoreError> {
        plane.store.all(sql!(live!("ORDER BY created_at DESC"), clock::now())).await
    }

    /// Turns a link into a session, and gives its cookie. Of two who try at once, one gets none.
    pub async fn redeem(&self, plane: &Plane) -> Result<Option<Secret>, StoreError> {
        let (cookie, expiry) = (Secret::random(""), expiry(&self.token, LIFETIME));
        let update = "UPDATE sessions SET hash = $1, is_link = 0, expires_at = $2
            WHERE id = $3 AND is_link = 1 AND expires_at > $4";
        let update = sql!(update, cookie.hash(), expiry, self.id.as_str(), clock::now());
        let is_first = self.change(plane, &self.token.name, Event::SignedIn, update).await?;
        Ok(is_first.then_some(cookie))
    }

    pub async fn end(&self, plane: &Plane, actor: &str) -> Result<(), Refusal> {
        // Well in the past, since the clocks of replicas differ.
        let (id, past) = (self.id.as_str(), clock::ago(Duration::from_hours(1)));
        let update = sql!("UPDATE sessions SET expires_at = $1 WHERE id = $2", past, id);
        self.change(plane, actor, Event::SignedOut, update).await?;
        plane.requests.void_orphans(None).await
    }

    async fn change(
        &self,
        plane: &Plane,
        actor: &str,
        event: Event,
        update: Statement,
    ) -> Result<bool, StoreError> {
        plane.ledger.commit(Commit::recorded(self.entry(actor, event), [update])).await
    }
}
