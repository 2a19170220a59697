//! Finds and ends whole process trees, with no cgroup.
//!
//! An unattended job's first process is a subreaper, so all of the job stays beneath it, `setsid`
//! or not. When it exits, what is left passes to this process's main thread. Spawner threads start
//! every child, so the main thread's children are exactly those orphans.

use std::{
    fs, io,
    sync::Mutex,
    thread::sleep,
    time::{Duration, Instant},
};

use nix::{
    sys::{
        signal::{Signal, kill as signal},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};

/// A killed process that is stuck in the kernel is left for a later sweep.
const PATIENCE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(1);

/// One sweep at a time, so that none signals a pid that another has just freed.
static SWEEPING: Mutex<()> = Mutex::new(());

pub(crate) fn adopt_orphans() -> io::Result<()> {
    fs::metadata(children_file(Pid::this())).map_err(|_| {
        io::Error::other("/proc is not mounted, or the kernel lacks CONFIG_PROC_CHILDREN")
    })?;
    Ok(nix::sys::prctl::set_child_subreaper(true)?)
}

fn children_file(pid: Pid) -> String {
    format!("/proc/{pid}/task/{pid}/children")
}

fn read_pids(file: impl AsRef<std::path::Path>) -> Vec<Pid> {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.split_whitespace().filter_map(|pid| pid.parse().ok()).map(Pid::from_raw).collect()
}

/// What jobs have left behind.
pub fn orphans() -> Vec<Pid> {
    read_pids(children_file(Pid::this()))
}

/// The process and everything beneath it, parents first.
pub fn members(root: Pid) -> Vec<Pid> {
    let mut found = vec![root];
    let mut next = 0;
    while let Some(&pid) = found.get(next) {
        for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
            found.extend(read_pids(thread.path().join("children")));
        }
        next += 1;
    }
    found
}

/// A number from one of a process's `Name: value` files, such as `status` or `io`.
pub fn statistic(text: &str, name: &str) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    value.split_whitespace().next()?.parse().ok()
}

/// Signals a child that has not been reaped, and everything beneath it.
pub fn signal_all(root: Pid, which: Signal) {
    for pid in members(root) {
        let _ = signal(pid, which);
    }
}

/// Ends a child that has not been reaped, and everything beneath it.
pub fn kill(root: Pid) {
    // Its group first, which the kernel ends in one step that no fork can outrun.
    let _ = nix::sys::signal::killpg(root, Signal::SIGSTOP);
    signal_all(root, Signal::SIGKILL);
    let _ = nix::sys::signal::killpg(root, Signal::SIGKILL);
}

/// Whether the process carries a confined profile. Those are several filters, and `admin` is one.
fn is_unattended(pid: Pid) -> bool {
    let filters = |pid: Pid| {
        statistic(&fs::read_to_string(format!("/proc/{pid}/status")).ok()?, "Seccomp_filters")
    };
    filters(pid).zip(filters(Pid::this())).is_some_and(|(its, ours)| its > ours + 3)
}

/// Ends what unattended jobs have left, and reaps any orphan that has exited. It blocks.
pub fn end_unattended_orphans() {
    sweep(is_unattended);
}

/// Ends every orphan. It blocks.
pub fn end_all_orphans() {
    sweep(|_| true);
}

fn sweep(must_end: impl Fn(Pid) -> bool) {
    let _turn = SWEEPING.lock();
    let start = Instant::now();
    loop {
        let mut is_settled = true;
        for pid in orphans() {
            if waitpid(pid, Some(WaitPidFlag::WNOHANG)) != Ok(WaitStatus::StillAlive) {
                // Its own children may have come to us since the list was read.
                is_settled = false;
            } else if must_end(pid) {
                kill(pid);
                is_settled = false;
            }
        }
        if is_settled || start.elapsed() > PATIENCE {
            return;
        }
        sleep(PAUSE);
    }
}
