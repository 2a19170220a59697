//! Reads words: their quotes, their escapes and where they end.

use std::ops::Range;

use super::{Node, Part, Reader, Word};

/// A stretch of text being read.
pub struct Cursor<'t> {
    pub at: usize,
    pub end: usize,
    /// The grammar's node around the text, which knows where a substitution ends.
    pub around: Option<tree_sitter::Node<'t>>,
}

impl<'t> Cursor<'t> {
    pub fn new(range: Range<usize>, around: Option<tree_sitter::Node<'t>>) -> Self {
        Self { at: range.start, end: range.end, around }
    }
}

const KEYWORDS: &[&str] = &[
    "!", "[", "[[", "{", "}", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for",
    "function", "if", "select", "then", "until", "while",
];

impl<'a> Reader<'a> {
    pub(super) fn rest(&self, cursor: &Cursor) -> &'a str {
        self.text.get(cursor.at..cursor.end).unwrap_or_default()
    }

    /// Most lines are words and pipes alone, and reading those here is many times quicker.
    pub(super) fn plain_pipeline(&mut self) -> Option<Node> {
        if self.text.contains(['`', '\n'])
            || ["$(", "<(", ">("].iter().any(|s| self.text.contains(s))
        {
            return None;
        }
        let mut cursor = Cursor::new(0..self.text.len(), None);
        let mut stages = Vec::new();
        loop {
            let words = self.words(&mut cursor);
            let first = &words.first()?.span;
            if KEYWORDS.contains(&self.text.get(first.start - self.base..first.end - self.base)?) {
                return None;
            }
            stages.push(Node::Command { words, redirects: Vec::new() });
            match self.rest(&cursor).chars().next() {
                None if stages.len() == 1 => return stages.pop(),
                None => return Some(Node::Pipeline(stages)),
                Some('|') => cursor.at += 1,
                Some(_) => return None,
            }
        }
    }

    /// The words in a range, a list for each run between operators.
    pub(super) fn runs(&mut self, mut cursor: Cursor) -> Vec<Vec<Word>> {
        let mut runs = Vec::new();
        while cursor.at < cursor.end {
            runs.push(self.words(&mut cursor));
            cursor.at += 1;
        }
        runs
    }

    /// Reads up to the next operator or newline.
    fn words(&mut self, cursor: &mut Cursor) -> Vec<Word> {
        let mut words = Vec::new();
        loop {
            let rest = self.rest(cursor);
            match rest.as_bytes() {
                [b' ' | b'\t', ..] => cursor.at += 1,
                [b'\\', b'\n', ..] => cursor.at += 2,
                [b'#', ..] => cursor.at += rest.find('\n').unwrap_or(rest.len()),
                _ => {
                    let start = cursor.at;
                    let parts = self.word(cursor);
                    if cursor.at == start {
                        return words;
                    }
                    words.push(Word { parts, span: self.span(start..cursor.at.min(cursor.end)) });
                }
            }
        }
    }

    fn word(&mut self, cursor: &mut Cursor) -> Vec<Part> {
        let mut parts = Vec::new();
        loop {
            let rest = self.rest(cursor);
            match rest.as_bytes() {
                [b'<' | b'>', b'(', ..] => parts.push(Part::Pipe(self.substitution(cursor))),
                [b'(', ..] if matches!(parts.last(), Some(Part::Bare(s)) if s.ends_with('=')) => {
                    parts.push(Part::Array(self.deeper(|reader| reader.array(cursor))));
                }
                []
                | [b' ' | b'\t' | b'\n' | b'|' | b'&' | b';' | b'(' | b')' | b'<' | b'>', ..] => {
                    return parts;
                }
                [b'\\', b'\n', ..] => cursor.at += 2,
                [b'\\', ..] => {
                    let escaped = rest[1..].chars().next().unwrap_or('\\');
                    cursor.at += 1 + escaped.len_utf8();
                    parts.push(Part::Quoted(escaped.into()));
                }
                [b'\'', ..] => {
                    let length = self.closed(rest[1..].find('\''), rest.len() - 1);
                    parts.push(Part::Quoted(rest[1..=length].to_owned()));
                    cursor.at += length + 2;
                }
                [b'$', b'\'', ..] => {
                    let length = self.closed(unescaped(&rest[2..], b'\''), rest.len() - 2);
                    parts.push(Part::Quoted(ansi_c(&rest[2..2 + length])));
                    cursor.at += length + 3;
                }
                [b'$', b'"', ..] => cursor.at += 1,
                [b'"', ..] => {
                    cursor.at += 1;
                    parts.extend(self.interpolated(cursor, true));
                    self.notes.has_errors |= cursor.at >= cursor.end;
                    cursor.at += 1;
                }
                [b'$' | b'`', ..] => parts.push(self.expansion(cursor, false)),
                _ => {
                    let length = rest.bytes().position(ends_bare_text).unwrap_or(rest.len());
                    match parts.last_mut() {
                        Some(Part::Bare(text)) => text.push_str(&rest[..length]),
                        _ => parts.push(Part::Bare(rest[..length].to_owned())),
                    }
                    cursor.at += length;
                }
            }
        }
    }

    fn array(&mut self, cursor: &mut Cursor) -> Vec<Word> {
        let mut words = Vec::new();
        while self.rest(cursor).starts_with(['(', '\n']) {
            cursor.at += 1;
            words.extend(self.words(cursor));
        }
        cursor.at += 1;
        words
    }

    /// Reads text in which only `$`, backquotes and backslashes are special.
    pub(super) fn interpolated(&mut self, cursor: &mut Cursor, in_quotes: bool) -> Vec<Part> {
        let mut parts = Vec::new();
        let mut text = String::new();
        loop {
            let mut chars = self.rest(cursor).chars();
            match (chars.next(), chars.next()) {
                (Some('"'), _) if in_quotes => break,
                (None, _) => break,
                (Some('\\'), Some(c)) if "$`\\\n".contains(c) || (in_quotes && c == '"') => {
                    text.extend(Some(c).filter(|&c| c != '\n'));
                    cursor.at += 2;
                }
                (Some('$' | '`'), _) => {
                    if !text.is_empty() {
                        parts.push(Part::Quoted(std::mem::take(&mut text)));
                    }
                    parts.push(self.expansion(cursor, true));
                }
                (Some(c), _) => {
                    text.push(c);
                    cursor.at += c.len_utf8();
                }
            }
        }
        if !text.is_empty() || parts.is_empty() {
            parts.push(Part::Quoted(text));
        }
        parts
    }

    pub(super) fn closed(&mut self, found: Option<usize>, otherwise: usize) -> usize {
        self.notes.has_errors |= found.is_none();
        found.unwrap_or(otherwise)
    }
}

fn ends_bare_text(byte: u8) -> bool {
    b" \t\n|&;()<>\\'\"$`".contains(&byte)
}

/// The place of the first `wanted` that no backslash protects.
pub fn unescaped(text: &str, wanted: u8) -> Option<usize> {
    let mut is_escaped = false;
    text.bytes().position(|byte| {
        let found = byte == wanted && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        found
    })
}

/// Decodes the escapes of `$'…'`, `printf` and `echo -e`.
pub fn ansi_c(text: &str) -> String {
    let mut pieces = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        pieces.push_str(before);
        let (skip, radix, most) = match after.as_bytes().first() {
            Some(b'x') => (1, 16, 2),
            Some(b'u') => (1, 16, 4),
            Some(b'U') => (1, 16, 8),
            _ => (0, 8, 3),
        };
        let digits = after[skip..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
        if let Ok(code) = u32::from_str_radix(&after[skip..skip + digits], radix) {
            pieces.extend(char::from_u32(code));
            rest = &after[skip + digits..];
            continue;
        }
        let mut chars = after.chars();
        match chars.next() {
            Some('n') => pieces.push('\n'),
            Some('t') => pieces.push('\t'),
            Some('r') => pieces.push('\r'),
            Some(c @ ('\\' | '\'' | '"')) => pieces.push(c),
            other => pieces.extend(['\\'].into_iter().chain(other)),
        }
        rest = chars.as_str();
    }
    pieces + rest
}
