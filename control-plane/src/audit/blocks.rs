//! Summaries that let a search skip whole blocks of records.
//!
//! Each full block gets its span of time and a Bloom filter of its names and of every three
//! letters of its text. They are made in the background, so a call pays for no index.

use sqlx::{FromRow, Row, any::AnyRow};

use super::{Commit, Ledger, Record};
use crate::store::{Store, StoreError, sql};

/// Block `n` holds the records from `n * RECORDS` up to the next block.
pub const RECORDS: i64 = 1024;
const FILTER_BYTES: usize = 8192;

/// The bits that stand for one thing to be found.
#[derive(Debug, Default)]
pub struct Terms(Vec<usize>);

impl Terms {
    pub fn add_name(&mut self, name: Option<&str>) {
        let Some(name) = name else { return };
        self.0.extend((1..=4).map(|seed| bit(seed, name.as_bytes())));
    }

    /// Only ASCII, since databases differ on the case of other letters.
    pub fn add_text(&mut self, text: &str) {
        let text = text.to_ascii_lowercase();
        let grams = text.as_bytes().windows(3).filter(|gram| gram.is_ascii());
        self.0.extend(grams.map(|gram| bit(0, gram)));
    }
}

/// FNV-1a, because stored filters need a hash that never changes.
fn bit(seed: u8, bytes: &[u8]) -> usize {
    let step = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
    let hash = [seed].iter().chain(bytes).fold(0x811c_9dc5, step);
    (hash ^ (hash >> 16)) as usize % (FILTER_BYTES * 8)
}

#[derive(Debug)]
pub struct Summary {
    pub block: i64,
    filter: Vec<u8>,
}

impl Summary {
    pub fn may_hold(&self, terms: &Terms) -> bool {
        let has = |&bit: &usize| self.filter.get(bit / 8).is_none_or(|b| b & (1 << (bit % 8)) != 0);
        terms.0.iter().all(has)
    }
}

impl FromRow<'_, AnyRow> for Summary {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self { block: row.try_get("block")?, filter: row.try_get("terms")? })
    }
}

/// The first block that has no summary.
pub async fn first_unsummarised(store: &Store) -> Result<i64, StoreError> {
    let summarised = store.number(sql!("SELECT MAX(block) + 1 FROM audit_blocks")).await?;
    Ok(summarised.max(store.number(sql!("SELECT MIN(seq) FROM audit")).await? / RECORDS))
}

/// Summarises the blocks that have filled up.
pub async fn summarise(store: &Store, ledger: &Ledger) -> Result<(), StoreError> {
    let filling = store.number(sql!("SELECT MAX(seq) FROM audit")).await? / RECORDS;
    for block in first_unsummarised(store).await?..filling {
        let select = "SELECT * FROM audit WHERE seq >= $1 AND seq < $2";
        let records: Vec<Record> =
            store.all(sql!(select, block * RECORDS, (block + 1) * RECORDS)).await?;
        let times = || records.iter().map(|record| record.at);
        let insert = sql!(
            "INSERT INTO audit_blocks VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
            block,
            times().min().unwrap_or(0),
            times().max().unwrap_or(0),
            filter_of(&records),
        );
        ledger.commit(Commit::routine([insert])).await?;
    }
    Ok(())
}

fn filter_of(records: &[Record]) -> Vec<u8> {
    let (mut filter, mut terms) = (vec![0; FILTER_BYTES], Terms::default());
    for record in records {
        terms.add_name(Some(&record.actor));
        terms.add_name(Some(&record.event));
        terms.add_name(record.agent_id.as_deref());
        terms.add_name(record.request_id.as_deref());
        terms.add_text(&record.detail);
        for bit in terms.0.drain(..) {
            filter[bit / 8] |= 1 << (bit % 8);
        }
    }
    filter
}
