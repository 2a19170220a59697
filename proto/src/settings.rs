//! An agent's settings, and where each value in force came from.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Ordered from strictest to loosest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalMode {
    HardAsk,
    SoftAsk,
    Auto,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

/// One key with a new value. In JSON it is `{"approval_mode": "soft_ask"}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setting {
    ApprovalMode(ApprovalMode),
    /// Seconds.
    ApprovalTimeout(u64),
    /// Seconds.
    MaxExecutionTime(u64),
    ReadOnly(bool),
    LogLevel(LogLevel),
    /// `None` lifts the restriction.
    AllowedCommands(Option<Vec<String>>),
}

impl fmt::Display for Setting {
    /// Prints `approval_mode = soft_ask`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = serde_json::to_value(self).map_err(|_| fmt::Error)?;
        let (key, value) = json.as_object().and_then(|map| map.iter().next()).ok_or(fmt::Error)?;
        match value.as_str() {
            Some(word) => write!(f, "{key} = {word}"),
            None => write!(f, "{key} = {value}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Default,
    /// The host's own file, which is a ceiling.
    Host,
    ControlPlane,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sourced<T> {
    pub value: T,
    pub source: Source,
}

/// The settings in force.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub approval_mode: Sourced<ApprovalMode>,
    pub approval_timeout: Sourced<u64>,
    pub max_execution_time: Sourced<u64>,
    pub read_only: Sourced<bool>,
    pub log_level: Sourced<LogLevel>,
    pub allowed_commands: Sourced<Option<Vec<String>>>,
}
