//! Removes old records, leaving an anchor from which the rest can be verified.

use std::time::Duration;

use jiff::Timestamp;

use super::{Commit, Entry, Event, Ledger, Record, SYSTEM, blocks::RECORDS, record::Position};
use crate::{
    clock,
    store::{Store, StoreError, sql},
};

/// Few enough that calls hardly wait for their removal.
const AT_ONCE: i64 = 4096;
const RECEIPTS_KEPT: Duration = Duration::from_hours(24);

pub(super) async fn anchor(store: &Store) -> Result<Position, StoreError> {
    Ok(store.first(sql!("SELECT seq, hash FROM audit_anchor")).await?.unwrap_or_default())
}

/// The record that vouches for an anchor.
pub(super) fn entry(anchor: &Position) -> Entry {
    Entry::new(SYSTEM, Event::Pruned).fact("through", anchor.seq).fact("hash", &anchor.hash)
}

/// Removes the records from before `cutoff`. It stops at a fault, which must stay to be found.
pub async fn prune(store: &Store, ledger: &Ledger, cutoff: Timestamp) -> Result<(), StoreError> {
    if store.is_shared() {
        let receipts = sql!("DELETE FROM receipts WHERE at < $1", clock::ago(RECEIPTS_KEPT));
        ledger.commit(Commit::routine([receipts])).await?;
    }
    let end = store.number(sql!("SELECT MAX(seq) FROM audit")).await?;
    loop {
        let old = anchor(store).await?;
        let select = "SELECT * FROM audit WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3";
        let mut new = old.clone();
        for record in store.all::<Record>(sql!(select, old.seq, end, AT_ONCE)).await? {
            if record.at >= cutoff.as_millisecond() || record.hash != record.hash_after(&new) {
                break;
            }
            new = record.position();
        }
        if new == old {
            return Ok(());
        }
        let moved = "UPDATE audit_anchor SET seq = $1, hash = $2 WHERE seq = $3";
        let statements = [
            sql!(moved, new.seq, &new.hash, old.seq),
            sql!("DELETE FROM audit WHERE seq <= $1", new.seq),
            sql!("DELETE FROM audit_blocks WHERE block < $1", new.seq / RECORDS),
        ];
        ledger.commit(Commit::recorded(entry(&new), statements)).await?;
    }
}
