//! Invites, and joining with one.

use std::time::Duration;

use flowlink_proto::{
    Refusal, Secret,
    handshake::{Hello, Rejection},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, Row, any::AnyRow};

use super::{Fleet, admission::Turned};
use crate::{
    access::{Labels, check_label, show_labels},
    audit::{Commit, Entry, Event, SYSTEM},
    clock,
    store::{Columns, StoreError, sql, to_json},
};

/// Enough of an invite's hash to tell in the audit log which one an agent used.
const SHOWN_HASH: usize = 12;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewInvite {
    /// The labels of each agent that joins with it.
    pub labels: Labels,
    pub uses: u32,
    pub expires_in_secs: u64,
}

/// An invite that can still be used.
#[derive(Debug)]
pub struct OpenInvite {
    /// The start of its hash, as the audit log shows it.
    pub id: String,
    pub labels: Labels,
    pub uses_left: i64,
    pub expires_at: Timestamp,
}

impl FromRow<'_, AnyRow> for OpenInvite {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let (uses_left, row) = (row.try_get("uses_left")?, Columns(row));
        let id = row.parsed::<String>("hash")?.chars().take(SHOWN_HASH).collect();
        Ok(Self { id, labels: row.json("labels")?, uses_left, expires_at: row.time("expires_at")? })
    }
}

impl Fleet {
    pub async fn open_invites(&self) -> Result<Vec<OpenInvite>, StoreError> {
        let select =
            "SELECT * FROM invites WHERE uses_left > 0 AND expires_at > $1 ORDER BY expires_at";
        self.store.all(sql!(select, clock::now())).await
    }

    /// The agents that have joined with it stay.
    pub async fn revoke_invite(&self, actor: &str, id: &str) -> Result<(), Refusal> {
        let entry = Entry::new(actor, Event::InviteRevoked).fact("invite", id);
        let delete = sql!("DELETE FROM invites WHERE hash LIKE $1", format!("{id}%"));
        let is_id = id.len() == SHOWN_HASH && hex::decode(id).is_ok();
        if is_id && self.ledger.commit(Commit::recorded(entry, [delete])).await? {
            return Ok(());
        }
        Err(Refusal::invalid("There is no such invite to revoke"))
    }

    /// Gives the invite's secret and its expiry.
    pub async fn invite(
        &self,
        actor: &str,
        new: &NewInvite,
    ) -> Result<(Secret, Timestamp), Refusal> {
        for (key, value) in &new.labels {
            check_label(key, value).map_err(Refusal::invalid)?;
        }
        if new.uses == 0 {
            return Err(Refusal::invalid("An invite needs at least one use"));
        }
        let secret = Secret::random("");
        let (hash, expiry) =
            (secret.hash(), clock::after(Duration::from_secs(new.expires_in_secs)));
        let entry = Entry::new(actor, Event::InviteCreated)
            .fact("invite", &hash[..SHOWN_HASH])
            .fact("labels", show_labels(&new.labels))
            .fact("uses", new.uses)
            .fact("expires", expiry);
        let insert = "INSERT INTO invites VALUES ($1, $2, $3, $4)";
        let statements = [
            sql!(insert, hash, to_json(&new.labels), i64::from(new.uses), expiry),
            sql!("DELETE FROM invites WHERE uses_left = 0 OR expires_at <= $1", clock::now()),
        ];
        self.ledger.commit(Commit::recorded(entry, statements)).await?;
        Ok((secret, expiry))
    }

    /// Registers the hello's key. Joining again with the same key changes nothing.
    pub(super) async fn join(&self, hello: &Hello, invite: &Secret) -> Result<(), Turned> {
        let (id, key) = (&hello.agent_id, hex::encode(&*hello.public_key));
        let (hash, now) = (invite.hash(), clock::now());
        let select = "SELECT COUNT(*) FROM invites
            WHERE hash = $1 AND uses_left > 0 AND expires_at > $2";
        let is_valid = async || self.store.number(sql!(select, &hash, now)).await.map(|n| n > 0);
        let entry = Entry::new(SYSTEM, Event::AgentJoined)
            .agent(id)
            .fact("invite", &hash[..SHOWN_HASH])
            .fact("public_key", &key)
            .text("hostname", &hello.facts.hostname);
        let insert = "INSERT INTO agents (id, public_key, labels, facts, joined_at, seen_at)
            SELECT $1, $2, labels, $3, $4, $4 FROM invites
            WHERE hash = $5 AND uses_left > 0 AND expires_at > $4 ON CONFLICT DO NOTHING";
        let statements = [
            sql!(insert, id, &key, to_json(&hello.facts), now, &hash),
            sql!("UPDATE invites SET uses_left = uses_left - 1 WHERE hash = $1", &hash),
        ];
        // Looking first keeps strangers away from the writer.
        if is_valid().await? && self.ledger.commit(Commit::recorded(entry, statements)).await? {
            return Ok(());
        }
        let message = match self.find(id).await? {
            Some(agent) if agent.public_key == key => return Ok(()),
            Some(_) if is_valid().await? => format!(
                "the name {id} is taken: choose another with --id, or free it first with \
                 `flowlink deregister {id}`"
            ),
            _ => "the invite is unknown, used up or expired: make a new one with `flowlink invite`"
                .to_owned(),
        };
        Err(Rejection { message, permanent: true }.into())
    }
}
