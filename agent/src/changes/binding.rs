//! Binds an approval to the files as they were shown.

use std::{io, path::Path};

use flowlink_proto::{Binding, Refusal, RefusalKind, sha256_hex};

use super::undo::{Node, walk};
use crate::files::resolve;

const PLACE: &str = "place:";
const CONTENT: &str = "content:";

/// Where the path leads, whatever is there.
pub fn of_place(path: &Path) -> Binding {
    bind(path, PLACE, "")
}

/// The content of a file or of a whole directory, or that there is none.
pub fn of_content(path: &Path) -> Binding {
    let describe = || -> io::Result<String> {
        let root = resolve(path)?;
        let lines = walk(&root)?.into_iter().map(|entry| {
            let content = match Node::at(&entry)? {
                Some(Node::File { digest, .. }) => digest,
                Some(Node::Link { target, .. }) => format!("link {}", sha256_hex(&target)),
                Some(Node::Directory(_) | Node::Special) => "not a file".into(),
                None => "missing".into(),
            };
            Ok(line(entry.strip_prefix(&root).unwrap_or(&entry), &content))
        });
        lines.collect()
    };
    bind(path, CONTENT, &describe().unwrap_or_else(|error| error.to_string()))
}

/// The same for a file that was read to be shown. Reading it again could bind other content.
pub fn of_bytes(path: &Path, bytes: &[u8]) -> Binding {
    bind(path, CONTENT, &line(Path::new(""), &sha256_hex(bytes)))
}

fn line(name: &Path, content: &str) -> String {
    format!("{}\0{content}\n", name.display())
}

fn bind(path: &Path, kind: &str, description: &str) -> Binding {
    let text = line(&resolve(path).unwrap_or_default(), description);
    Binding { path: path.to_owned(), digest: format!("{kind}{}", sha256_hex(text.as_bytes())) }
}

pub fn check(bindings: &[Binding]) -> Result<(), Refusal> {
    let now = |binding: &Binding| {
        if binding.digest.starts_with(PLACE) {
            of_place(&binding.path)
        } else {
            of_content(&binding.path)
        }
    };
    let Some(broken) = bindings.iter().find(|binding| now(binding) != **binding) else {
        return Ok(());
    };
    let path = broken.path.display().to_string();
    Err(Refusal::new(
        RefusalKind::Conflict,
        format!(
            "Refused: {path} has changed since the request was shown for approval, so nothing ran"
        ),
    )
    .with("path", path)
    .next("Read the file again, and make a new request."))
}
