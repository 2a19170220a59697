//! Tells systemd how the service is doing. Outside a unit, each of these does nothing.

use std::{convert::Infallible, io, path::Path, process::Command};

use sd_notify::NotifyState;

fn notify(state: NotifyState) {
    let _ = sd_notify::notify(&[state]);
}

pub fn ready() {
    notify(NotifyState::Ready);
}

pub fn stopping() {
    notify(NotifyState::Stopping);
}

/// The line that `systemctl status` shows.
pub fn status(text: &str) {
    notify(NotifyState::Status(text));
}

/// Shows systemd that the runtime that polls this is alive.
pub async fn feed_watchdog() -> Infallible {
    let Some(limit) = sd_notify::watchdog_enabled() else { return std::future::pending().await };
    loop {
        notify(NotifyState::Watchdog);
        tokio::time::sleep(limit / 3).await;
    }
}

fn is_running() -> bool {
    sd_notify::booted().unwrap_or(false)
}

/// Whether systemd started this process as a service.
pub fn is_manager_listening() -> bool {
    is_running() && std::env::var_os("NOTIFY_SOCKET").is_some()
}

pub fn has_unit(unit: &str) -> bool {
    let folders = ["/etc/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"];
    is_running() && folders.iter().any(|folder| Path::new(folder).join(unit).exists())
}

pub fn enable_and_restart(unit: &str) -> io::Result<()> {
    ["enable", "restart"].into_iter().try_for_each(|verb| {
        let status = Command::new("systemctl").args([verb, "--quiet", unit]).status()?;
        status
            .success()
            .then_some(())
            .ok_or_else(|| io::Error::other(format!("systemctl {verb} failed")))
    })
}
