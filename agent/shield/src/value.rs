//! What Shield can tell of a word after expansion, and of the data in a pipe.

use std::{ops::Range, rc::Rc};

use serde::Deserialize;

/// Stands for a piece of text that is not known until the line runs. No real word can hold it.
pub const UNKNOWN: char = '\0';

/// Where data came from, ordered from least to most suspect as code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    #[default]
    Plain,
    Decoded,
    Download,
}

/// How much a word stands for as a path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    #[default]
    One,
    Glob,
    /// Everything beneath a folder, as `find` lists it when it has no test.
    Tree,
}

#[derive(Clone, Debug, Default)]
pub struct Value {
    pub text: String,
    pub reach: Reach,
    /// Whether no expansion went into it.
    pub is_literal: bool,
    /// Whether its unknown pieces are all variables that nothing has set.
    pub is_unset: bool,
    pub origin: Origin,
    /// The word that it came from, if it is that word's first value.
    pub span: Option<Range<usize>>,
}

impl Value {
    pub fn literal(text: &str) -> Self {
        Self { is_literal: true, ..Self::computed(text) }
    }

    pub fn computed(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn unknown() -> Self {
        Self::computed(UNKNOWN)
    }

    pub fn is_known(&self) -> bool {
        !self.text.contains(UNKNOWN)
    }

    /// A piece of this word, such as the value in `--flag=value`.
    pub fn part(&self, text: &str) -> Self {
        Self { text: text.to_owned(), span: None, ..*self }
    }

    pub fn joined(words: &[Self]) -> Self {
        Self {
            text: words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" "),
            is_literal: words.iter().all(|word| word.is_literal),
            origin: words.iter().map(|word| word.origin).max().unwrap_or_default(),
            ..Self::default()
        }
    }
}

/// A command's input or output.
#[derive(Clone, Default)]
pub struct Flow {
    pub content: Content,
    pub origin: Origin,
}

#[derive(Clone, Default)]
pub enum Content {
    #[default]
    Empty,
    Unknown,
    Text(Rc<str>),
    /// Names of files, one to a line.
    Paths(Rc<[Value]>),
    /// The content of this file.
    File(Rc<Value>),
}

impl Flow {
    pub fn unknown(origin: Origin) -> Self {
        Self { content: Content::Unknown, origin }
    }

    pub fn text(text: &str, origin: Origin) -> Self {
        Self { content: Content::Text(text.into()), origin }
    }
}

/// The text as one shell word.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
