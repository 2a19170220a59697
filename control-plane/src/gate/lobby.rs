//! Bounds the connections that have not yet shown a token or an agent's key.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio_util::sync::CancellationToken;

/// When it is full, the connection that has waited longest is closed. So strangers who hold
/// connections open cannot keep out a caller who speaks up promptly.
#[derive(Debug)]
pub struct Lobby {
    capacity: usize,
    waiting: Mutex<BTreeMap<u64, CancellationToken>>,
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

    fn waiting(&self) -> MutexGuard<'_, BTreeMap<u64, CancellationToken>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `number` must be higher than any before it.
    pub fn enter(self: &Arc<Self>, number: u64) -> Seat {
        let (mut waiting, evicted) = (self.waiting(), CancellationToken::new());
        waiting.insert(number, evicted.clone());
        if waiting.len() > self.capacity
            && let Some((_, oldest)) = waiting.pop_first()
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
