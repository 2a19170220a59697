//! Stops an unattended job that takes too much of the host. The kernel's limits are per process
//! and per file, so this adds up the whole job.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex, PoisonError},
    time::Duration,
};

use flowlink_proto::Status;
use flowlink_sandbox::{
    Caps,
    tree::{self, statistic},
};
use nix::{
    sys::statfs::{TMPFS_MAGIC, statfs},
    unistd::Pid,
};

use super::Stop;

const MIB: u64 = 1024 * 1024;
const TICK: Duration = Duration::from_millis(100);
const PROCESSES: usize = 256;
/// For all unattended jobs together.
const TASKS: u64 = 2048;
const DISK_BYTES: u64 = 1024 * MIB;
const MEMORY_DISK_BYTES: u64 = 256 * MIB;
/// So that a full `/tmp` does not stop a job from using `$TMPDIR`.
const LEAST_FILE_BYTES: u64 = 8 * MIB;
const FILES: u64 = 100_000;

/// 2 GiB, or a quarter of a smaller host's memory.
static MEMORY_BYTES: LazyLock<u64> = LazyLock::new(|| {
    let total_kib = statistic(&fs::read_to_string("/proc/meminfo").unwrap_or_default(), "MemTotal");
    total_kib.map_or(u64::MAX, |kib| kib * 1024 / 4).min(2048 * MIB)
});

/// A file system that the job can write to, as it was when the job began.
struct Disk {
    path: PathBuf,
    is_memory: bool,
    free_bytes: u64,
    free_files: u64,
}

impl Disk {
    fn at(path: &PathBuf) -> Option<Self> {
        let disk = statfs(path).ok()?;
        Some(Self {
            path: path.clone(),
            is_memory: disk.filesystem_type() == TMPFS_MAGIC,
            free_bytes: disk.blocks_available() * u64::try_from(disk.block_size()).ok()?,
            free_files: disk.files_free(),
        })
    }

    fn allowance(&self) -> u64 {
        (self.free_bytes / 2).min(if self.is_memory { MEMORY_DISK_BYTES } else { DISK_BYTES })
    }

    /// Whether the job has taken more than it may. Whatever is filling a sick server's disk must
    /// not be blamed on the command that looks for it, so the job must show signs of writing.
    fn is_overdrawn(&self, usage: &Usage) -> bool {
        let Some(now) = Self::at(&self.path) else { return false };
        let lost_bytes = self.free_bytes.saturating_sub(now.free_bytes) > self.allowance();
        let lost_files = self.free_files.saturating_sub(now.free_files)
            > (self.free_files / 2).clamp(1000, FILES);
        match usage {
            _ if !lost_bytes && !lost_files => false,
            Usage { scratch: Some(scratch), .. } if *scratch == self.path => usage.uses(scratch),
            _ => lost_files || if self.is_memory { usage.wrote } else { usage.wrote_to_disk },
        }
    }
}

/// What has been seen of a job.
#[derive(Default)]
struct Usage {
    scratch: Option<PathBuf>,
    members: Vec<Pid>,
    wrote: bool,
    wrote_to_disk: bool,
}

impl Usage {
    /// A file that is deleted and still open takes its space too.
    fn uses(&self, directory: &Path) -> bool {
        let entries = |path: PathBuf| fs::read_dir(path).into_iter().flatten().flatten();
        let mut open =
            self.members.iter().flat_map(|pid| entries(format!("/proc/{pid}/fd").into()));
        entries(directory.into()).next().is_some()
            || open.any(|file| {
                fs::read_link(file.path()).is_ok_and(|path| path.starts_with(directory))
            })
    }
}

pub struct Watchdog {
    disks: Vec<Disk>,
    scratch: Option<PathBuf>,
    /// The job's first process, and the commands that the shim has running for it.
    roots: Mutex<Vec<Pid>>,
}

/// Keeps a process tree on the job's account until dropped.
pub struct Counted(Arc<Watchdog>, Pid);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.roots.lock().unwrap_or_else(PoisonError::into_inner).retain(|root| *root != self.1);
    }
}

impl Watchdog {
    pub fn new(writable: &[PathBuf], scratch: Option<PathBuf>) -> Arc<Self> {
        let disks = writable.iter().chain(&scratch).filter_map(Disk::at).collect();
        Arc::new(Self { disks, scratch, roots: Mutex::default() })
    }

    pub fn caps(&self, has_own_uid: bool) -> Caps {
        let file_bytes =
            self.disks.iter().map(Disk::allowance).min().unwrap_or(0).max(LEAST_FILE_BYTES);
        // The kernel counts every task of the uid, so a shared uid needs room for those it has.
        let others = || {
            fs::read_to_string("/proc/loadavg").ok()?.split(['/', ' ']).nth(4)?.parse::<u64>().ok()
        };
        let tasks = if has_own_uid { TASKS } else { TASKS + others().unwrap_or(TASKS) };
        Caps { memory_bytes: *MEMORY_BYTES, file_bytes, tasks }
    }

    pub fn count(self: &Arc<Self>, root: Pid) -> Counted {
        self.roots.lock().unwrap_or_else(PoisonError::into_inner).push(root);
        Counted(self.clone(), root)
    }

    pub async fn watch(self: Arc<Self>) -> Stop {
        let mut usage = Usage { scratch: self.scratch.clone(), ..Usage::default() };
        loop {
            tokio::time::sleep(TICK).await;
            let watchdog = self.clone();
            match crate::files::blocking(move || watchdog.inspect(usage)).await {
                Ok(seen) => usage = seen,
                Err(excess) => {
                    let note = format!(
                        "It was ended: it {excess}, which is past the limit for an unattended command. Pass `elevate: true` to ask a person to run it without limits."
                    );
                    return Stop { status: Status::Failed, note };
                }
            }
        }
    }

    /// Adds to `usage`, or says what the job has too much of.
    fn inspect(&self, mut usage: Usage) -> Result<Usage, String> {
        let roots = self.roots.lock().unwrap_or_else(PoisonError::into_inner).clone();
        usage.members = roots.into_iter().flat_map(tree::members).collect();
        if usage.members.len() > PROCESSES {
            return Err(format!("ran more than {PROCESSES} processes"));
        }
        let mut memory_kib = 0;
        for pid in &usage.members {
            let read = |file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
            let (status, io) = (read("status"), read("io"));
            let kinds = ["RssAnon", "RssShmem", "VmSwap"];
            memory_kib += kinds.iter().filter_map(|name| statistic(&status, name)).sum::<u64>();
            // A live process that hides its figures gets no benefit of the doubt.
            let is_large =
                |name| statistic(&io, name).map_or(status.contains("VmRSS"), |bytes| bytes > MIB);
            usage.wrote |= is_large("wchar");
            usage.wrote_to_disk |= is_large("write_bytes");
        }
        if memory_kib * 1024 > *MEMORY_BYTES {
            return Err(format!("used more than {} MiB of memory", *MEMORY_BYTES / MIB));
        }
        let Some(disk) = self.disks.iter().find(|disk| disk.is_overdrawn(&usage)) else {
            return Ok(usage);
        };
        Err(format!(
            "wrote more than {} MiB, or too many files, beneath {}",
            disk.allowance() / MIB,
            disk.path.display()
        ))
    }
}
