//! What came of an action.

use serde::{Deserialize, Serialize};

use crate::{Blob, Grant};

/// A duration as messages carry it.
pub fn millis(duration: std::time::Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Where a request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    PendingApproval,
    Running,
    Done,
    Failed,
    Denied,
    Expired,
    Cancelled,
    TimedOut,
    /// It started, and its fate is unknown. It is never run again.
    Interrupted,
}

impl Status {
    pub fn is_open(self) -> bool {
        matches!(self, Self::PendingApproval | Self::Running)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::PendingApproval => "pending_approval",
            Self::Running => "running",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Denied => "denied",
            Self::Expired => "expired",
            Self::Cancelled => "cancelled",
            Self::TimedOut => "timed_out",
            Self::Interrupted => "interrupted",
        }
    }
}

/// An action's result, or its progress while `status` is `Running`.
///
/// A read puts the content in `stdout`. A write, edit or undo puts its message or diff there, and
/// what went wrong in `stderr`. Secrets are already redacted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    /// How the command ended. Only a command that ended by itself has one.
    pub exit: Option<Exit>,
    pub stdout: Excerpt,
    pub stderr: Excerpt,
    /// Sentences from the agent that the reader needs, such as why the command was stopped.
    pub notes: Vec<String>,
    /// The widest grant that it used.
    pub grant: Grant,
    pub duration_ms: u64,
    /// Whether the agent holds a snapshot for undo.
    pub undoable: bool,
}

impl Outcome {
    pub fn new(status: Status, grant: Grant) -> Self {
        Self {
            status,
            exit: None,
            stdout: Excerpt::default(),
            stderr: Excerpt::default(),
            notes: Vec::new(),
            grant,
            duration_ms: 0,
            undoable: false,
        }
    }

    pub fn is_truncated(&self) -> bool {
        self.stdout.omitted + self.stderr.omitted > 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl Exit {
    /// The code as a shell reports it.
    pub fn code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => signal.saturating_add(128),
        }
    }
}

/// The start and end of one output stream. With nothing omitted, all of it is in `head`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    pub head: Blob,
    /// The bytes between the two, which start at offset `head.len()`.
    pub omitted: u64,
    pub tail: Blob,
}

impl Excerpt {
    pub fn whole(bytes: impl Into<Blob>) -> Self {
        Self { head: bytes.into(), ..Self::default() }
    }

    /// Leaves out more of the middle, until at most `limit` bytes remain.
    pub fn shorten(&mut self, limit: usize) {
        if self.head.len() + self.tail.len() <= limit {
            return;
        }
        let total = self.total();
        let end = if self.omitted == 0 { &self.head } else { &self.tail };
        // Copies, so that the rest is freed.
        self.tail = end[end.len().saturating_sub(limit / 2)..].to_vec().into();
        self.head = self.head[..self.head.len().min(limit - self.tail.len())].to_vec().into();
        self.omitted = total - (self.head.len() + self.tail.len()) as u64;
    }

    /// The length of the whole stream.
    pub fn total(&self) -> u64 {
        self.omitted.saturating_add((self.head.len() + self.tail.len()) as u64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    Stdout,
    Stderr,
}

/// A stretch of one output stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    /// Where `bytes` start.
    pub offset: u64,
    /// How much later that is than was asked for, because the output there was not kept.
    pub skipped: u64,
    pub bytes: Blob,
    /// The length of the stream so far.
    pub total: u64,
    /// Whether the job has ended, so that `total` is final.
    pub finished: bool,
}
