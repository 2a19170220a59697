//! Checks the chain from its anchor to its head.

use std::{fmt, pin::pin};

use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::{Event, Filter, Record, export, head, record::Position, retention};
use crate::store::{DataDir, Store, StoreError};

#[derive(Debug, Serialize, Deserialize)]
pub struct Verification {
    pub ok: bool,
    /// How many records were found sound.
    pub records: i64,
    /// The last of them.
    pub head: Position,
    /// The first thing that is wrong.
    pub fault: Option<String>,
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { records, head: Position { seq, hash }, .. } = self;
        match &self.fault {
            Some(fault) => write!(f, "The audit log has been altered: {fault}."),
            None => write!(f, "The audit log is intact: {records} records.\nHead: {seq} {hash}"),
        }
    }
}

/// A walk along the chain, with what it must meet on the way.
struct Walk<'a> {
    at: Position,
    noted_head: Option<Position>,
    /// What the record of the last pruning says, until it is met.
    pruning: Option<String>,
    known_hash: Option<&'a str>,
}

impl Walk<'_> {
    fn step(&mut self, record: &Record) -> Result<(), String> {
        let (due, seq) = (self.at.seq + 1, record.seq);
        if seq != due {
            return Err(missing(due, seq - 1));
        }
        let is_other_head = |head: &Position| head.seq == seq && head.hash != record.hash;
        if record.hash != record.hash_after(&self.at) {
            return Err(format!("record {seq} was edited or moved"));
        }
        if self.noted_head.as_ref().is_some_and(is_other_head) {
            return Err(format!("the chain up to record {seq} was rewritten"));
        }
        self.pruning.take_if(|it| *it == record.detail && record.event == Event::Pruned.as_str());
        self.known_hash.take_if(|hash| hash.eq_ignore_ascii_case(&record.hash));
        self.at = record.position();
        Ok(())
    }

    fn finish(&self) -> Result<(), String> {
        if self.pruning.is_some() {
            return Err("its first records were removed, and not by retention".to_owned());
        }
        if let Some(hash) = self.known_hash {
            return Err(format!("no record has the hash {hash}"));
        }
        match &self.noted_head {
            Some(head) if head.seq > self.at.seq => Err(missing(self.at.seq + 1, head.seq)),
            Some(_) => Ok(()),
            None => Err("audit.head is missing or damaged, so the end is unknown".to_owned()),
        }
    }
}

fn missing(first: i64, last: i64) -> String {
    match first.cmp(&last) {
        std::cmp::Ordering::Less => format!("records {first} to {last} are missing"),
        std::cmp::Ordering::Equal => format!("record {first} is missing"),
        std::cmp::Ordering::Greater => format!("record {} does not belong there", last + 1),
    }
}

/// `known_hash` is a head that was printed earlier and kept elsewhere. It must still be there.
pub async fn verify(
    store: &Store,
    dir: &DataDir,
    known_hash: Option<&str>,
) -> Result<Verification, StoreError> {
    loop {
        let anchor = retention::anchor(store).await?;
        let pruning = (anchor != Position::default()).then(|| retention::entry(&anchor).detail);
        let noted_head = head::expected(dir);
        let mut walk = Walk { at: anchor.clone(), noted_head, pruning, known_hash };
        let mut batches = pin!(export(store.clone(), Filter::default(), i64::MIN).await?);
        let mut result = Ok(());
        while result.is_ok()
            && let Some(records) = batches.try_next().await?
        {
            result = records.iter().try_for_each(|record| walk.step(record));
        }
        let fault = result.and_then(|()| walk.finish()).err();
        // Retention may have overtaken the walk.
        if fault.is_none() || retention::anchor(store).await? == anchor {
            let records = walk.at.seq - anchor.seq;
            return Ok(Verification { ok: fault.is_none(), records, head: walk.at, fault });
        }
    }
}
