//! Screens a shell line and says what it would do and what rights it needs.
//!
//! Shield is pure: text and policy in, verdict out. It never looks at the host.
#![forbid(unsafe_code)]

use std::{
    collections::BTreeMap,
    ops::Range,
    path::{Path, PathBuf},
};

use flowlink_proto::{Grant, Verdict, policy::Policy};

/// What a rewritten line calls to have the agent run a command for it: `SHIM ss -tlnp`.
pub const SHIM: &str = "/proc/self/fd/200";

/// The catalogue and the policy, ready to screen. It is `Send` and `Sync`.
pub struct Shield;

/// What a Shield is built from.
pub struct Setup<'a> {
    pub policy: &'a Policy,
    /// Where set, no other program runs unattended.
    pub allowed_commands: Option<&'a [String]>,
    /// The operator's catalogue files, each as its name and its text.
    pub catalogues: &'a [(String, String)],
    /// Without root there is no `logs` or `probe` grant, and those reads run with what is left.
    pub root: bool,
}

/// A rule or a catalogue file that cannot be used. The text names the rule, or the file and line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(String);

/// A line as it was submitted.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    pub cwd: &'a Path,
    pub env: &'a BTreeMap<String, String>,
    pub stdin: Option<&'a [u8]>,
}

pub struct Screening {
    /// A line that an ALLOW rule approves is `Allowed`, with `Grant::Admin` among its grants.
    pub verdict: Verdict,
    /// How to run it unattended. Only an `Allowed` line has one.
    pub plan: Option<Plan>,
    pub files: Files,
}

pub enum Plan {
    /// One literal command, which needs no shell.
    Direct(Command),
    /// A script for a sealed bash: the line, with [`SHIM`] before each command that may need more.
    Shell(String),
}

/// One argv with the rights that it has earned. Only Shield makes one.
#[non_exhaustive]
pub struct Command {
    /// Without `sudo`, and with any flags that the catalogue adds to keep it a read.
    pub argv: Vec<String>,
    /// `Admin` only under an ALLOW rule.
    pub grant: Grant,
    /// The account of a probe or an ALLOW rule, if not root.
    pub run_as: Option<String>,
    /// Variables that the catalogue sets for it. Above `logs`, it gets no others but the basics.
    pub env: Vec<(String, String)>,
    /// Above `logs`: the files and folders that steer it. The agent refuses if the sandbox user
    /// could have written one. It starts in `/` unless its own directory is among these.
    pub trusts: Vec<PathBuf>,
    /// Whether its output may hold a container's environment.
    pub shows_container_env: bool,
}

/// The files that a line names, as absolute paths. A path may hold glob characters that were unquoted.
#[derive(Default)]
pub struct Files {
    /// What it makes, alters or removes, whether or not that needs approval.
    pub changed: Vec<Change>,
    /// Set if it may change anything besides `changed`.
    pub changes_more: bool,
    /// The files whose content it reads.
    pub read: Vec<PathBuf>,
    /// The files that it runs as code.
    pub scripts: Vec<NamedScript>,
    /// Every other word that could be a path, for programs that Shield does not know.
    pub mentioned: Vec<PathBuf>,
}

pub struct Change {
    pub path: PathBuf,
    /// Whether `path` is a pattern for the agent to expand.
    pub is_glob: bool,
    /// Whether it reaches everything beneath a directory.
    pub recursive: bool,
    /// For `cp`, `mv`, `ln` and `install`: the sources, which land inside `path` if it is a directory.
    pub sources: Vec<PathBuf>,
}

pub struct NamedScript {
    pub path: PathBuf,
    /// The word's place in the line, if another word can be put there.
    pub word: Option<Range<usize>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

impl Shield {
    pub fn new(_setup: &Setup) -> Result<Self, SetupError> {
        todo!()
    }

    pub fn screen(&self, _line: Line) -> Screening {
        todo!()
    }

    /// Screens the expanded argv that the shim sent from `cwd` while `submitted` ran. Nothing in
    /// it is trusted. What needs no more than `sealed` gets `sealed`.
    pub fn screen_argv(
        &self,
        _argv: &[String],
        _cwd: &Path,
        _submitted: &str,
    ) -> Result<Command, Box<Verdict>> {
        todo!()
    }

    /// Screens a file tool's use of a resolved path. A write beneath `writable` is `Allowed`.
    pub fn screen_path(&self, _path: &Path, _access: Access) -> Verdict {
        todo!()
    }

    /// The programs that the catalogue knows as readers, sorted.
    pub fn readers(&self) -> Vec<String> {
        todo!()
    }
}
