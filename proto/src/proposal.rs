//! What the agent says about a change before it runs: all that an approver must see.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Verdict;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub verdict: Verdict,
    /// Set when the host's settings let it run without a person.
    pub waiver: Option<Waiver>,
    /// The account that it would run as.
    pub run_as: String,
    /// A unified diff of a file change, with secrets redacted.
    pub diff: Option<String>,
    /// The scripts and inputs that the command names and the sandbox user could have written.
    pub scripts: Vec<Script>,
    pub undo: Coverage,
    /// What must still hold when it runs.
    pub bindings: Vec<Binding>,
    /// The host's `approval_timeout`.
    pub expires_in_secs: u64,
}

/// Why a change needs no person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Waiver {
    /// It stays beneath the policy's `writable` paths, and runs as the sandbox user.
    Writable,
    AllowRule,
    /// The operator gets a notice.
    SoftAsk,
    Auto,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Script {
    pub path: PathBuf,
    /// The text, or a description of content that is not text.
    pub content: String,
}

/// What undo will and will not bring back.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    pub paths: Vec<PathBuf>,
    /// A sentence on what is left out. With none, undo is exact.
    pub not_covered: Option<String>,
}

/// A path as it was when the change was shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    pub path: PathBuf,
    /// A digest of where the path leads and what is there.
    pub digest: String,
}
