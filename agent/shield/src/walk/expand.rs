//! Expands words as far as the text allows, and follows the code inside them.

use super::{Walk, braces};
use crate::{
    places::{TMPDIR, WILDCARDS},
    syntax::{Part, Word},
    value::{Content, Flow, Reach, UNKNOWN, Value},
};

/// Stand-ins for characters that brace expansion must not see. L1 keeps them out of a line.
const MASKS: [(char, char); 3] = [('{', '\u{1}'), (',', '\u{2}'), ('}', '\u{3}')];

/// The values of one word, as they grow.
#[derive(Default)]
struct Fields {
    done: Vec<Value>,
    open: Option<Value>,
    splits: bool,
    has_braces: bool,
}

impl Fields {
    fn push(&mut self, text: &str) -> &mut Value {
        let open = self.open.get_or_insert_with(|| Value::literal(""));
        open.text.push_str(text);
        open
    }

    fn push_masked(&mut self, text: &str) -> &mut Value {
        if !self.has_braces {
            return self.push(text);
        }
        let mask = |c| MASKS.iter().find(|(plain, _)| *plain == c).map_or(c, |&(_, mask)| mask);
        self.push(&text.chars().map(mask).collect::<String>())
    }

    fn push_values(&mut self, values: &[Value], is_quoted: bool) {
        for (index, value) in values.iter().enumerate() {
            let splits = self.splits && !is_quoted;
            for (nth, piece) in
                value.text.split(|c: char| splits && c.is_ascii_whitespace()).enumerate()
            {
                if index + nth > 0 && self.splits {
                    self.done.extend(self.open.take());
                } else if index > 0 {
                    self.push(" ");
                }
                if splits && piece.is_empty() {
                    continue;
                }
                let was_known =
                    self.open.as_ref().is_none_or(|open| open.is_unset || open.is_known());
                let open = self.push_masked(piece);
                let reach =
                    if splits && piece.contains(WILDCARDS) { Reach::Glob } else { Reach::One };
                open.reach = open.reach.max(value.reach).max(reach);
                open.origin = open.origin.max(value.origin);
                open.is_literal = false;
                if !value.is_known() {
                    open.is_unset = was_known && value.is_unset;
                }
            }
        }
    }
}

impl Walk<'_> {
    pub(super) fn expand_all(&mut self, words: &[Word]) -> Vec<Value> {
        let mut values = Vec::with_capacity(words.len());
        for word in words {
            self.expand(word, &mut values);
        }
        values
    }

    pub(super) fn expand(&mut self, word: &Word, values: &mut Vec<Value>) {
        let has_braces =
            word.parts.iter().any(|part| matches!(part, Part::Bare(text) if text.contains('{')));
        let mut fields = Fields { splits: true, has_braces, ..Fields::default() };
        self.parts(&word.parts, &mut fields);
        let first = values.len();
        for mut value in fields.done.into_iter().chain(fields.open) {
            value.is_literal &=
                word.parts.iter().all(|part| matches!(part, Part::Bare(_) | Part::Quoted(_)));
            if !has_braces {
                values.push(value);
                continue;
            }
            let is_cheap = value.text.len() < 1024 && self.afford(value.text.len());
            let texts =
                if is_cheap { braces::expand(&value.text) } else { vec![value.text.clone()] };
            self.afford(texts.iter().map(|text| text.len() + 8).sum());
            value.is_literal &= is_cheap && texts == [value.text.as_str()];
            let unmask =
                |c| MASKS.iter().find(|(_, mask)| *mask == c).map_or(c, |&(plain, _)| plain);
            values.extend(
                texts.iter().map(|text| value.part(&text.chars().map(unmask).collect::<String>())),
            );
        }
        if let Some(value) = values.get_mut(first) {
            value.span = Some(word.span.clone());
        }
    }

    /// Expands the value of an assignment or a here-document, which stays one word.
    pub(super) fn unsplit(&mut self, start: &str, parts: &[Part]) -> Value {
        let mut fields = Fields::default();
        bare(start, true, &mut fields);
        self.parts(parts, &mut fields);
        Value { is_literal: false, ..fields.open.unwrap_or_default() }
    }

    fn parts(&mut self, parts: &[Part], fields: &mut Fields) {
        for part in parts {
            match part {
                Part::Bare(text) => bare(text, fields.open.is_none(), fields),
                Part::Quoted(text) => drop(fields.push_masked(text)),
                Part::Variable { name, is_quoted, default } => {
                    let default = default.as_ref().map(|parts| self.unsplit("", parts));
                    let values = self.variable(name, default);
                    fields.push_values(&values, *is_quoted);
                }
                Part::Output { code, is_quoted } => {
                    let output = self.subshell(|walk| walk.nodes(code, &Flow::default()));
                    fields.push_values(&captured(&output), *is_quoted);
                }
                Part::Pipe(code) => {
                    let output = self.subshell(|walk| walk.nodes(code, &Flow::default()));
                    fields.push_values(
                        &[Value { origin: output.origin, ..Value::computed("/dev/fd/63") }],
                        true,
                    );
                    self.written.insert("/dev/fd/63".into(), output);
                }
                Part::Array(words) => {
                    let values = self.expand_all(words);
                    fields.push_values(&values, true);
                }
                Part::Opaque(parts) => {
                    let origin = self.unsplit("", parts).origin;
                    fields.push_values(&[Value { origin, ..Value::unknown() }], true);
                }
            }
        }
    }

    fn variable(&mut self, name: &str, default: Option<Value>) -> Vec<Value> {
        let variables = self.scope.variables.clone();
        let set = match (name, name.parse::<usize>()) {
            (_, Ok(0)) => variables.get(name).map(|all| &all[..]),
            (_, Ok(nth)) => variables.get("@").and_then(|all| all.get(nth - 1..nth)),
            ("*", _) => variables.get("@").map(|all| &all[..]),
            _ => variables.get(name).map(|all| &all[..]),
        };
        if let Some(values) = set
            .filter(|values| default.is_none() || values.iter().any(|value| !value.text.is_empty()))
        {
            let cost = values.iter().map(|value| value.text.len() + 8).sum();
            return if self.afford(cost) { values.to_vec() } else { vec![Value::unknown()] };
        }
        let is_the_shells = !name.starts_with(|c: char| c.is_alphabetic())
            || name.starts_with("BASH")
            || [
                "EUID", "HOSTNAME", "LANG", "LOGNAME", "OLDPWD", "PATH", "PPID", "RANDOM", "REPLY",
                "SHELL", "UID", "USER",
            ]
            .contains(&name);
        vec![match name {
            "HOME" => Value::computed("/root"),
            "PWD" => Value::computed(&*self.scope.cwd),
            "TMPDIR" => Value::computed(TMPDIR),
            "IFS" => Value::computed(" "),
            _ if is_the_shells || !self.knows_every_variable() => Value::unknown(),
            _ => default.unwrap_or_else(|| Value { is_unset: true, ..Value::unknown() }),
        }]
    }
}

fn bare(text: &str, starts_word: bool, fields: &mut Fields) {
    let home = text
        .strip_prefix('~')
        .filter(|_| starts_word)
        .map(|rest| rest.split_at(rest.find('/').unwrap_or(rest.len())));
    let splits = fields.splits;
    if text.is_empty() {
        return;
    }
    let open = match home {
        Some(("" | "root", rest)) => fields.push(&format!("/root{rest}")),
        Some(("+" | "-", rest)) => fields.push(&format!("{UNKNOWN}{rest}")),
        Some((user, rest)) => fields.push(&format!("/home/{user}{rest}")),
        None => fields.push(text),
    };
    if splits && text.contains(WILDCARDS) && text != "[" {
        open.reach = open.reach.max(Reach::Glob);
    }
    open.is_literal &= home.is_none() && open.reach == Reach::One && !text.contains("=~");
}

fn captured(output: &Flow) -> Vec<Value> {
    let value = match &output.content {
        Content::Paths(paths) => return paths.to_vec(),
        Content::Text(text) => Value::computed(text.trim_end_matches('\n')),
        _ => Value::unknown(),
    };
    vec![Value { origin: output.origin, ..value }]
}
