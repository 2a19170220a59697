//! Judges reading and changing a path.

use flowlink_proto::{Grant, Level};

use super::entry::Call;
use crate::{
    Change,
    catalogue::{Role, Use},
    places::{self, TMPDIR},
    secrets,
    value::{Reach, UNKNOWN, Value},
    walk::Walk,
};

const NARROWER: &str =
    "Name the files or the one folder that must go. `du -xh --max-depth=2` shows what is large.";

impl Walk<'_> {
    pub fn path(&self, word: &Value) -> String {
        places::resolve(&self.scope.cwd, &word.text)
    }

    fn is_here(&self, path: &str) -> bool {
        !self.scope.is_remote && !path.contains(UNKNOWN)
    }

    pub(super) fn mention(&mut self, words: &[Value]) {
        for word in words {
            let text = word.text.split_once('=').map_or(word.text.as_str(), |(_, value)| value);
            let path = places::resolve(&self.scope.cwd, text);
            if !text.is_empty()
                && !text.starts_with('-')
                && !text.contains('\n')
                && self.is_here(&path)
            {
                self.report.files.mentioned.push(path.into());
            }
        }
    }

    pub(super) fn is_secret(&self, file: &Value) -> bool {
        let path = self.path(file);
        self.shield.secrets.is_listed(&path, file.reach != Reach::One)
            || (secrets::looks_secret(&path) && !places::is_within(&path, &self.shield.logs))
    }

    /// Returns the grant that reading the file's content needs.
    pub fn read(&mut self, file: &Value) -> Grant {
        let path = self.path(file);
        let is_log = places::is_within(&path, &self.shield.logs);
        if self.is_secret(file) {
            self.report.ask(Level::L5, &format!("reads {path}, which holds secrets"), &path).safer(
                "`ls -l` and `stat` show that it exists, and its owner and mode, without approval.",
            );
        } else if !is_log && secrets::is_private(&path) && self.shield.root {
            self.report.ask(Level::L5, &format!("reads {path}, which only root may read"), &path);
        }
        if self.is_here(&path) {
            self.report.files.read.push(path.into());
        }
        if is_log { Grant::Logs } else { Grant::Sealed }
    }

    pub(super) fn changed_by(&mut self, call: &Call, used: &Use) {
        let known = self.report.files.changed.len();
        self.change(used.role, &used.value, call.reading.is_recursive());
        if let Some(suffix) = call.uses.iter().find(|other| other.role == Role::Suffix) {
            let (file, suffix) = (&used.value, &suffix.value.text);
            if file.reach == Reach::One && !suffix.contains(['*', '/']) {
                self.change(Role::Write, &file.part(&format!("{}{suffix}", file.text)), false);
            } else {
                self.report.files.changes_more = true;
            }
        }
        if used.role == Role::Into && self.report.files.changed.len() > known {
            let sources = call
                .uses
                .iter()
                .filter(|source| matches!(source.role, Role::Read | Role::Meta | Role::Move));
            let sources: Vec<_> = sources.map(|source| self.path(&source.value)).collect();
            self.report.files.changes_more |= sources.iter().any(|path| path.contains(UNKNOWN));
            self.report.files.changed[known].sources = sources
                .into_iter()
                .filter(|path| !path.contains(UNKNOWN))
                .map(Into::into)
                .collect();
        }
    }

    pub fn change(&mut self, role: Role, file: &Value, recursive: bool) {
        let path = self.path(file);
        let is_gone = matches!(role, Role::Remove | Role::Move);
        if file.text.is_empty() || (places::is_stream(&path) && !is_gone && role != Role::Attrs) {
            return;
        }
        let recursive = recursive || role == Role::Move || file.reach == Reach::Tree;
        if let Some(what) = catastrophe(role, &path, file.reach, recursive) {
            self.report.block(Level::L4, what, &path).safer(is_gone.then_some(NARROWER));
        } else if file.is_unset && file.text.contains('/') && role == Role::Remove {
            let bare = places::resolve(&self.scope.cwd, &file.text.replace(UNKNOWN, ""));
            if catastrophe(role, &bare, file.reach, recursive).is_some() {
                self.report
                    .block(
                        Level::L4,
                        &format!("a variable is not set, so this deletes {bare}"),
                        &path,
                    )
                    .safer("Set the variable in the same line, or write the path out.");
            }
        }
        if !self.may_change(role, &path, file.reach) {
            let (level, what) = effect(role, &path, recursive);
            self.report.ask(level, &what, &path);
        }
        if self.is_here(&path) {
            let is_fixed = file.is_literal && file.text.starts_with('/');
            self.report.files.changes_more |= self.scope.is_uncertain && !is_fixed;
            let is_glob = file.reach != Reach::One;
            self.report.files.changed.push(Change {
                path: path.into(),
                is_glob,
                recursive,
                sources: Vec::new(),
            });
        } else if !path.starts_with(TMPDIR) {
            self.report.files.changes_more = true;
        }
    }

    fn may_change(&self, role: Role, path: &str, reach: Reach) -> bool {
        if self.scope.is_elevated || self.scope.is_remote || role == Role::Attrs {
            return false;
        }
        let is_gone = matches!(role, Role::Remove | Role::Move);
        // Only the kernel knows the running job's `$TMPDIR`, and it refuses every other write.
        if self.is_running
            && (path.contains(UNKNOWN) || (!is_gone && places::control(path).is_none()))
        {
            return true;
        }
        // Other users' files are there too, and the sandbox user cannot remove those.
        let folder =
            if reach == Reach::One { path.trim_end_matches("/\0") } else { places::emptied(path) };
        let sweeps = is_gone && self.shield.writable.iter().any(|writable| writable == folder);
        path.starts_with(TMPDIR) || (!sweeps && places::is_within(path, &self.shield.writable))
    }
}

fn catastrophe(role: Role, path: &str, reach: Reach, recursive: bool) -> Option<&'static str> {
    let folder = if reach == Reach::One { path } else { places::emptied(path) };
    let matched = (reach != Reach::One).then(|| places::vital_match(folder)).flatten();
    let is_vital = places::is_vital(folder) || matched.is_some();
    let is_system = places::is_system(folder) || matched.is_some_and(places::is_system);
    let empties_system = is_system && folder != path && folder != "/";
    // Emptying logs in place is how a full disk is usually relieved.
    let empties_store = is_vital && folder != path && !["/", "/var/log"].contains(&folder);
    Some(match role {
        Role::Remove if recursive && is_vital => "recursive force delete",
        Role::Remove if (recursive || folder != path) && places::is_database(folder) => {
            "deletes a database's files"
        }
        Role::Write | Role::Device if empties_store && !is_system => {
            "overwrites all of a folder's data"
        }
        Role::Attrs if recursive && places::has_many_owners(folder) => {
            "changes the owner or mode of every account's files"
        }
        Role::Move
            if is_vital
                && (is_system
                    || folder == path
                        && !path.starts_with("/var/lib/")
                        && !path.starts_with("/home/")) =>
        {
            "moves away a folder that the host needs"
        }
        Role::Remove | Role::Move
            if empties_system || places::is_vital_file(path) || places::is_disk(path) =>
        {
            "removes files that the host cannot work without"
        }
        Role::Attrs if is_system && (recursive || folder == "/" || empties_system) => {
            "changes the owner or mode of the whole system"
        }
        Role::Remove | Role::Move | Role::Attrs => return None,
        _ if places::is_disk(path) => "overwrites a disk",
        _ if ["/proc/sysrq-trigger", "/dev/mem", "/dev/kmem", "/dev/port"].contains(&path) => {
            "can crash the kernel"
        }
        Role::Write | Role::Device
            if empties_system
                || (reach == Reach::Tree && is_system)
                || (places::is_vital_file(path) && path != "/etc/fstab") =>
        {
            "overwrites files that the host cannot work without"
        }
        _ => return None,
    })
}

fn effect(role: Role, path: &str, recursive: bool) -> (Level, String) {
    let (level, verb) = match role {
        Role::Remove if recursive => (Level::L4, "deletes everything in"),
        Role::Remove => (Level::L4, "deletes"),
        Role::Device => (Level::L4, "overwrites"),
        Role::Move => (Level::L7, "moves"),
        Role::Attrs => (Level::L7, "changes the attributes of"),
        _ => (Level::L7, "writes to"),
    };
    let shown = if path.starts_with(UNKNOWN) {
        "a path that is not known until the line runs"
    } else {
        path
    };
    match places::control(path) {
        Some((level, what)) => (level, format!("{what} ({verb} {shown})")),
        None => (level, format!("{verb} {shown}")),
    }
}
