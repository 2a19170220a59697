//! Starts a supervisor, and hands it its task.

use std::{fs::File, io, os::fd::OwnedFd, sync::Arc};

use flowlink_proto::framing;
use flowlink_sandbox::{Program, Rights};
use tokio::{io::AsyncWriteExt, net::unix::pipe::Sender};

use super::{LOCK_FD, Task};
use crate::run::Runner;

pub async fn launch(runner: &Runner, task: Task, lock: File) -> io::Result<()> {
    let encoded = framing::encode(&task).map_err(io::Error::other)?;
    drop(task);
    let (reader, writer) = io::pipe()?;
    let shared = |file: OwnedFd| Arc::new(file);
    let program = Program {
        // This is the running agent's own version, even after an upgrade has replaced its file.
        path: "/proc/self/exe".into(),
        argv: vec![crate::PROGRAM.into(), "supervise".into()],
        env: std::env::vars_os()
            .filter(|(name, _)| name == "FLOWLINK_LANDLOCK_ABI" || name == "HOME")
            .collect(),
        cwd: "/".into(),
        descriptors: vec![
            (0, shared(reader.into())),
            (1, runner.null.clone()),
            (2, runner.null.clone()),
            (LOCK_FD, shared(lock.into())),
        ],
        umask: 0o022,
        caps: None,
    };
    let mut child =
        runner.sandbox.spawn(program, Rights::Admin(None)).await.map_err(io::Error::other)?;
    child.detach();
    tokio::spawn(async move { child.wait().await });
    Sender::from_owned_fd(writer.into())?.write_all(&encoded).await
}
