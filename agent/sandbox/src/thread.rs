//! Lets the file tools work under the same kernel rules as a command, without starting a process.

use std::{
    fs::File,
    io,
    os::fd::{AsFd, OwnedFd},
    path::Path,
};

use nix::{
    fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2},
    sys::statfs::{PROC_SUPER_MAGIC, fstatfs},
};

use crate::credentials::{Credentials, restrict};

/// The files of a process that any user may read.
const PUBLIC_PROCESS_FILES: &[&str] = &[
    "cgroup",
    "cmdline",
    "comm",
    "limits",
    "mountinfo",
    "mounts",
    "net",
    "stat",
    "statm",
    "status",
];

/// Confines the calling thread for the rest of its life.
pub(crate) fn confine(credentials: &Credentials, ruleset: Option<&OwnedFd>) -> io::Result<()> {
    credentials.assume_for_files()?;
    Ok(ruleset.map_or(Ok(()), |ruleset| restrict(ruleset.as_fd()))?)
}

pub(crate) fn confined<T: Send>(
    credentials: &Credentials,
    ruleset: Option<&OwnedFd>,
    work: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, || {
            confine(credentials, ruleset)?;
            work()
        })?;
        thread.join().map_err(|_| io::Error::other("a confined thread failed"))?
    })
}

/// Opens a file to read without blocking on it, and without reaching the agent's own memory,
/// environment or descriptors through `/proc`.
pub fn open_confined(path: &Path) -> io::Result<File> {
    let flags = OFlag::O_RDONLY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
    let how = OpenHow::new().flags(flags).resolve(ResolveFlag::RESOLVE_NO_MAGICLINKS);
    let file = File::from(openat2(AT_FDCWD, path, how)?);
    if fstatfs(&file)?.filesystem_type() == PROC_SUPER_MAGIC
        && is_private_to_agent(&crate::real_path(&file)?)
    {
        return Err(io::Error::from_raw_os_error(libc::EACCES));
    }
    Ok(file)
}

fn is_private_to_agent(path: &Path) -> bool {
    let names: Vec<_> = path.iter().filter_map(|name| name.to_str()).collect();
    let is_our_thread = |name: &&str| {
        name.parse::<u32>().is_ok() && Path::new("/proc/self/task").join(name).exists()
    };
    names.iter().rposition(is_our_thread).is_some_and(|index| {
        names.get(index + 1).is_some_and(|file| !PUBLIC_PROCESS_FILES.contains(file))
    })
}
