//! Bounds how many jobs run at once, and how many wait.

use std::sync::Arc;

use flowlink_proto::{
    Refusal, RefusalKind,
    limits::{JOBS_AT_ONCE, QUEUED_JOBS},
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Queue {
    places: Arc<Semaphore>,
    turns: Arc<Semaphore>,
}

/// A place in the queue, given up when dropped.
pub struct Ticket {
    _place: OwnedSemaphorePermit,
    turns: Arc<Semaphore>,
    turn: Option<OwnedSemaphorePermit>,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            places: Semaphore::new(JOBS_AT_ONCE + QUEUED_JOBS).into(),
            turns: Semaphore::new(JOBS_AT_ONCE).into(),
        }
    }
}

impl Queue {
    pub fn join(&self) -> Result<Ticket, Refusal> {
        let place = self.places.clone().try_acquire_owned().map_err(|_| {
            let message = format!("The agent is busy: it is at its limit of {JOBS_AT_ONCE} jobs at once, with {QUEUED_JOBS} more waiting");
            Refusal::new(RefusalKind::Busy, message).next("Try again shortly, or cancel a job with flowlink_job.")
        })?;
        Ok(Ticket { _place: place, turns: self.turns.clone(), turn: None })
    }
}

impl Ticket {
    pub async fn turn(&mut self) {
        self.turn = self.turns.clone().acquire_owned().await.ok();
    }
}
