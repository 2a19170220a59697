//! A running process that this one started.

use std::{io, os::fd::OwnedFd};

use flowlink_proto::Exit;
use nix::{errno::Errno, unistd::Pid};

use crate::{descriptors::watch, tree};

/// Dropping one that has not been waited for ends it and everything beneath it.
pub struct Child {
    pid: Pid,
    pidfd: OwnedFd,
    exit: Option<Exit>,
    is_detached: bool,
}

impl Child {
    pub(crate) fn new(pid: Pid, pidfd: OwnedFd) -> Self {
        Self { pid, pidfd, exit: None, is_detached: false }
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Whether `wait` has seen it exit, after which its pid may be another's.
    pub fn has_exited(&self) -> bool {
        self.exit.is_some()
    }

    /// Lets it run on when this handle is dropped.
    pub fn detach(&mut self) {
        self.is_detached = true;
    }

    /// Waits for it to exit, and reaps it. The wait can be dropped and begun again.
    pub async fn wait(&mut self) -> io::Result<Exit> {
        if let Some(exit) = self.exit {
            return Ok(exit);
        }
        let pidfd = watch(self.pidfd.try_clone()?)?;
        let _ready = pidfd.readable().await?;
        Ok(*self.exit.insert(reap(self.pid)?))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.exit.is_some() || self.is_detached {
            return;
        }
        let pid = self.pid;
        // A process that waits on a dead mount takes any time to die.
        let _ = std::thread::Builder::new().spawn(move || {
            tree::kill(pid);
            let _ = reap(pid);
            tree::end_unattended_orphans();
        });
    }
}

/// nix's `waitpid` cannot report a death by a real-time signal.
fn reap(pid: Pid) -> io::Result<Exit> {
    let mut status = 0;
    // SAFETY: `status` is valid for the call to write.
    while let Err(errno) = Errno::result(unsafe { libc::waitpid(pid.as_raw(), &raw mut status, 0) })
    {
        if errno != Errno::EINTR {
            return Err(errno.into());
        }
    }
    Ok(if libc::WIFSIGNALED(status) {
        Exit::Signal(libc::WTERMSIG(status))
    } else {
        Exit::Code(libc::WEXITSTATUS(status))
    })
}
