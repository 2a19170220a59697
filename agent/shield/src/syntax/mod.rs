//! Turns shell text into the few shapes that matter for screening.
//!
//! tree-sitter-bash finds the statements. Words are read from the text itself, because the grammar
//! splits some that bash joins, and misses backquotes in here-documents.

mod dollar;
mod redirects;
mod statements;
mod words;

use std::{
    cell::RefCell,
    collections::BTreeSet,
    ops::{ControlFlow, Range},
    rc::Rc,
};

use flowlink_proto::limits::NESTING;
use tree_sitter::{ParseOptions, ParseState, Parser, Tree};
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
        let Some(tree) = grammar_tree(self.text) else {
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

fn grammar_tree(text: &str) -> Option<Tree> {
    /// The grammar reads its input in pieces of this size, which lets us count how much it rereads.
    const PIECE: usize = 256;
    thread_local! {
        static PARSER: RefCell<Option<Parser>> = RefCell::new({
            let mut parser = Parser::new();
            parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().map(|()| parser)
        });
    }
    // Error recovery can take quadratic time, so the work is capped in proportion to the text.
    let work = std::cell::Cell::new(0);
    let is_spent = |cost: usize| {
        work.set(work.get() + cost);
        work.get() > 20_000 + text.len() * 8
    };
    let mut progress = |_: &ParseState| {
        if is_spent(100) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut piece = |at: usize, _| {
        let end = if is_spent(16) { at } else { text.ceil_char_boundary(at + PIECE) };
        text.as_bytes().get(at..end).unwrap_or_default()
    };
    PARSER.with_borrow_mut(|parser| {
        let parser = parser.as_mut()?;
        parser.reset();
        let options = ParseOptions::new().progress_callback(&mut progress);
        parser.parse_with_options(&mut piece, None, Some(options)).filter(|_| !is_spent(0))
    })
}
