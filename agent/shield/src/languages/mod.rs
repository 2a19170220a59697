//! Finds what program text in other languages would do.
//!
//! For SQL this is the guard. For the rest the sandbox is, and these readers only name harm.

pub mod awk;
pub mod code;
pub mod sed;
pub mod sql;

use flowlink_proto::{Decision, Level};

use crate::catalogue::Role;

#[derive(Debug, PartialEq)]
pub enum Effect {
    Reads(String),
    Changes {
        role: Role,
        path: String,
        recursive: bool,
    },
    /// Hands this text to a shell.
    Runs(String),
    Harm {
        decision: Decision,
        level: Level,
        what: &'static str,
    },
}

impl Effect {
    fn asks(level: Level, what: &'static str) -> Self {
        Self::Harm { decision: Decision::ApprovalRequired, level, what }
    }

    fn blocks(what: &'static str) -> Self {
        Self::Harm { decision: Decision::Blocked, level: Level::L4, what }
    }

    fn changes(role: Role, path: impl Into<String>) -> Self {
        Self::Changes { role, path: path.into(), recursive: false }
    }
}

/// Splits text at the first `end` that no backslash protects, and drops that character.
fn until(text: &str, end: char) -> (&str, &str) {
    let mut is_escaped = false;
    let split = text.split_once(|c| {
        let found = c == end && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        found
    });
    split.unwrap_or((text, ""))
}
