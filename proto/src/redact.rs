//! Replaces keys, tokens and passwords with a mark.

use std::borrow::Cow;

/// Every redaction starts with this.
pub const MARK: &str = "[REDACTED";

/// Redacts a stream that arrives in pieces. The result does not depend on where it was split.
#[derive(Debug, Default)]
pub struct Redactor;

impl Redactor {
    /// One that also hides the values in a container's environment.
    pub fn for_containers() -> Self {
        todo!()
    }

    /// Appends to `out` as much as can be judged so far.
    pub fn push(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(bytes);
    }

    /// Appends what was held back.
    pub fn finish(&mut self, _out: &mut Vec<u8>) {}
}

/// Redacts a whole. It borrows exactly when nothing was redacted.
pub fn bytes(bytes: &[u8]) -> Cow<'_, [u8]> {
    bytes.into()
}

pub fn text(text: &str) -> Cow<'_, str> {
    text.into()
}
