//! The audit log: one hash chain over every call, refusal, decision and change of access.

mod blocks;
mod entry;
mod head;
mod ledger;
mod record;
mod retention;
mod search;
mod turns;
mod verify;
mod writer;

pub use blocks::summarise;
pub use entry::{Entry, Event, SYSTEM, fingerprint};
pub use ledger::{Commit, Ledger};
pub use record::Record;
pub use retention::prune;
pub use search::{Filter, Found, export, search};
pub use verify::{Verification, verify};

#[cfg(test)]
mod tests;
