//! `flowlink_kill`: signals a process, and says what really came of it.

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use flowlink_proto::{Excerpt, Grant, Outcome, Refusal, RefusalKind, Status};
use nix::{errno::Errno, sys::signal::Signal, unistd::Pid};

const ENDING: Duration = Duration::from_secs(3);
/// For a signal that is not meant to end its process, and may.
const GLANCE: Duration = Duration::from_millis(300);

pub async fn kill(pid: i64, signal: &str) -> Result<Outcome, Refusal> {
    let signal = parse_signal(signal)?;
    let target = i32::try_from(pid).ok().filter(|pid| *pid > 1).map(Pid::from_raw);
    let target = target.ok_or_else(|| {
        Refusal::invalid(format!(
            "Refused to signal pid {pid}: name one process other than init, by a pid of 2 or more"
        ))
    })?;
    if Path::new("/proc/self/task").join(pid.to_string()).exists() {
        return Err(Refusal::invalid(format!(
            "Refused to signal pid {pid}: it is the FlowLink agent"
        ))
        .next(
            "To restart the agent, run `systemctl restart flowlink-agent` through flowlink_exec.",
        ));
    }

    let (started, born) = (Instant::now(), birth(target));
    nix::sys::signal::kill(target, signal).map_err(|errno| match errno {
        Errno::ESRCH => Refusal::invalid(format!("Process {pid} does not exist"))
            .next("Look its pid up again with `ps`."),
        errno => Refusal::new(
            RefusalKind::PermissionDenied,
            format!("Cannot signal process {pid}: {}", errno.desc()),
        ),
    })?;
    let should_end = matches!(
        signal,
        Signal::SIGTERM | Signal::SIGKILL | Signal::SIGINT | Signal::SIGQUIT | Signal::SIGABRT
    );
    let is_gone = || born.is_none() || birth(target) != born;
    while !is_gone() && started.elapsed() < if should_end { ENDING } else { GLANCE } {
        tokio::time::sleep((started.elapsed() / 4).max(Duration::from_millis(1))).await;
    }

    let (status, text) = match signal {
        _ if is_gone() => {
            (Status::Done, format!("Process {pid} terminated successfully ({signal})"))
        }
        Signal::SIGKILL => (
            Status::Failed,
            format!(
                "Process {pid} is still running after SIGKILL: it is waiting in the kernel, usually on a disk or a mount"
            ),
        ),
        _ if should_end => (
            Status::Failed,
            format!(
                "Process {pid} is still running {} s after {signal}. It may be shutting down; signal 9 ends it at once",
                ENDING.as_secs()
            ),
        ),
        Signal::SIGSTOP => {
            (Status::Done, format!("Process {pid} is paused (SIGSTOP). SIGCONT resumes it"))
        }
        _ => (Status::Done, format!("Sent {signal} to process {pid}, which is still running")),
    };
    Ok(Outcome { stdout: Excerpt::whole(text), ..Outcome::new(status, Grant::Admin) })
}

fn parse_signal(text: &str) -> Result<Signal, Refusal> {
    let name = text.trim().to_ascii_uppercase();
    let signal = match name.parse::<i32>() {
        Ok(number) => Signal::try_from(number),
        Err(_) => format!("SIG{}", name.trim_start_matches("SIG")).parse(),
    };
    signal.map_err(|_| {
        Refusal::invalid(format!("Unknown signal {text:?}"))
            .next("Use a number from 1 to 31, or a name such as TERM, KILL or HUP.")
    })
}

/// When a live process started, which tells it from a later one with the same pid.
fn birth(pid: Pid) -> Option<u64> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| !["Z", "X"].contains(state))?;
    fields.nth(18)?.parse().ok()
}
