//! The steps of one exchange, each a NATS request and its reply.
//!
//! The asker drives: it sends its question a piece at a time, then fetches the answer likewise. So
//! no message passes NATS's limit, neither side is flooded, and each soon misses the other.

use std::time::Duration;

use flowlink_proto::Blob;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub const PIECE_BYTES: usize = 128 * 1024;
/// Room for all of a message but its piece.
pub const ENVELOPE_BYTES: usize = 1024;

/// How long a step is held for an answer that is not ready.
pub const HOLD: Duration = Duration::from_millis(500);
/// How long either side waits for the other before it gives the exchange up.
pub const PATIENCE: Duration = Duration::from_secs(4);

pub type ExchangeId = [u8; 16];

#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    pub exchange: ExchangeId,
    pub sent_at: Timestamp,
    pub action: Action,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Action {
    /// The last piece of the question also fetches.
    Send {
        offset: usize,
        piece: Piece,
    },
    Fetch,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Progress {
    /// There is nothing to give yet.
    Noted,
    Answer(Piece),
    /// The exchange was given up, or its question could not be read.
    Forgotten,
    /// The step is a repeat, or seems too old.
    Stale,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Piece {
    pub bytes: Blob,
    pub is_last: bool,
}

impl super::Bus {
    /// Takes the next piece off `rest`.
    pub(super) fn cut(&self, rest: &mut bytes::Bytes) -> Piece {
        let limit = self.client.max_payload().saturating_sub(ENVELOPE_BYTES);
        let bytes = rest.split_to(rest.len().min(limit.clamp(1, PIECE_BYTES))).into();
        Piece { bytes, is_last: rest.is_empty() }
    }
}
