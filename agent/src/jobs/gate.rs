//! Keeps unattended work from rewriting files that an approved command is using.
//!
//! An approval binds `/tmp/fix.sh` as it was shown, but the sandbox user owns that file. So while
//! such a command runs, nothing unattended may write.

use std::{sync::Arc, time::Duration};

use tokio::sync::watch;

/// How long a job that can write has to finish by itself.
const NOTICE: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Counts {
    writers: usize,
    freezes: usize,
}

#[derive(Clone, Default)]
pub struct WriteGate(Arc<watch::Sender<Counts>>);

/// Leave to write beneath the writable paths, until dropped.
pub struct Pass(WriteGate);

/// No `Pass` is given out until this is dropped.
pub struct Freeze(WriteGate);

impl WriteGate {
    pub fn enter(&self) -> Option<Pass> {
        let is_open = self.0.send_if_modified(|counts| {
            counts.writers += usize::from(counts.freezes == 0);
            counts.freezes == 0
        });
        is_open.then(|| Pass(self.clone()))
    }

    pub fn freeze(&self) -> Freeze {
        self.0.send_modify(|counts| counts.freezes += 1);
        Freeze(self.clone())
    }

    async fn until(&self, holds: impl Fn(&Counts) -> bool) {
        let _ = self.0.subscribe().wait_for(holds).await;
    }
}

impl Pass {
    /// Ends when a freeze has waited long enough for this holder.
    pub async fn revoked(&self) {
        loop {
            self.0.until(|counts| counts.freezes > 0).await;
            if tokio::time::timeout(NOTICE, self.0.until(|counts| counts.freezes == 0))
                .await
                .is_err()
            {
                return;
            }
        }
    }
}

impl Freeze {
    /// Ends when the last `Pass` has been dropped.
    pub async fn complete(&self) {
        self.0.until(|counts| counts.writers == 0).await;
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.0.0.send_modify(|counts| counts.writers -= 1);
    }
}

impl Drop for Freeze {
    fn drop(&mut self) {
        self.0.0.send_modify(|counts| counts.freezes -= 1);
    }
}
