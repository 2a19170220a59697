//! A container's environment, where any variable may hold a secret whatever its name.

use super::{
    blocks::Block,
    names::{self, is_in_name},
    spot::{Found, Kind, Spot, is_any, split_last_run, split_run, strip_last_word, strip_word},
    values,
};

const HARMLESS: &[&str] = &[
    "PATH",
    "HOME",
    "HOSTNAME",
    "USER",
    "LOGNAME",
    "SHELL",
    "SHLVL",
    "TERM",
    "TZ",
    "PWD",
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_CTYPE",
    "PORT",
    "ENV",
    "ENVIRONMENT",
    "DEBIAN_FRONTEND",
    "container",
    "VERSION",
    "GOMAXPROCS",
    "GOMEMLIMIT",
];
const HARMLESS_ENDS: &[&str] =
    &["_VERSION", "_RELEASE", "_MAJOR", "_SHA256", "_PORT", "_HOME", "_ENV", "LOG_LEVEL"];

#[derive(Default)]
pub struct Containers {
    /// Inside `"Env": [ … ]`, where even a name in lower case is a variable's.
    in_list: bool,
    /// Inside `[A=1 B=2]`, which is how a Go template prints that list.
    in_slice: bool,
}

impl Containers {
    /// The spot is at `"Env"`.
    pub fn open_list(&mut self, spot: &Spot) -> Option<Found> {
        let list = strip_word(spot.after, "\"env\":")?.trim_ascii_start().strip_prefix(b"[")?;
        self.in_list = matches!(list, [] | [b'"', ..]);
        None
    }

    /// The spot is at the `=` of what may be `NAME=value`.
    pub fn variable(&mut self, spot: &Spot) -> Option<Found> {
        let (lead, name) = split_last_run(spot.before(), is_in_name);
        let text = spot.after.get(1..)?;
        let value = match lead.trim_ascii_start() {
            [.., b'\\', b'"'] if is_conventional(name) => {
                values::until_quote(text, b"\\\"").content
            }
            [.., b'"'] if self.in_list || is_conventional(name) => {
                let entry = values::until_quote(text, b"\"");
                self.in_list &= entry.rest.is_none_or(|rest| rest.starts_with(b","));
                entry.content
            }
            [] if lead.is_empty() && !text.contains(&b' ') => unquoted(text),
            b"" | b"- " | b"export " | b"declare -x " | b"ENV " if is_conventional(name) => {
                unquoted(text)
            }
            lead if (lead == b"[" || self.in_slice && lead.ends_with(b" "))
                && is_conventional(name) =>
            {
                let next = next_variable(text);
                self.in_slice = next.is_some();
                next.map_or(text.strip_suffix(b"]").unwrap_or(text), |end| &text[..end])
            }
            _ => return None,
        };
        hide(spot, name, value)
    }
}

/// The line that opens an environment in `kubectl describe` or a Compose file.
pub fn heading(spot: &Spot) -> Option<Block> {
    let indent = spot.after.len() - spot.after.trim_ascii_start().len();
    is_any(spot.after.trim_ascii(), &["environment:"])
        .then_some(Block::Environment { indent, entry_indent: None })
}

/// A line under such a heading.
pub fn entry(spot: &Spot, line: &[u8]) -> Option<Found> {
    let (name, rest) = split_run(line.strip_prefix(b"- ").unwrap_or(line), is_in_name);
    let [b':' | b'=', value @ ..] = rest else { return None };
    let value = value.trim_ascii_start();
    // `POD_IP:   (v1:status.podIP)` says where the value comes from.
    let is_reference = value.starts_with(b"(v1:") || matches!(value, b"|" | b"|-");
    hide(spot, name, unquoted(value)).filter(|_| !is_reference)
}

pub fn is_hidden(name: &[u8]) -> bool {
    let is_harmless = is_any(name, HARMLESS)
        || HARMLESS_ENDS.iter().any(|end| strip_last_word(name, end).is_some());
    !name.is_empty() && !is_harmless
}

/// Whether a value is harmless under any name.
pub fn is_plain(value: &[u8]) -> bool {
    values::is_harmless(value) || (value.len() <= 3 && values::is_number(value))
}

fn hide(spot: &Spot, name: &[u8], value: &[u8]) -> Option<Found> {
    let kind = names::kind_of(name).unwrap_or(Kind::Environment);
    spot.secret(value, kind).filter(|_| is_hidden(name) && !is_plain(value))
}

fn is_conventional(name: &[u8]) -> bool {
    name.first().is_some_and(|first| !first.is_ascii_digit())
        && name.iter().all(|&b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_')
}

fn unquoted(text: &[u8]) -> &[u8] {
    values::quoted(text).filter(|text| text.rest == Some(b"")).map_or(text, |text| text.content)
}

fn next_variable(text: &[u8]) -> Option<usize> {
    let starts_variable = |at: &usize| {
        let (name, rest) = split_run(&text[at + 1..], is_in_name);
        is_conventional(name) && rest.starts_with(b"=")
    };
    memchr::memchr_iter(b' ', text).find(starts_variable)
}
