//! `flowlink_list` gives what `ls -la` gives.

use std::{
    ffi::OsStr,
    fs::{self, File},
    os::unix::{
        ffi::OsStrExt,
        fs::{chown, symlink},
        net::UnixListener,
    },
    process::Command,
    time::{Duration, SystemTime},
};

use flowlink_tests::{Scratch, Stack, assert_has, is_root, run};
use nix::{sys::stat::Mode, unistd::mkfifo};
use serde_json::json;

#[track_caller]
fn assert_lists_as_ls(stack: &Stack, path: &str) {
    let ls = run(Command::new("ls").args(["-la", path]).env_clear().env("LC_ALL", "C"));
    let expected: Vec<_> =
        ls.success().lines().filter(|line| !line.starts_with("total ")).collect();
    let listed = stack.assistant.call("flowlink_list", json!({"path": path}));
    assert_eq!(listed.success().lines().collect::<Vec<_>>(), expected, "{path}");
}

#[test]
fn names_sizes_and_dates_agree_with_ls() {
    let (stack, files) = (Stack::up(), Scratch::new());
    for name in ["b", "B", "a b", ".hidden", "_x", "10", "9", "é", "z.txt", "sub/inner"] {
        files.write(&format!("in/{name}"), name);
    }
    let day = Duration::from_hours(24);
    let now = SystemTime::now();
    let times = [now - day * 170, now - day * 190, now + day * 2, SystemTime::UNIX_EPOCH];
    for (index, time) in (0..).zip(times) {
        let file = File::create(files.path(&format!("in/dated-{index}"))).unwrap();
        file.set_len(1000_u64.pow(index)).unwrap();
        file.set_modified(time).unwrap();
    }
    fs::create_dir(files.path("in/empty")).unwrap();
    for path in ["in", "in/", "in/sub", "in/empty", "in/z.txt"] {
        assert_lists_as_ls(&stack, &files.path(path));
    }
}

#[test]
fn types_modes_and_owners_agree_with_ls() {
    let (stack, files) = (Stack::up(), Scratch::new());
    for mode in [0o000, 0o777, 0o4755, 0o4644, 0o2755, 0o2644, 0o1777, 0o1666] {
        let name = format!("in/mode-{mode:o}");
        files.write(&name, "");
        files.chmod(&name, mode);
    }
    let path = |name| files.path(&format!("in/{name}"));
    symlink("mode-777", path("link")).unwrap();
    symlink("/no/such place", path("dangling")).unwrap();
    for name in ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"] {
        fs::hard_link(path("mode-777"), path(name)).unwrap();
    }
    mkfifo(path("fifo").as_str(), Mode::S_IRUSR).unwrap();
    UnixListener::bind(path("socket")).unwrap();
    if is_root() {
        chown(path("mode-0"), Some(65534), Some(65534)).unwrap();
        chown(path("fifo"), Some(543), Some(7_654_321)).unwrap();
    }
    assert_lists_as_ls(&stack, &path(""));
}

#[test]
fn a_name_cannot_forge_an_entry() {
    let (stack, files) = (Stack::up(), Scratch::new());
    files.write("one\n-rw-r--r-- 1 root root 0 Jan  1 00:00 two", "");
    File::create(OsStr::from_bytes(&[files.path("caf").as_bytes(), b"\xe9"].concat())).unwrap();
    let listed = stack.assistant.call("flowlink_list", json!({"path": files.root()}));
    assert_eq!(listed.success().lines().count(), 4, "{listed}");
}

#[test]
fn a_recursive_listing_goes_down_but_follows_no_link() {
    let (stack, files) = (Stack::up(), Scratch::new());
    files.write("a/b/deepest", "");
    symlink(files.root(), files.path("a/loop")).unwrap();
    let listed =
        stack.assistant.call("flowlink_list", json!({"path": files.root(), "recursive": true}));
    assert_eq!(listed.success().matches("deepest").count(), 1, "{listed}");
}

#[test]
fn a_long_listing_comes_in_pages_that_miss_nothing() {
    let (stack, files) = (Stack::up(), Scratch::new());
    let names: Vec<_> = (0..2500).map(|number| format!("file-{number:04}")).collect();
    for name in &names {
        File::create(files.path(name)).unwrap();
    }
    let first = stack.assistant.call("flowlink_list", json!({"path": files.root()}));
    let cursor = first.meta()["cursor"].as_str().unwrap_or_else(|| panic!("{}", first.meta()));
    assert_has(&first.all_text(), &["cursor", cursor]);
    let second =
        stack.assistant.call("flowlink_list", json!({"path": files.root(), "cursor": cursor}));
    let entries = |text: &str| -> Vec<String> {
        let files = text.lines().filter(|line| line.starts_with("-rw"));
        files.map(|line| line.rsplit(' ').next().unwrap().to_owned()).collect()
    };
    assert!(entries(first.text()).len() <= 2000);
    assert!([entries(first.text()), entries(second.success())].concat() == names);
}
