//! `flowlink_list`: walks a directory in a stable order, a page at a time.

use std::{
    collections::BinaryHeap,
    ffi::{OsStr, OsString},
    fs, io,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use flowlink_proto::{Listing, Refusal, limits::LISTING_ENTRIES};

use super::{long_format, refusal};

/// It blocks, and sees what the calling thread may see.
pub fn list(path: &Path, recursive: bool, cursor: Option<&str>) -> Result<Listing, Refusal> {
    let after = cursor
        .map(|cursor| BASE64_URL_SAFE_NO_PAD.decode(cursor).map(OsString::from_vec))
        .transpose();
    let after = after.map_err(|_| {
        Refusal::invalid("The cursor is not one that flowlink_list gave")
            .next("List again with no cursor.")
    })?;
    if !path.is_dir() {
        fs::symlink_metadata(path).map_err(|error| refusal("list", path, &error))?;
        return Ok(Listing {
            text: long_format::table(Path::new("/"), &[path.to_owned()]),
            cursor: None,
        });
    }

    let mut page = if after.is_some() { Vec::new() } else { vec![".".into(), "..".into()] };
    let after: Vec<&OsStr> = after.iter().flat_map(Path::new).collect();
    let mut walk = Walk { root: path, recursive, page: &mut page };
    walk.visit(Path::new(""), &after).map_err(|error| refusal("list", path, &error))?;
    let has_more = page.len() > LISTING_ENTRIES;
    page.truncate(LISTING_ENTRIES);
    let cursor = page
        .last()
        .filter(|_| has_more)
        .map(|last| BASE64_URL_SAFE_NO_PAD.encode(last.as_os_str().as_bytes()));
    Ok(Listing { text: long_format::table(path, &page), cursor })
}

struct Walk<'a> {
    root: &'a Path,
    recursive: bool,
    /// Paths relative to `root`. It takes one more than a page, to show that there is a next.
    page: &'a mut Vec<PathBuf>,
}

impl Walk<'_> {
    /// Adds the entries of `directory` that come after the path `after` within it.
    fn visit(&mut self, directory: &Path, after: &[&OsStr]) -> io::Result<()> {
        if let Some((name, rest)) = after.split_first() {
            self.descend(&directory.join(name), rest);
        }
        for name in self.next_names(directory, after.first().copied())? {
            if self.page.len() > LISTING_ENTRIES {
                break;
            }
            let path = directory.join(name);
            self.page.push(path.clone());
            self.descend(&path, &[]);
        }
        Ok(())
    }

    fn descend(&mut self, path: &Path, after: &[&OsStr]) {
        let is_directory =
            || fs::symlink_metadata(self.root.join(path)).is_ok_and(|entry| entry.is_dir());
        if self.recursive && self.page.len() <= LISTING_ENTRIES && is_directory() {
            // Its own line shows the mode that keeps a directory closed.
            let _ = self.visit(path, after);
        }
    }

    /// The first names after `after`, found without holding all of a huge directory.
    fn next_names(&self, directory: &Path, after: Option<&OsStr>) -> io::Result<Vec<OsString>> {
        let room = (LISTING_ENTRIES + 1).saturating_sub(self.page.len());
        let mut first = BinaryHeap::new();
        for entry in fs::read_dir(self.root.join(directory))? {
            let name = entry?.file_name();
            if after.is_none_or(|after| *name > *after)
                && (first.len() < room || first.peek().is_some_and(|last| name < *last))
            {
                first.push(name);
                if first.len() > room {
                    first.pop();
                }
            }
        }
        Ok(first.into_sorted_vec())
    }
}
