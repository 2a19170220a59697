//! Turns shell text into the few shapes that matter for screening.
//!
//! tree-sitter-bash finds the statements. Words are read from the text itself, because the grammar
//! splits some that bash joins, and misses backquotes in here-documents.

mod dollar;
mod grammar;
mod redirects;
mod statements;
mod words;

use std::{collections::BTreeSet, ops::Range, rc::Rc};

use flowlink_proto::limits::NESTING;
pub use words::ansi_c;

#[derive(Debug, PartialEq)]
pub enum Node {
    Command {
        words: Vec<Word>,
        redirects: Vec<Redirect>,
    },
    Pipeline(Vec<Node>),
    Sequence(Vec<Node>),
    /// Statements that may run any number of times, or not at all.
    Branch(Vec<Node>),
    Subshell(Vec<Node>),
    Background(Box<Node>),
    Redirected {
        body: Box<Node>,
        redirects: Vec<Redirect>,
    },
    For {
        variable: String,
        words: Vec<Word>,
        body: Vec<Node>,
    },
    Function {
        name: String,
        body: Rc<Node>,
    },
    /// Words that are expanded but not run, as in a test.
    Words(Vec<Word>),
}

#[derive(Debug, Default, PartialEq)]
pub struct Word {
    pub parts: Vec<Part>,
    pub span: Range<usize>,
}

#[derive(Debug, PartialEq)]
pub enum Part {
    Bare(String),
    Quoted(String),
    Variable {
        name: String,
        is_quoted: bool,
        default: Option<Vec<Part>>,
    },
    Output {
        code: Vec<Node>,
        is_quoted: bool,
    },
    /// `<(…)` or `>(…)`.
    Pipe(Vec<Node>),
    Array(Vec<Word>),
    /// An expansion that Shield does not compute, with whatever is expanded inside it.
    Opaque(Vec<Part>),
}

#[derive(Debug, PartialEq)]
pub struct Redirect {
    pub kind: Redirection,
    pub target: Word,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Redirection {
    Read,
    Write,
    Append,
    /// `>&`, whose target is a descriptor or else a file.
    Duplicate,
    /// A here-document or here-string.
    Text,
}

/// What parsing noticed besides the statements.
#[derive(Default)]
pub struct Notes {
    pub functions: BTreeSet<String>,
    pub has_errors: bool,
    /// Whether part of the text was left unread, being too deep or too tangled.
    pub is_too_deep: bool,
    /// Whether an endless loop does nothing but start jobs.
    pub forks_forever: bool,
}

pub fn parse(text: &str, depth: usize) -> (Vec<Node>, Notes) {
    let mut notes = Notes::default();
    let tree = Reader { text, base: 0, depth, notes: &mut notes }.script();
    (tree, notes)
}

struct Reader<'a> {
    text: &'a str,
    /// Where `text` starts in the whole script.
    base: usize,
    depth: usize,
    notes: &'a mut Notes,
}

impl Reader<'_> {
    fn script(&mut self) -> Vec<Node> {
        self.plain_pipeline().map_or_else(|| self.by_grammar(), |node| vec![node])
    }

    fn by_grammar(&mut self) -> Vec<Node> {
        let Some(tree) = grammar::tree(self.text) else {
            self.notes.is_too_deep = true;
            return Vec::new();
        };
        self.notes.has_errors |= tree.root_node().has_error();
        self.statements(tree.root_node())
    }

    fn inner_script(&mut self, text: &str, start: usize) -> Vec<Node> {
        self.deeper(|outer| {
            Reader { text, base: outer.base + start, depth: outer.depth, notes: outer.notes }
                .script()
        })
    }

    fn deeper<T: Default>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= NESTING || self.notes.is_too_deep {
            self.notes.is_too_deep = true;
            return T::default();
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn span(&self, range: Range<usize>) -> Range<usize> {
        self.base + range.start..self.base + range.end
    }
}
