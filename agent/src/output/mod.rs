//! A job's output: redacted as it arrives, and kept within bounds, head and tail.

mod capture;
mod kept;

use std::sync::{
    Arc, Mutex, PoisonError,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

pub use capture::{Capture, spilled_bytes};
use flowlink_proto::Stream;
pub use kept::Kept;

/// A `Capture` that a running job and its readers share.
#[derive(Clone)]
pub struct Output(Arc<Shared>);

struct Shared {
    capture: Mutex<Capture>,
    received: AtomicUsize,
}

impl Output {
    pub fn new(capture: Capture) -> Self {
        Self(Arc::new(Shared { capture: Mutex::new(capture), received: AtomicUsize::new(0) }))
    }

    /// The bytes that the job has written so far.
    pub fn received(&self) -> usize {
        self.0.received.load(Relaxed)
    }

    pub async fn push(&self, stream: Stream, bytes: Vec<u8>) {
        self.0.received.fetch_add(bytes.len(), Relaxed);
        self.with(move |capture| capture.push(stream, &bytes)).await;
    }

    /// Small output is in memory. Larger output may wait on a disk, which the link must not.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Capture) -> T + Send + 'static,
    ) -> T {
        if self.received() < capture::MEMORY_SEGMENT_BYTES {
            return work(&mut self.0.capture.lock().unwrap_or_else(PoisonError::into_inner));
        }
        let shared = self.0.clone();
        crate::files::blocking(move || {
            work(&mut shared.capture.lock().unwrap_or_else(PoisonError::into_inner))
        })
        .await
    }
}
