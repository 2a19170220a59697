//! Reads expansions: variables, arithmetic and command substitutions.

use super::{
    Node, Part, Reader,
    words::{Cursor, unescaped},
};

impl Reader<'_> {
    /// Reads what starts with the `$` or backquote at the cursor.
    pub(super) fn expansion(&mut self, cursor: &mut Cursor, is_quoted: bool) -> Part {
        let rest = self.rest(cursor);
        match rest.as_bytes() {
            [b'`', ..] => Part::Output { code: self.backquoted(cursor), is_quoted },
            [_, b'(', b'(', ..] if is_arithmetic(&rest[1..]) => {
                let length = self.closed(closing(&rest[1..], b'(', b')'), rest.len() - 1);
                let inside = Cursor::new(cursor.at + 2..cursor.at + 1 + length, cursor.around);
                cursor.at += length + 2;
                Part::Opaque(self.inside(inside))
            }
            [_, b'(', ..] => Part::Output { code: self.substitution(cursor), is_quoted },
            [_, b'{', ..] => self.braced(cursor, is_quoted),
            _ => {
                let length = name_length(&rest[1..], false);
                cursor.at += 1 + length;
                match &rest[1..=length] {
                    "" => Part::Quoted("$".into()),
                    name => Part::Variable { name: name.into(), is_quoted, default: None },
                }
            }
        }
    }

    fn inside(&mut self, mut cursor: Cursor) -> Vec<Part> {
        self.deeper(|reader| reader.interpolated(&mut cursor, false))
    }

    fn braced(&mut self, cursor: &mut Cursor, is_quoted: bool) -> Part {
        let rest = self.rest(cursor);
        let length = self.closed(closing(&rest[1..], b'{', b'}'), rest.len() - 1);
        let (start, body) = (cursor.at + 2, &rest[2..=length]);
        cursor.at += length + 2;
        let (name, operation) = body.split_at(name_length(body, true));
        let from = |skip: usize| Cursor::new(start + skip..start + body.len(), cursor.around);
        let operator = operation.strip_prefix(':').unwrap_or(operation);
        let default = match operator.as_bytes() {
            [] | b"[@]" | b"[*]" => None,
            [b'-' | b'=', ..] => Some(self.inside(from(body.len() - operator.len() + 1))),
            [b'?', message @ ..] if !message.iter().any(|byte| b"$`".contains(byte)) => {
                Some(vec![Part::Opaque(Vec::new())])
            }
            _ => return Part::Opaque(self.inside(from(0))),
        };
        Part::Variable { name: name.into(), is_quoted, default }
    }

    /// Reads `$(…)`, `<(…)` or `>(…)`.
    pub(super) fn substitution(&mut self, cursor: &mut Cursor) -> Vec<Node> {
        let start = cursor.at;
        let node = cursor
            .around
            .and_then(|around| around.named_descendant_for_byte_range(start, start + 2))
            .filter(|node| node.kind().ends_with("_substitution"))
            .filter(|node| node.child(0).is_some_and(|opening| opening.end_byte() == start + 2));
        if let Some(node) = node {
            cursor.at = node.end_byte();
            return self.deeper(|reader| reader.statements(node));
        }
        let rest = self.rest(cursor);
        let length = self.closed(closing(&rest[1..], b'(', b')'), rest.len() - 1);
        cursor.at += length + 2;
        self.inner_script(&rest[2..=length], start + 2)
    }

    fn backquoted(&mut self, cursor: &mut Cursor) -> Vec<Node> {
        let (start, rest) = (cursor.at + 1, &self.rest(cursor)[1..]);
        let code = &rest[..self.closed(unescaped(rest, b'`'), rest.len())];
        cursor.at += code.len() + 2;
        if code.contains("\\`") {
            // Places in the unescaped text are not places in the line, so it cannot be rewritten.
            self.notes.has_errors = true;
            return self.inner_script(&code.replace("\\`", "`").replace("\\\\", "\\"), start);
        }
        self.inner_script(code, start)
    }
}

/// Tells `((1 + 2))` from `((a); (b))`.
fn is_arithmetic(text: &str) -> bool {
    closing(&text[1..], b'(', b')').is_none_or(|inner| text[inner + 2..].starts_with(')'))
}

fn name_length(text: &str, is_braced: bool) -> usize {
    match text.as_bytes().first() {
        Some(b'0'..=b'9') if !is_braced => 1,
        Some(b'@' | b'*' | b'#' | b'?' | b'$' | b'!' | b'-') => 1,
        _ => text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count(),
    }
}

/// The place of the bracket that closes the one that `text` starts with.
fn closing(text: &str, open: u8, close: u8) -> Option<usize> {
    let (mut depth, mut at) = (0_usize, 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        match byte {
            b'\\' => at += 1,
            b'\'' | b'"' => at += unescaped(&text[at + 1..], byte).map_or(0, |length| length + 1),
            _ if byte == open => depth += 1,
            _ if byte == close && depth == 1 => return Some(at),
            _ if byte == close => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    None
}
