//! Prints directory entries as `ls -l` does in the C locale.

use std::{
    collections::HashMap,
    fmt::Write,
    fs::{self, Metadata},
    os::unix::{
        ffi::OsStrExt,
        fs::{FileTypeExt, MetadataExt},
    },
    path::{Path, PathBuf},
};

use flowlink_proto::text;
use jiff::{Timestamp, tz::TimeZone};
use nix::{
    sys::stat::{major, minor},
    unistd::{Group, User},
};

/// Half of an average Gregorian year. Older entries show their year and not their time.
const RECENT_SECONDS: i64 = 31_556_952 / 2;

struct Row {
    /// The mode, links, owner, group, device major, device minor and size, which are padded.
    cells: [String; 7],
    rest: String,
}

/// One line for each of `names`, which are relative to `root`. An entry that has gone is left out.
pub fn table(root: &Path, names: &[PathBuf]) -> String {
    let (mut user_names, mut group_names) = (HashMap::new(), HashMap::new());
    let (time_zone, now) = (TimeZone::system(), Timestamp::now().as_second());
    let row = |name: &PathBuf| {
        let path = root.join(name);
        let file = fs::symlink_metadata(&path).ok()?;
        let user = user_names.entry(file.uid()).or_insert_with(|| {
            User::from_uid(file.uid().into()).ok().flatten().map(|user| user.name)
        });
        let group = group_names.entry(file.gid()).or_insert_with(|| {
            Group::from_gid(file.gid().into()).ok().flatten().map(|group| group.name)
        });
        let is_device = file.file_type().is_block_device() || file.file_type().is_char_device();
        let device_number =
            |number: u64| if is_device { number.to_string() } else { String::new() };
        let is_recent = (now - RECENT_SECONDS..=now).contains(&file.mtime());
        let time = Timestamp::from_second(file.mtime())
            .unwrap_or_default()
            .to_zoned_datetime(time_zone.clone());
        let mut rest = format!(
            "{} {}",
            time.strftime(if is_recent { "%b %e %H:%M" } else { "%b %e  %Y" }),
            shown(name)
        );
        if let Some(target) = file.is_symlink().then(|| fs::read_link(&path).ok()).flatten() {
            rest = format!("{rest} -> {}", shown(&target));
        }
        let cells = [
            mode(&path, &file),
            file.nlink().to_string(),
            user.clone().unwrap_or_else(|| file.uid().to_string()),
            group.clone().unwrap_or_else(|| file.gid().to_string()),
            device_number(major(file.rdev())),
            device_number(minor(file.rdev())),
            if is_device { String::new() } else { file.size().to_string() },
        ];
        Some(Row { cells, rest })
    };
    align(&names.iter().filter_map(row).collect::<Vec<_>>())
}

fn align(rows: &[Row]) -> String {
    let [mode_w, links_w, user_w, group_w, major_w, minor_w, size_w] =
        std::array::from_fn(|column| {
            rows.iter().map(|row| row.cells[column].chars().count()).max().unwrap_or(0)
        });
    let size_w = if major_w > 0 { size_w.max(major_w + 2 + minor_w) } else { size_w };
    // `ls` puts a name to the left, and a number that stands in for one to the right.
    let account = |name: &str, width| match name.parse::<u32>() {
        Ok(id) => format!("{id:>width$}"),
        Err(_) => format!("{name:<width$}"),
    };
    let mut table = String::new();
    for Row { cells: [mode, links, user, group, major, minor, size], rest } in rows {
        let size =
            if major.is_empty() { size.clone() } else { format!("{major}, {minor:>minor_w$}") };
        let (user, group) = (account(user, user_w), account(group, group_w));
        let _ = writeln!(
            table,
            "{mode:<mode_w$} {links:>links_w$} {user} {group} {size:>size_w$} {rest}"
        );
    }
    table
}

/// A name stays on its own line, whatever it holds.
fn shown(name: &Path) -> String {
    text::one_line(&text::from_bytes(name.as_os_str().as_bytes())).into_owned()
}

fn mode(path: &Path, file: &Metadata) -> String {
    let kind = b"?pc?d?b?-?l?s???"[(file.mode() >> 12) as usize & 0xf];
    let mut letters = String::from(char::from(kind));
    for (shift, special_bit, special) in
        [(6, 0o4000, ['S', 's']), (3, 0o2000, ['S', 's']), (0, 0o1000, ['T', 't'])]
    {
        let bit = |mask: u32| usize::from(file.mode() >> shift & mask != 0);
        let last = if file.mode() & special_bit == 0 { ['-', 'x'] } else { special };
        letters.extend([['-', 'r'][bit(4)], ['-', 'w'][bit(2)], last[bit(1)]]);
    }
    let attributes: Vec<_> = xattr::list(path).into_iter().flatten().collect();
    let has =
        |prefix: &str| attributes.iter().any(|name| name.as_bytes().starts_with(prefix.as_bytes()));
    letters
        .extend(has("system.posix_acl_").then_some('+').or(has("security.selinux").then_some('.')));
    letters
}
