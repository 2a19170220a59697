//! What a rule may see, and what it answers.

use memchr::{memchr, memrchr};
use std::ops::Range;

use super::{AHEAD, BEHIND, MARK, blocks::Block};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Password,
    PasswordHash,
    PrivateKey,
    Token,
    Jwt,
    Key,
    Secret,
    Authorization,
    Cookie,
    Environment,
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Password => "password",
            Self::PasswordHash => "password-hash",
            Self::PrivateKey => "private-key",
            Self::Token => "token",
            Self::Jwt => "jwt",
            Self::Key => "key",
            Self::Secret => "secret",
            Self::Authorization => "authorization",
            Self::Cookie => "cookie",
            Self::Environment => "env",
        }
    }
}

pub enum Found {
    Secret {
        span: Range<usize>,
        kind: Kind,
        /// It reaches the edge of what the rule could see.
        runs_on: bool,
    },
    /// The lines that follow hold secrets.
    Block(Block),
}

/// The text around a trigger. Rules work on slices of it, and name a secret by its slice.
pub struct Spot<'a> {
    buffer: &'a [u8],
    at: usize,
    /// From the trigger to the end of its line, without the line end.
    pub after: &'a [u8],
    /// Whether the line goes on beyond `after`.
    pub is_cut: bool,
}

impl<'a> Spot<'a> {
    pub fn new(buffer: &'a [u8], at: usize) -> Self {
        let ahead = &buffer[at..buffer.len().min(at + AHEAD)];
        let end = memchr(b'\n', ahead);
        let is_cut = end.is_none() && ahead.len() == AHEAD;
        let line = &ahead[..end.unwrap_or(ahead.len())];
        let after = line.strip_suffix(b"\r").unwrap_or(line);
        Self { buffer, at, after, is_cut }
    }

    /// What came before the trigger, earlier lines included. It is already redacted.
    pub fn history(&self) -> &'a [u8] {
        &self.buffer[self.at.saturating_sub(BEHIND)..self.at]
    }

    /// From the start of the line to the trigger.
    pub fn before(&self) -> &'a [u8] {
        let history = self.history();
        let line = &history[memrchr(b'\n', history).map_or(0, |at| at + 1)..];
        line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
    }

    /// The `back` bytes before the trigger and the `on` bytes from it.
    pub fn around(&self, back: usize, on: usize) -> &'a [u8] {
        &self.buffer[self.at - back..self.at + on]
    }

    /// Names `value`, a part of `after`, as a secret. What holds a mark has been dealt with.
    pub fn secret(&self, value: &[u8], kind: Kind) -> Option<Found> {
        if contains(value, MARK) {
            return None;
        }
        let start = self.buffer.element_offset(value.first()?)?;
        let end = start + value.len();
        let runs_on = self.is_cut && end == self.at + AHEAD;
        Some(Found::Secret { span: start..end, kind, runs_on })
    }
}

/// How many bytes at the start pass the test.
pub fn run(text: &[u8], keep: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|&byte| !keep(byte)).unwrap_or(text.len())
}

/// Splits off the bytes at the start that pass the test.
pub fn split_run(text: &[u8], keep: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(run(text, keep))
}

/// Splits off the bytes at the end that pass the test.
pub fn split_last_run(text: &[u8], keep: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().rposition(|&byte| !keep(byte)).map_or(0, |at| at + 1))
}

pub fn position(text: &[u8], part: &str) -> Option<usize> {
    let part = part.as_bytes();
    memchr::memchr_iter(part[0], text).find(|&at| text[at..].starts_with(part))
}

pub fn contains(text: &[u8], part: &str) -> bool {
    position(text, part).is_some()
}

/// What follows `word`, in any letter case.
pub fn strip_word<'a>(text: &'a [u8], word: &str) -> Option<&'a [u8]> {
    let (start, rest) = text.split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word.as_bytes()).then_some(rest)
}

/// What precedes `word`, in any letter case.
pub fn strip_last_word<'a>(text: &'a [u8], word: &str) -> Option<&'a [u8]> {
    let (rest, end) = text.split_at(text.len().checked_sub(word.len())?);
    end.eq_ignore_ascii_case(word.as_bytes()).then_some(rest)
}

/// Whether `text` is one of `words`, in any letter case.
pub fn is_any(text: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}
