//! The limits that both sides enforce. Past each comes a refusal that names it.

use std::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const COMMAND_BYTES: usize = 128 * KIB;
pub const NESTING: usize = 64;
/// A whole-file read, a write, or a command's standard input.
pub const FILE_BYTES: usize = 10 * MIB;
/// The output kept for one job, head and tail.
pub const KEPT_OUTPUT_BYTES: usize = 64 * MIB;
pub const DEFAULT_MAX_OUTPUT: usize = 16 * KIB;
/// The largest `max_output`, and the largest page of output.
pub const MAX_OUTPUT: usize = 10 * MIB;
pub const LISTING_ENTRIES: usize = 2000;
pub const JOBS_AT_ONCE: usize = 32;
pub const QUEUED_JOBS: usize = 256;
/// One wire message: a file, its proposal and room to spare.
pub const MESSAGE_BYTES: usize = 24 * MIB;

/// How long a call waits before it answers `running`. MCP clients give up at 60 s.
pub const ANSWER_WITHIN: Duration = Duration::from_secs(50);
pub const APPROVED_RUN_TIME: Duration = Duration::from_hours(1);
pub const LONGEST_RUN_TIME: Duration = Duration::from_hours(24);

/// The agent pings this often.
pub const HEARTBEAT: Duration = Duration::from_secs(15);
/// Either side drops a link on which nothing has arrived for this long.
pub const SILENCE: Duration = Duration::from_secs(40);
/// An agent's wait before it connects again doubles from the first to the longest, plus up to as much again.
pub const FIRST_RETRY: Duration = Duration::from_millis(500);
pub const LONGEST_RETRY: Duration = Duration::from_secs(10);
pub const HANDSHAKE: Duration = Duration::from_secs(10);
