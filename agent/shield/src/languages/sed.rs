//! Finds the commands of a sed script that read, write or run something.

use flowlink_proto::Level;

use super::{Effect, until};
use crate::catalogue::Role;

pub fn effects(script: &str) -> Vec<Effect> {
    let mut effects = Vec::new();
    let mut rest = script;
    while let Some((command, after)) = first(rest) {
        rest = after;
        match command {
            '/' => rest = until(rest, '/').1,
            '\\' | 's' | 'y' => {
                let Some((delimiter, after)) = first(rest) else { break };
                rest = until(after, delimiter).1;
                if command != '\\' {
                    // The flags that matter, `w` and `e`, read like the commands of those names.
                    rest = until(rest, delimiter)
                        .1
                        .trim_start_matches(|c: char| "gpiImM".contains(c) || c.is_ascii_digit());
                }
            }
            ':' | 'b' | 't' | 'T' => rest = rest.trim_start_matches(|c| c != ';' && c != '\n'),
            '#' | 'a' | 'c' | 'i' | 'e' | 'r' | 'R' | 'w' | 'W' => {
                let (argument, after) = until(rest, '\n');
                rest = after;
                effects.extend(match (command, argument.trim()) {
                    ('e', "") => Some(Effect::asks(Level::L3, "runs its input as commands")),
                    ('e', code) if code.starts_with(['g', ';', '}']) && code.len() < 3 => {
                        Some(Effect::asks(Level::L3, "runs its input as commands"))
                    }
                    ('e', code) => Some(Effect::Runs(code.into())),
                    ('r' | 'R', path) => Some(Effect::Reads(path.into())),
                    ('w' | 'W', path) => Some(Effect::changes(Role::Write, path)),
                    _ => None,
                });
            }
            _ => {}
        }
    }
    effects
}

fn first(text: &str) -> Option<(char, &str)> {
    let mut chars = text.chars();
    Some((chars.next()?, chars.as_str()))
}
