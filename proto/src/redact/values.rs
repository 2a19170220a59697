//! Finds where a value ends, and tells a secret from what only stands in its place.

use super::{
    names::is_in_name,
    spot::{contains, is_any, position, run, split_last_run, split_run},
};

/// Words that say something about a secret, or name its type.
const STATES: &[&str] = &[
    "true",
    "false",
    "yes",
    "no",
    "on",
    "off",
    "null",
    "nil",
    "none",
    "undefined",
    "enabled",
    "disabled",
    "required",
    "optional",
    "unset",
    "empty",
    "set",
    "ok",
    "auto",
    "always",
    "never",
    "prompt",
    "ask",
    "redacted",
    "hidden",
    "masked",
    "filtered",
    "not_logging_parameter",
    "string",
    "str",
    "&str",
    "bool",
    "boolean",
    "bytes",
    "text",
    "~",
    "-",
    "0",
    "1",
    "-1",
    "[]",
    "{}",
    "(null)",
    "(none)",
    "(hidden)",
    "[filtered]",
    "[hidden]",
    "[masked]",
    "read",
    "write",
];

const TEMPLATES: &[&str] = &["${", "$(", "{{", "{%", "%(", "%{", "#{", "<%", "<?", "`"];

pub fn is_in_word(byte: u8) -> bool {
    byte > b' ' && !matches!(byte, b'"' | b'\'' | b'`' | b'\\' | b'<' | b'>' | 0x7f)
}

/// A string in quotes.
pub struct Quoted<'a> {
    pub content: &'a [u8],
    /// What follows the closing quote, if there is one.
    pub rest: Option<&'a [u8]>,
}

/// Splits off an opening quote. JSON within a JSON string has `\"`.
pub fn split_quote(text: &[u8]) -> Option<(&[u8], &[u8])> {
    match text {
        [b'"' | b'\'', ..] => Some(text.split_at(1)),
        [b'\\', b'"', ..] => Some(text.split_at(2)),
        _ => None,
    }
}

pub fn quoted(text: &[u8]) -> Option<Quoted<'_>> {
    split_quote(text).map(|(quote, inside)| until_quote(inside, quote))
}

pub fn until_quote<'a>(inside: &'a [u8], quote: &[u8]) -> Quoted<'a> {
    let mut at = 0;
    while at < inside.len() {
        match inside[at..].strip_prefix(quote) {
            // SQL and YAML double a quote to escape it.
            Some([b'\'', ..]) if quote == b"'" && at > 0 => at += 2,
            Some(rest) => return Quoted { content: &inside[..at], rest: Some(rest) },
            None if quote.len() == 2 && inside[at..].starts_with(br#"\\\""#) => at += 4,
            None => at += if inside[at] == b'\\' { 2 } else { 1 },
        }
    }
    Quoted { content: inside, rest: None }
}

/// An unquoted value among others, as in a query, a connection string or a log line.
pub fn word(text: &[u8], is_alone: bool) -> &[u8] {
    let is_inside = |b| if is_alone { b > b' ' } else { is_in_word(b) };
    let starts_pair = |rest: &[u8]| {
        let (name, rest) = split_run(rest, |byte| is_in_name(byte) || byte == b' ');
        !name.is_empty() && rest.starts_with(b"=")
    };
    let ends_at = |at: usize| match text[at] {
        b';' | b'&' | b',' => {
            let rest = &text[at + 1..];
            let is_last = rest.first().is_none_or(|&next| !is_inside(next));
            is_last || starts_pair(rest)
        }
        byte => !is_inside(byte),
    };
    let word = &text[..(0..text.len()).find(|&at| ends_at(at)).unwrap_or(text.len())];
    if is_alone || word.iter().any(|byte| b"([{".contains(byte)) {
        return word;
    }
    let word = word.strip_suffix(b"):").unwrap_or(word);
    split_last_run(word, |byte| b")]}".contains(&byte)).0
}

/// The rest of the line, less a comment.
pub fn to_line_end(text: &[u8]) -> &[u8] {
    let text = &text[..run(text, |byte| byte >= b' ' || byte == b'\t')];
    let comment = [" #", "\t#", " ;"].into_iter().filter_map(|start| position(text, start)).min();
    text[..comment.unwrap_or(text.len())].trim_ascii_end()
}

/// Whether it could not be a word, a number or a name made of words.
pub fn looks_random(value: &[u8]) -> bool {
    let has = |test: fn(&u8) -> bool| value.iter().any(test);
    let capitals = value.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    let is_mixed = has(u8::is_ascii_lowercase) && capitals * 4 > value.len();
    value.len() >= 6
        && has(u8::is_ascii_alphabetic)
        && (has(u8::is_ascii_digit) || is_mixed || has(|byte| b"@#%^+".contains(byte)))
}

/// Whether it is a state, a path or a placeholder.
pub fn is_harmless(value: &[u8]) -> bool {
    let is_size = value.strip_suffix(b" bytes").is_some_and(is_number);
    is_any(value, STATES) || is_size || is_path(value) || is_placeholder(value)
}

pub fn is_number(value: &[u8]) -> bool {
    value.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.')
}

/// A reference to a variable, a gap in a template, or a mask.
pub fn is_placeholder(value: &[u8]) -> bool {
    let is_variable = |name: &[u8]| {
        let is_one_case =
            !name.iter().any(u8::is_ascii_lowercase) || !name.iter().any(u8::is_ascii_digit);
        name.iter().all(|&byte| is_in_name(byte)) && is_one_case
    };
    match value {
        _ if TEMPLATES.iter().any(|start| value.starts_with(start.as_bytes())) => true,
        [] | [b'%', b's' | b'v' | b'q'] | [b'?'] => true,
        [b'<', ..] => value.contains(&b'>'),
        [b'$', name @ ..] | [b'%', name @ .., b'%'] | [b'{', name @ .., b'}'] => is_variable(name),
        _ => {
            value.iter().all(|byte| b"*xX.".contains(byte)) && (value.len() > 2 || value[0] == b'*')
        }
    }
}

fn is_path(value: &[u8]) -> bool {
    let starts = ["/", "./", "../", "~/", "file:"].iter().any(|s| value.starts_with(s.as_bytes()));
    // One base64 secret in 64 starts with a slash.
    let capitals = value.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    let is_base64 = value.len() >= 16
        && capitals * 6 > value.len()
        && value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte));
    starts && !is_base64
}

/// Whether an unquoted value is an expression in a program, or a YAML tag or alias.
pub fn is_code(value: &[u8]) -> bool {
    let is_in_path = |byte: u8| byte.is_ascii_alphabetic() || b"_.:$>- ".contains(&byte);
    let (callee, arguments) = split_run(value, |byte| is_in_name(byte) || b" +".contains(&byte));
    let is_call =
        matches!(arguments, [b'(' | b'[', .., b')' | b']'] | [b'(' | b'[', .., b')' | b']', b';']);
    if is_call && (!callee.is_empty() || arguments.contains(&b' ')) {
        return true;
    }
    let (name, rest) = split_run(value, is_in_path);
    match rest {
        [b'(' | b'[' | b'<', inside @ ..] => {
            !name.is_empty() && !looks_random(value)
                || matches!(inside, [] | [b'"' | b'\'' | b')', ..])
        }
        [] | [b',' | b';'] => {
            let roots =
                ["self.", "this.", "var.", "process.env.", "config.", "settings.", "args.", "$"];
            roots.iter().any(|root| name.starts_with(root.as_bytes()))
                || !rest.is_empty()
                || super::names::kind_of(name).is_some()
                    && (contains(name, ".") || contains(name, "_"))
        }
        _ => ["!vault", "!secret ", "!Ref ", "!Sub "]
            .iter()
            .any(|tag| value.starts_with(tag.as_bytes())),
    }
}
