//! Finds the places where an awk program runs a command or opens a file.

use flowlink_proto::Level;

use super::{Effect, until};
use crate::{catalogue::Role, syntax::ansi_c, value::UNKNOWN};

#[derive(PartialEq)]
enum Token<'a> {
    Word(&'a str),
    Text(&'a str),
    Mark(char),
}

pub fn effects(program: &str) -> Vec<Effect> {
    use Token::{Mark, Text, Word};
    if !program.contains(['>', '|', '<']) && !program.contains("system") {
        return Vec::new();
    }
    let tokens = tokens(program);
    let mut effects = Vec::new();
    // The depth of brackets within a print statement, where `>` at the top is a redirection.
    let mut printing = None;
    for at in 0..tokens.len() {
        match (&tokens[at..], printing) {
            ([Word("print" | "printf"), ..], _) => printing = Some(0),
            ([Word("system"), Mark('('), rest @ ..], _) => effects.push(runs(rest)),
            ([Text(code), Mark('|'), Word("getline"), ..], _) => {
                effects.push(Effect::Runs(ansi_c(code)));
            }
            (
                [Word("getline"), Mark('<'), Text(path), ..]
                | [Word("getline"), Word(_), Mark('<'), Text(path), ..],
                _,
            ) => {
                effects.push(Effect::Reads(ansi_c(path)));
            }
            ([Mark(';' | '\n' | '}'), ..], _) => printing = None,
            ([Mark('('), ..], Some(depth)) => printing = Some(depth + 1),
            ([Mark(')'), ..], Some(depth)) => printing = Some(depth - 1),
            ([Mark(mark @ ('>' | '|')), rest @ ..], Some(0)) => {
                printing = None;
                effects.push(match (mark, rest) {
                    ('|', [Text("sh" | "bash" | "/bin/sh" | "/bin/bash"), ..]) => runs(&[]),
                    ('|', _) => runs(rest),
                    (_, [Mark('>'), rest @ ..]) => Effect::changes(Role::Edit, concatenated(rest)),
                    _ => Effect::changes(Role::Write, concatenated(rest)),
                });
            }
            _ => {}
        }
    }
    effects
}

fn runs(expression: &[Token]) -> Effect {
    match concatenated(expression) {
        code if code.starts_with(UNKNOWN) => {
            Effect::asks(Level::L3, "runs commands that are built from its input")
        }
        code => Effect::Runs(code),
    }
}

/// The string that an expression builds, with what is not literal left unknown.
fn concatenated(expression: &[Token]) -> String {
    let mut text = String::new();
    for token in expression.iter().take(32) {
        match token {
            Token::Mark(';' | '\n' | '}' | ')') => break,
            Token::Mark('(') => {}
            Token::Text(piece) => text.push_str(&ansi_c(piece)),
            _ if text.ends_with(UNKNOWN) => {}
            _ => text.push(UNKNOWN),
        }
    }
    if text.is_empty() { UNKNOWN.into() } else { text }
}

fn tokens(mut rest: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    while let Some(c) = rest.chars().next() {
        let after = &rest[c.len_utf8()..];
        let follows_value =
            matches!(tokens.last(), Some(Token::Word(_) | Token::Text(_) | Token::Mark(')' | ']')));
        let length = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let (token, after) = match c {
            ' ' | '\t' => (None, after),
            '#' => (Some(Token::Mark('\n')), until(after, '\n').1),
            '"' => (Some(Token::Text(until(after, '"').0)), until(after, '"').1),
            '/' if !follows_value => (Some(Token::Word("")), until(after, '/').1),
            '|' if after.starts_with('|') => (Some(Token::Mark('&')), &after[1..]),
            _ if length > 0 => (Some(Token::Word(&rest[..length])), &rest[length..]),
            _ => (Some(Token::Mark(c)), after),
        };
        tokens.extend(token);
        rest = after;
    }
    tokens
}
