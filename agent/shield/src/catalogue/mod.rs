//! What Shield knows about programs. `docs/catalogue.md` describes the format.

mod arguments;
mod case;
mod conditions;
mod flags;
mod patterns;
mod roles;
mod select;

use std::{collections::BTreeMap, sync::OnceLock};

pub use case::{Case, Dialect, Outcome};
pub use patterns::{COMPUTED, Pattern};
pub use roles::Role;
pub use select::{Reading, Use};

use crate::SetupError;

include!(concat!(env!("OUT_DIR"), "/index.rs"));

pub struct Catalogue {
    built_in: Vec<OnceLock<Option<Box<Case>>>>,
    globs: Vec<(Pattern, usize)>,
    added: Vec<Case>,
    added_names: BTreeMap<String, usize>,
    added_globs: Vec<(Pattern, usize)>,
    readers: OnceLock<Vec<String>>,
}

impl Catalogue {
    pub fn new(files: &[(String, String)]) -> Result<Self, SetupError> {
        let globs = GLOBS.iter().map(|&(name, index)| Ok((Pattern::new(name)?, index)));
        let mut catalogue = Self {
            built_in: ENTRIES.iter().map(|_| OnceLock::new()).collect(),
            globs: globs.collect::<Result<_, String>>().map_err(SetupError)?,
            added: Vec::new(),
            added_names: BTreeMap::new(),
            added_globs: Vec::new(),
            readers: OnceLock::new(),
        };
        for (file, text) in files {
            catalogue.add(text).map_err(|error| SetupError(format!("{file}: {error}")))?;
        }
        Ok(catalogue)
    }

    fn add(&mut self, text: &str) -> Result<(), String> {
        let entries: BTreeMap<String, Case> = toml::from_str(text).map_err(|e| e.to_string())?;
        for (program, entry) in entries {
            entry.check().map_err(|fault| format!("[{program}] {fault}"))?;
            for name in entry.names.split_whitespace().chain([program.as_str()]) {
                if name.contains(['*', '?']) {
                    self.added_globs.push((Pattern::new(name)?, self.added.len()));
                } else {
                    self.added_names.insert(name.to_owned(), self.added.len());
                }
            }
            self.added.push(entry);
        }
        Ok(())
    }

    pub fn entry(&self, program: &str) -> Option<&Case> {
        let entry = self.own_entry(program)?;
        let Some((other, word)) = entry.like.as_ref().and_then(|like| like.split_once(' ')) else {
            return Some(entry);
        };
        let is_word = |at, patterns: &patterns::Patterns| at == 0 && patterns.matches(word);
        let cases = &self.own_entry(other)?.cases;
        cases.iter().find(|case| case.sub.as_ref().is_some_and(|sub| sub.taken(is_word).is_some()))
    }

    fn own_entry(&self, program: &str) -> Option<&Case> {
        let by_glob = |globs: &[(Pattern, usize)]| {
            globs.iter().find(|(glob, _)| glob.matches(program)).map(|&(_, index)| index)
        };
        if let Some(&index) = self.added_names.get(program) {
            return Some(&self.added[index]);
        }
        let index = match NAMES.binary_search_by_key(&program, |&(name, _)| name) {
            Ok(at) => NAMES[at].1,
            Err(_) => match by_glob(&self.added_globs) {
                Some(index) => return Some(&self.added[index]),
                None => by_glob(&self.globs)?,
            },
        };
        self.built_in[index].get_or_init(|| toml::from_str(ENTRIES[index]).ok()).as_deref()
    }

    /// The entries are parsed and dropped one by one, which keeps the agent small.
    pub fn readers(&self) -> &[String] {
        self.readers.get_or_init(|| {
            let reads = |text: &&str| toml::from_str(text).is_ok_and(|case: Case| case.can_read());
            let reads: Vec<bool> = ENTRIES.iter().map(reads).collect();
            let built_in = NAMES.iter().map(|&(name, index)| (name, reads[index]));
            let added = self.added_names.iter();
            let added = added.map(|(name, &index)| (name.as_str(), self.added[index].can_read()));
            let all: BTreeMap<_, _> = built_in.chain(added).collect();
            all.into_iter().filter(|&(_, reads)| reads).map(|(name, _)| name.to_owned()).collect()
        })
    }
}
