//! The environment that a command starts with, which holds none of the agent's own.

use std::{collections::BTreeMap, ffi::OsString, path::Path};

use flowlink_sandbox::Account;

pub type Environment = Vec<(OsString, OsString)>;

pub const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/snap/bin";

pub fn basics(account: &Account, home: &Path, cwd: &Path) -> Environment {
    let mut env = vec![("HOME".into(), home.into()), ("PWD".into(), cwd.into())];
    let name = account.name.as_str();
    // Without SHELL, bash looks the uid up, which is slow for one that has no entry.
    extend(
        &mut env,
        [
            ("PATH", PATH),
            ("LANG", "C.UTF-8"),
            ("SHELL", super::BASH),
            ("USER", name),
            ("LOGNAME", name),
        ],
    );
    // Nobody is there to page or to answer.
    extend(&mut env, [("TERM", "dumb"), ("PAGER", "cat"), ("DEBIAN_FRONTEND", "noninteractive")]);
    env
}

/// Adds what everyday tools need to work as the sandbox user.
pub fn sealed(account: &Account, scratch: Option<&Path>, cwd: &Path) -> Environment {
    let mut env = basics(account, scratch.unwrap_or(Path::new("/")), cwd);
    extend(&mut env, scratch.map(|scratch| ("TMPDIR", scratch)));
    extend(
        &mut env,
        [
            // A repository's own hooks and settings can do no more than the rest of the line.
            ("GIT_CONFIG_COUNT", "1"),
            ("GIT_CONFIG_KEY_0", "safe.directory"),
            ("GIT_CONFIG_VALUE_0", "*"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            // The sandbox refuses to set file times.
            ("TAR_OPTIONS", "-m"),
        ],
    );
    env
}

/// These behave alike in `C` and `C.UTF-8`, and each costs every process a file to open and map.
const PLAIN_LOCALE: [&str; 11] = [
    "LC_ADDRESS",
    "LC_COLLATE",
    "LC_IDENTIFICATION",
    "LC_MEASUREMENT",
    "LC_MESSAGES",
    "LC_MONETARY",
    "LC_NAME",
    "LC_NUMERIC",
    "LC_PAPER",
    "LC_TELEPHONE",
    "LC_TIME",
];

/// Adds the caller's variables, and shortens the start of each process unless they pick a language.
pub fn add_callers(env: &mut Environment, given: &BTreeMap<String, String>) {
    if !given.contains_key("LANG") {
        env.extend(PLAIN_LOCALE.map(|name| (name.into(), "C".into())));
    }
    extend(env, given);
}

/// Sets each variable, in place of any earlier value.
pub fn extend(
    env: &mut Environment,
    more: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
) {
    for (name, value) in more {
        let name = name.into();
        env.retain(|(earlier, _)| *earlier != name);
        env.push((name, value.into()));
    }
}
