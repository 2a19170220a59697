//! Notes where a sealed shell could miss a file without any error, for the agent to make good.

use super::Walk;
use crate::{
    places::WILDCARDS,
    syntax::{Part, Word},
    value::Value,
};

const FILE_TESTS: &[&str] =
    &["-b", "-c", "-d", "-e", "-f", "-h", "-L", "-p", "-r", "-s", "-S", "-x"];

impl Walk<'_> {
    pub(super) fn note_globs(&mut self, words: &[Word]) {
        let is_glob = |word: &&Word| {
            matches!(&word.parts[..], [Part::Bare(text)]
                if text.starts_with('/') && text.contains(WILDCARDS) && !text.contains(['{', '(']))
        };
        if self.script.is_line && !self.script.notes.has_errors {
            self.report
                .files
                .globs
                .extend(words.iter().filter(is_glob).map(|word| (word.span.start, word.span.end)));
        }
    }

    pub(super) fn note_tests(&mut self, words: &[Value]) {
        for pair in words.windows(2) {
            if FILE_TESTS.contains(&pair[0].text.as_str()) && pair[1].is_known() {
                let path = self.path(&pair[1]);
                self.report.files.tested.push(path.into());
            }
        }
    }
}
