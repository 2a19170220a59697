//! Shield's judgement of a command or a file change.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Level {
    L1,
    L2,
    L3,
    L4,
    L5,
    L6,
    L7,
}

impl Level {
    pub const ALL: [Self; 7] =
        [Self::L1, Self::L2, Self::L3, Self::L4, Self::L5, Self::L6, Self::L7];

    pub fn name(self) -> &'static str {
        match self {
            Self::L1 => "Malformed input",
            Self::L2 => "Policy",
            Self::L3 => "Concealed code",
            Self::L4 => "Destructive command",
            Self::L5 => "Secrets",
            Self::L6 => "Host control",
            Self::L7 => "Effects",
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

/// Ordered from mildest to strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Decision {
    Allowed,
    ApprovalRequired,
    Blocked,
}

impl Decision {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "ALLOWED",
            Self::ApprovalRequired => "APPROVAL_REQUIRED",
            Self::Blocked => "BLOCKED",
        }
    }
}

/// What the kernel lets a process do, ordered from narrowest to widest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    Sealed,
    Logs,
    Ipc,
    Network,
    Probe,
    Admin,
}

impl Grant {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sealed => "sealed",
            Self::Logs => "logs",
            Self::Ipc => "ipc",
            Self::Network => "network",
            Self::Probe => "probe",
            Self::Admin => "admin",
        }
    }
}

/// One thing that Shield noticed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub level: Level,
    pub decision: Decision,
    /// The level's name and what was found: `Destructive command: recursive force delete`.
    pub reason: String,
    /// The command or path that it is about.
    pub subject: String,
    /// A safer way to the same end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub safer: Option<String>,
}

/// The strictest finding, with all the others. A line with no finding is `Allowed` at L7.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub decision: Decision,
    pub level: Level,
    pub reason: String,
    /// Every grant that the line would use, narrowest first.
    pub grants: Vec<Grant>,
    /// Whether the catalogue knows each program in the line.
    pub recognised: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub safer: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}
