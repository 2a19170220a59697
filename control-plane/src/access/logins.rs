//! Records failed logins, up to a rate at which they cannot flood the audit log.

use std::{
    collections::HashMap,
    net::IpAddr,
    time::{Duration, Instant},
};

use tokio::sync::Mutex;

use crate::audit::{Entry, Event, Ledger, SYSTEM};

const PER_ADDRESS: u32 = 60;
const IN_ALL: u32 = 600;

#[derive(Debug)]
pub struct FailedLogins {
    ledger: Ledger,
    window: Mutex<Window>,
}

#[derive(Debug)]
struct Window {
    opened: Instant,
    total: u32,
    by_address: HashMap<IpAddr, u32>,
}

impl Window {
    fn open(now: Instant) -> Self {
        Self { opened: now, total: 0, by_address: HashMap::new() }
    }

    fn admit(&mut self, address: IpAddr, now: Instant) -> bool {
        if now.duration_since(self.opened) >= FailedLogins::WINDOW {
            *self = Self::open(now);
        }
        if self.total == IN_ALL || self.by_address.get(&address) == Some(&PER_ADDRESS) {
            return false;
        }
        self.total += 1;
        *self.by_address.entry(address).or_default() += 1;
        true
    }
}

impl FailedLogins {
    pub const WINDOW: Duration = Duration::from_mins(1);

    pub fn new(ledger: Ledger) -> Self {
        Self { ledger, window: Mutex::new(Window::open(Instant::now())) }
    }

    /// Gives `false` once the address is past the limit. A good credential is never held back,
    /// since many callers can share an address behind a proxy.
    pub async fn record(&self, address: IpAddr, reason: &str) -> bool {
        let is_within_limit = self.window.lock().await.admit(address, Instant::now());
        if is_within_limit {
            let entry = Entry::new(SYSTEM, Event::LoginFailed).fact("from", address);
            // The login is refused whether or not this can be written.
            let _ = self.ledger.commit(entry.text("reason", reason)).await;
        }
        is_within_limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_address_is_limited_until_the_next_window() {
        let (now, [noisy, quiet]) = (Instant::now(), [1, 2].map(|n| IpAddr::from([10, 0, 0, n])));
        let mut window = Window::open(now);
        assert_eq!((0..1000).filter(|_| window.admit(noisy, now)).count(), 60);
        assert!(window.admit(quiet, now));
        assert!(window.admit(noisy, now + FailedLogins::WINDOW));
    }
}
