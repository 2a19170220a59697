//! Bounds the connections that have not yet shown a token or an agent's key.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio_util::sync::CancellationToken;

/// Closing younger connections would let a returning fleet push itself out, none ever finishing.
const FAIR_CHANCE: Duration = Duration::from_secs(5);

/// When it is full, the connection that has waited longest is closed. So strangers who hold
/// connections open cannot keep out a caller who speaks up promptly.
#[derive(Debug)]
pub struct Lobby {
    capacity: usize,
    waiting: Mutex<BTreeMap<u64, (Instant, CancellationToken)>>,
}

#[derive(Debug)]
pub struct Seat {
    lobby: Arc<Lobby>,
    number: u64,
    pub evicted: CancellationToken,
}

impl Lobby {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, waiting: Mutex::default() })
    }

    fn waiting(&self) -> MutexGuard<'_, BTreeMap<u64, (Instant, CancellationToken)>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for a free seat, or until the oldest stranger has had its chance.
    pub async fn room(&self) {
        let is_crowded = || {
            let waiting = self.waiting();
            waiting.len() >= self.capacity
                && waiting.values().next().is_some_and(|(since, _)| since.elapsed() < FAIR_CHANCE)
        };
        while is_crowded() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// `number` must be higher than any before it.
    pub fn enter(self: &Arc<Self>, number: u64) -> Seat {
        let (mut waiting, evicted) = (self.waiting(), CancellationToken::new());
        waiting.insert(number, (Instant::now(), evicted.clone()));
        if waiting.len() > self.capacity
            && let Some((_, (_, oldest))) = waiting.pop_first()
        {
            oldest.cancel();
        }
        Seat { lobby: Arc::clone(self), number, evicted }
    }
}

impl Seat {
    /// The connection is no longer a stranger's.
    pub fn leave(&self) {
        self.lobby.waiting().remove(&self.number);
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.leave();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_crowd_of_newcomers_waits_outside_until_a_seat_is_free() {
        let lobby = Lobby::new(1);
        let first = lobby.enter(0);
        assert!(futures_util::FutureExt::now_or_never(lobby.room()).is_none());
        drop(first);
        assert!(futures_util::FutureExt::now_or_never(lobby.room()).is_some());
    }

    #[test]
    fn the_oldest_stranger_makes_room_and_a_known_caller_stays() {
        let lobby = Lobby::new(2);
        let known = lobby.enter(0);
        known.leave();
        let strangers = [1, 2, 3].map(|number| lobby.enter(number));
        assert_eq!(strangers.each_ref().map(|it| it.evicted.is_cancelled()), [true, false, false]);
        assert!(!known.evicted.is_cancelled());
    }
}
