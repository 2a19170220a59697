//! Which replicas are alive. Each counts beats in the database, so neither clocks nor NATS matter.

use std::{collections::HashMap, time::Duration};

use super::ReplicaId;
use crate::{
    audit::{Commit, Ledger},
    store::{Store, StoreError, sql},
};

/// A replica that is seen this often with no new beat is struck off, and its agents are offline.
const MISSED_BEATS: u32 = 6;

#[derive(Debug)]
pub struct Roster {
    store: Store,
    ledger: Ledger,
    me: ReplicaId,
    /// How many times in a row each replica has been seen at its beat.
    sightings: HashMap<(String, i64), u32>,
}

impl Roster {
    pub const BEAT: Duration = Duration::from_secs(1);

    pub fn new(store: Store, ledger: Ledger, me: ReplicaId) -> Self {
        Self { store, ledger, me, sightings: HashMap::new() }
    }

    /// Shows that this replica is alive, and strikes off those that are not.
    pub async fn beat(&mut self) -> Result<(), StoreError> {
        // While the database is away nobody can beat, so a failure starts the count again.
        let before = std::mem::take(&mut self.sightings);
        let upsert = "INSERT INTO replicas VALUES ($1, 0)
            ON CONFLICT (id) DO UPDATE SET beat = replicas.beat + 1";
        self.ledger.commit(Commit::routine([sql!(upsert, self.me.as_str())])).await?;
        for seen in self.store.all::<(String, i64)>(sql!("SELECT id, beat FROM replicas")).await? {
            let times = before.get(&seen).map_or(0, |times| times + 1);
            if times >= MISSED_BEATS {
                let delete = "DELETE FROM replicas WHERE id = $1 AND beat = $2";
                if self.ledger.commit(Commit::routine([sql!(delete, &seen.0, seen.1)])).await? {
                    tracing::warn!("replica {} has fallen silent", seen.0);
                }
            }
            self.sightings.insert(seen, times);
        }
        Ok(())
    }

    /// What a replica that stops commits, so that its agents need not wait for it to be missed.
    pub fn leaving(me: &ReplicaId) -> Commit {
        Commit::routine([sql!("DELETE FROM replicas WHERE id = $1", me.as_str())])
    }
}
