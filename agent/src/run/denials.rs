//! Says when the sandbox may be why a command failed, so that a denial is not taken for a fact.

use std::{io, path::PathBuf};

use flowlink_proto::{Excerpt, Outcome};
use flowlink_sandbox::{Rights, Sandbox, open_confined};

const ELEVATE: &str = "`elevate: true` asks a person to run it with full rights.";

/// In lower case.
#[rustfmt::skip]
const SIGNS: &[&str] = &[
    "permission denied", "operation not permitted", "access denied", "not run unattended",
    "must be root", "must be run as root", "need to be root", "requires root", "are you root", "superuser",
    "insufficient permissions", "authentication required", "no new privileges", "read-only file system",
    "could not resolve", "temporary failure in name resolution", "couldn't connect", "failed to connect",
    "cannot connect", "network is unreachable", "function not implemented", "operation not supported",
    "cannot allocate memory", "memory exhausted", "memoryerror", "out of memory", "file too large",
    "file size limit exceeded", "resource temporarily unavailable", "sigxfsz",
];

fn shows_denial(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes).to_ascii_lowercase();
    SIGNS.iter().any(|sign| text.contains(sign))
}

/// A note for `outcome`, if its output shows a denial.
pub fn in_output(line: &str, outcome: &Outcome) -> Option<String> {
    let shows = |excerpt: &Excerpt| {
        excerpt.total() > 0 && (shows_denial(&excerpt.head) || shows_denial(&excerpt.tail))
    };
    // On stdout these words are usually a log's, unless the line sent its errors there.
    let has_merged_streams = line.contains("2>&1") || line.contains("|&");
    let is_denied = shows(&outcome.stderr)
        || (has_merged_streams && shows(&outcome.stdout))
        || outcome.notes.iter().any(|note| shows_denial(note.as_bytes()));
    is_denied.then(|| format!("This ran in FlowLink's sandbox, which may be the cause of the error, and not the host. {ELEVATE}"))
}

/// A note on the first of `files` that none of `rights` can read. It blocks.
pub fn of_files(sandbox: &Sandbox, rights: &[Rights], mut files: Vec<PathBuf>) -> Option<String> {
    files.retain(|path| path.is_file());
    for rights in rights {
        if !files.is_empty() {
            let is_denied = |path: &PathBuf| {
                open_confined(path)
                    .is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
            };
            files = sandbox
                .with_file_rights(rights, || Ok(files.into_iter().filter(is_denied).collect()))
                .ok()?;
        }
    }
    files.first().map(|path| format!("{} exists, but FlowLink's sandbox cannot read it, so this result leaves it out. {ELEVATE}", path.display()))
}

/// A note on the first of `paths` that exists where a sealed `test` cannot see it. It blocks.
pub fn of_tests(sandbox: &Sandbox, sealed: &Rights, mut paths: Vec<PathBuf>) -> Option<String> {
    paths.retain(|path| path.exists());
    paths.first()?;
    let unseen =
        sandbox.with_file_rights(sealed, || Ok(paths.into_iter().find(|path| !path.exists())));
    Some(format!(
        "{} exists, but it is in a directory that FlowLink's sandbox cannot enter, so the line's test of it was wrong. `ls -ld` and `stat` can see it.",
        unseen.ok()??.display()
    ))
}
