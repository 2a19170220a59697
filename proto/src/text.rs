//! Shows bytes and untrusted text so that they stay text.

use std::{borrow::Cow, fmt::Write};

/// The bytes as they are where they are UTF-8, and as `\xe9` where they are not.
pub fn from_bytes(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text.into()
}

/// Whether a character could hide or reorder what a person reads. Newline and tab cannot.
pub fn is_deceptive(c: char) -> bool {
    let is_invisible = matches!(c,
        '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
    is_invisible || (c.is_control() && !matches!(c, '\n' | '\t'))
}

/// The text with each deceptive character spelt out, for a terminal, a page or a notice.
pub fn visible(text: &str) -> Cow<'_, str> {
    spell_out(text, is_deceptive)
}

/// Like [`visible`], and on one line.
pub fn one_line(text: &str) -> Cow<'_, str> {
    spell_out(text, |c| is_deceptive(c) || c.is_control())
}

fn spell_out(text: &str, is_unsafe: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&is_unsafe) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_unsafe(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_that_are_not_utf8_are_escaped() {
        assert_eq!(from_bytes(b"caf\xe9 caf\xc3\xa9"), "caf\\xe9 café");
    }

    #[test]
    fn control_characters_cannot_hide_text() {
        assert_eq!(visible("rm x\r\x1b[2Kls\u{202e}\né"), "rm x\\r\\u{1b}[2Kls\\u{202e}\né");
        assert_eq!(one_line("a\nb"), "a\\nb");
    }
}
