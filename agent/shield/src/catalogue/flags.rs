//! The flags that an entry declares.

use serde::Deserialize;

use super::{patterns::Patterns, roles::Role};

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Style {
    #[default]
    Gnu,
    Go,
    Words,
    Tar,
    None,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    Attached,
    One,
    Two,
}

pub struct Flag {
    pub names: Vec<Box<str>>,
    pub takes: Takes,
    pub role: Role,
    pub allowed: bool,
    pub values: Option<Patterns>,
}

impl Flag {
    fn new(text: &str) -> Result<Self, String> {
        let (names, value) = text.split_at(text.find('=').unwrap_or(text.len()));
        let forms = [("==", Takes::Two), ("=?", Takes::Attached), ("=", Takes::One)];
        let (takes, value) = forms
            .into_iter()
            .find_map(|(mark, takes)| Some((takes, value.strip_prefix(mark)?)))
            .unwrap_or((Takes::Nothing, ""));
        let values = value.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        let role = match values {
            None if !value.is_empty() => {
                Role::named(value).map_err(|e| format!("`{text}`: {e}"))?
            }
            _ => Role::Text,
        };
        Ok(Self {
            names: names.trim_start_matches('!').split('|').map(Into::into).collect(),
            takes,
            role,
            allowed: !names.starts_with('!'),
            values: values.map(|values| Patterns::new(values, ',')).transpose()?,
        })
    }

    pub fn is(&self, name: &str) -> bool {
        self.names.iter().any(|known| **known == *name)
    }
}

#[derive(Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Flags(pub Vec<Flag>);

impl TryFrom<String> for Flags {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.split_whitespace().map(Flag::new).collect::<Result<_, _>>().map(Self)
    }
}
