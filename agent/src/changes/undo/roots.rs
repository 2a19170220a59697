//! Works out which paths to snapshot from what Shield says that a line changes.

use std::path::{Path, PathBuf};

use flowlink_shield::Change;
use serde::{Deserialize, Serialize};

use crate::files::{expand, resolve, resolve_parent};

/// What is written here is not a file's content.
const NOT_FILES: &[&str] = &["/dev", "/proc", "/sys"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Root {
    #[serde(with = "path_bytes")]
    pub path: PathBuf,
    pub recursive: bool,
}

impl Root {
    /// The file at `resolved`, and the directories that would have to be made for it.
    pub fn of_file(resolved: &Path, recursive: bool) -> Vec<Self> {
        let missing =
            resolved.ancestors().skip(1).take_while(|parent| parent.symlink_metadata().is_err());
        let parents = missing.map(|parent| Self { path: parent.to_owned(), recursive: false });
        parents.chain([Self { path: resolved.to_owned(), recursive }]).collect()
    }
}

/// The roots for `changes`, and whether they hold all of them.
pub fn of_changes(changes: &[Change]) -> (Vec<Root>, bool) {
    let mut roots = Vec::new();
    for change in changes {
        let named =
            if change.is_glob { expand(&change.path).collect() } else { vec![change.path.clone()] };
        for path in named.iter().flat_map(|path| landings(path, &change.sources)) {
            let recursive = change.recursive || !change.sources.is_empty();
            // A program may act on a link, or through it.
            let through = resolve(&path).ok().filter(|target| !target.is_dir() || !recursive);
            for place in resolve_parent(&path).ok().into_iter().chain(through) {
                roots.extend(Root::of_file(&place, recursive));
            }
        }
    }
    roots.sort();
    roots.dedup();
    let count = roots.len();
    roots.retain(|root| {
        root.path.starts_with("/dev/shm")
            || !NOT_FILES.iter().any(|special| root.path.starts_with(special))
    });
    let is_complete = roots.len() == count;
    (roots, is_complete)
}

/// Where `sources` end up when they are copied, moved or linked to `target`.
fn landings(target: &Path, sources: &[PathBuf]) -> Vec<PathBuf> {
    if sources.is_empty() || !target.is_dir() {
        return vec![target.to_owned()];
    }
    let sources = sources.iter().flat_map(|source| expand(source).chain([source.clone()]));
    let inside = sources.filter_map(|source| Some(target.join(source.file_name()?)));
    // `ln -sfn` and `mv -T` replace a link to a directory.
    inside.chain(target.is_symlink().then(|| target.to_owned())).collect()
}

/// A path need not be UTF-8.
mod path_bytes {
    use std::{
        ffi::OsStr,
        os::unix::ffi::OsStrExt,
        path::{Path, PathBuf},
    };

    use flowlink_proto::Blob;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        Blob::from(path.as_os_str().as_bytes().to_vec()).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        Ok(OsStr::from_bytes(&Blob::deserialize(deserializer)?).into())
    }
}
