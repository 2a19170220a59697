//! Whether unattended work could change what a path holds, or where it leads.

use std::{
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use flowlink_sandbox::{Account, Reach};

const STICKY: u32 = 0o1000;
const WRITE: u32 = 0o2;
const ENTER: u32 = 0o1;

/// Each name that is looked up on the way to `path`, by its own real place.
fn steps(path: &Path) -> Vec<PathBuf> {
    let real = super::resolve(path).unwrap_or_else(|_| path.to_owned());
    let given = path.ancestors().filter_map(|step| super::resolve_parent(step).ok());
    given.chain(real.ancestors().map(Path::to_owned)).collect()
}

fn is_inside(step: &Path, reach: &Reach) -> bool {
    reach.writable.iter().any(|root| {
        root.canonicalize()
            .is_ok_and(|root| step.starts_with(&root) && (step != root || root.is_file()))
    })
}

pub fn is_beneath_writable(path: &Path, reach: &Reach) -> bool {
    steps(path).iter().any(|step| is_inside(step, reach))
}

pub fn sandbox_could_rewrite(path: &Path, reach: &Reach) -> bool {
    let could_change =
        |step: &PathBuf| reach.user.as_ref().is_none_or(|user| could_change(step, user));
    steps(path).iter().filter(|step| is_inside(step, reach)).any(could_change)
}

/// Whether the sandbox user may write the file at `resolved`, or make it and its directories.
pub fn sandbox_may_write(resolved: &Path, reach: &Reach) -> bool {
    let is_hidden = |step: &Path| {
        let options =
            glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        let matches = |pattern: &String| {
            glob::Pattern::new(pattern)
                .is_ok_and(|pattern| pattern.matches_path_with(step, options))
        };
        reach.secrets.iter().chain(&reach.private).any(matches)
    };
    if !is_inside(resolved, reach)
        || resolved.ancestors().any(|step| is_inside(step, reach) && is_hidden(step))
    {
        return false;
    }
    let Some(user) = &reach.user else { return true };
    let mut existing =
        resolved.ancestors().filter_map(|step| Some((step, fs::symlink_metadata(step).ok()?)));
    existing.next().is_some_and(|(step, file)| may(user, WRITE, step, &file))
        && existing.all(|(step, directory)| may(user, ENTER, step, &directory))
}

fn may(user: &Account, right: u32, path: &Path, file: &Metadata) -> bool {
    // With an ACL, the group bits are the most that any named user may have.
    let in_group = || {
        file.gid() == user.gid
            || xattr::get(path, "system.posix_acl_access").is_ok_and(|acl| acl.is_some())
    };
    file.uid() == user.uid
        || (!file.is_symlink()
            && (file.mode() & right != 0 || (file.mode() & (right << 3) != 0 && in_group())))
}

fn could_change(step: &Path, user: &Account) -> bool {
    let Some((parent, directory)) =
        step.parent().and_then(|parent| Some((parent, fs::metadata(parent).ok()?)))
    else {
        return false;
    };
    let could_add = may(user, WRITE, parent, &directory);
    match fs::symlink_metadata(step) {
        Ok(file) => {
            let could_replace =
                could_add && (directory.mode() & STICKY == 0 || directory.uid() == user.uid);
            could_replace || may(user, WRITE, step, &file)
        }
        Err(_) => could_add,
    }
}
