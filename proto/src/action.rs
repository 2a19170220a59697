//! What an assistant asks a host to do. Any of these may need a person's approval.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Blob, RequestId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Exec(Exec),
    Read(Read),
    Write(Write),
    Edit(Edit),
    /// Restores what the named request changed.
    Undo(RequestId),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exec {
    pub command: String,
    pub cwd: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub stdin: Option<Blob>,
    pub timeout_ms: Option<u64>,
    /// Ask a person to let it run as root, even if it could run sealed.
    pub elevate: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Read {
    pub path: PathBuf,
    pub span: Span,
    /// The caller wants base64, so the bytes must be exact: a read that would be redacted is refused.
    pub exact: bool,
    pub elevate: bool,
    /// Give only so many bytes, from the start and the end. It is set when many hosts are asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<usize>,
}

/// The part of a file to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Span {
    Whole,
    /// Up to `limit` lines, after the first `skip`.
    Lines {
        skip: u64,
        limit: Option<u64>,
    },
    /// This many lines from the end.
    Tail(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Write {
    pub path: PathBuf,
    pub content: Blob,
    pub mode: Option<u32>,
    pub hooks: Hooks,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub path: PathBuf,
    pub old: String,
    pub new: String,
    pub all: bool,
    pub hooks: Hooks,
}

/// Commands that are approved with a file change. If either fails, the file is restored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hooks {
    pub verify: Option<String>,
    pub then: Option<String>,
}

impl Hooks {
    pub fn commands(&self) -> impl Iterator<Item = &str> {
        self.verify.iter().chain(&self.then).map(String::as_str)
    }
}
