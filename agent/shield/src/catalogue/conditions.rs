//! The tests that choose between the cases of an entry.

use std::ops::RangeInclusive;

use serde::Deserialize;

use super::{
    arguments::Given,
    patterns::{Pattern, Patterns},
};

/// Alternative runs of words: `ps, container ls|list`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Subcommands(Vec<Vec<Patterns>>);

impl Subcommands {
    /// How many operands the first matching alternative takes.
    pub fn taken(&self, matches: impl Fn(usize, &Patterns) -> bool) -> Option<usize> {
        let holds = |run: &&Vec<Patterns>| run.iter().enumerate().all(|(at, one)| matches(at, one));
        self.0.iter().find(holds).map(Vec::len)
    }
}

impl TryFrom<String> for Subcommands {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let runs = text.split(',').filter(|run| !run.trim().is_empty());
        runs.map(|run| run.split_whitespace().map(|word| Patterns::new(word, '|')).collect())
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

/// Groups of flags: `-r|-R -o=json`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct FlagTest(Vec<Vec<Wanted>>);

struct Wanted {
    name: String,
    value: Option<Pattern>,
}

impl Wanted {
    fn is_among(&self, given: &[Given]) -> bool {
        let has_value = |flag: &Given| match (&self.value, &flag.value) {
            (None, _) => true,
            (Some(wanted), value) => wanted.matches(value.as_ref().map_or("", |value| &value.text)),
        };
        self.name == "always" || given.iter().any(|flag| flag.is(&self.name) && has_value(flag))
    }
}

impl FlagTest {
    pub fn all_among(&self, given: &[Given]) -> bool {
        self.0.iter().all(|group| group.iter().any(|wanted| wanted.is_among(given)))
    }

    pub fn any_among(&self, given: &[Given]) -> bool {
        self.0.iter().flatten().any(|wanted| wanted.is_among(given))
    }
}

impl TryFrom<String> for FlagTest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let wanted = |text: &str| match text.split_once('=') {
            Some((name, value)) => {
                Ok(Wanted { name: name.into(), value: Some(Pattern::new(value)?) })
            }
            None => Ok(Wanted { name: text.into(), value: None }),
        };
        text.split_whitespace()
            .map(|group| group.split('|').map(wanted).collect())
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Count(pub RangeInclusive<usize>);

impl TryFrom<String> for Count {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let bound = |bound: &str, open| match bound {
            "" => Ok(open),
            _ => {
                bound.parse().map_err(|_| format!("`{text}` is not a count such as 1, 2.. or ..3"))
            }
        };
        let (least, most) = text.split_once("..").unwrap_or((&text, &text));
        Ok(Self(bound(least, 0)?..=bound(most, usize::MAX)?))
    }
}
