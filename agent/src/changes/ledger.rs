//! The agent's account of changes: starts each once, and answers for it afterwards.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use flowlink_proto::{
    Excerpt, Grant, Outcome, Page, Refusal, RefusalKind, RequestId, Status, Stream, Waiver,
    limits::FILE_BYTES,
    wire::{Approved, Patience},
};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{
    Change,
    journal::{self, Entry, Record},
    supervisor::{self, Task},
};
use crate::{
    files::blocking,
    host::{Regime, Site},
    jobs::{Queue, WriteGate},
    link::Hold,
    output::Kept,
    run::Runner,
    state::StateDir,
};

/// The journal is pruned once this much has been settled. Each change counts for 1 MiB more than it holds.
const PRUNE_EVERY_BYTES: u64 = 64 * 1024 * 1024;

pub struct Ledger {
    state: StateDir,
    site: Site,
    /// Changes have a queue of their own, so that reads cannot keep a fix waiting.
    queue: Queue,
    gate: WriteGate,
    /// Every change that is queued or has a live supervisor. The journal speaks for the rest.
    live: Mutex<HashMap<RequestId, Live>>,
    settled_bytes: AtomicU64,
}

#[derive(Clone)]
struct Live {
    /// Closes when the change is no longer live. It holds a refusal that came before the journal.
    ended: watch::Receiver<Option<Refusal>>,
    cancel: CancellationToken,
}

impl Ledger {
    /// Takes over the changes that an earlier agent left running.
    pub fn open(state: StateDir, site: Site, gate: WriteGate) -> Arc<Self> {
        let ledger = Arc::new(Self {
            state,
            site,
            queue: Queue::default(),
            gate,
            live: Mutex::default(),
            settled_bytes: 0.into(),
        });
        for (id, entry) in journal::running(&ledger.state) {
            let freeze = entry.freezes_writes().then(|| ledger.gate.freeze());
            ledger.track(&id, |cancel| async move {
                follow(entry, &cancel).await;
                drop(freeze);
                Ok(())
            });
        }
        tokio::spawn(tidy_hourly(ledger.state.clone()));
        ledger
    }

    fn live(&self) -> MutexGuard<'_, HashMap<RequestId, Live>> {
        self.live.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts `work` as the life of `id`, unless `id` is live already.
    fn track<F: Future<Output = Result<(), Refusal>> + Send + 'static>(
        self: &Arc<Self>,
        id: &RequestId,
        work: impl FnOnce(CancellationToken) -> F,
    ) -> Live {
        let mut all = self.live();
        let live = all.entry(id.clone()).or_insert_with(|| {
            let ((report, ended), cancel) = (watch::channel(None), CancellationToken::new());
            let (ledger, id, work) = (self.clone(), id.clone(), work(cancel.clone()));
            tokio::spawn(async move {
                report.send_replace(work.await.err());
                ledger.live().remove(&id);
            });
            Live { ended, cancel }
        });
        live.clone()
    }

    pub async fn apply(
        self: &Arc<Self>,
        id: &RequestId,
        approved: Approved,
        runner: Arc<Runner>,
        regime: Arc<Regime>,
        patience: Patience,
        hold: &mut Hold,
    ) -> Result<Outcome, Refusal> {
        let (ledger, entry) = (self.clone(), Entry::new(&self.state, id));
        let live = self.track(id, |cancel| async move {
            ledger.run(entry, approved, &runner, regime, &cancel).await
        });
        self.outcome(id, Some(live), patience, hold).await
    }

    async fn run(
        &self,
        entry: Entry,
        approved: Approved,
        runner: &Runner,
        regime: Arc<Regime>,
        cancel: &CancellationToken,
    ) -> Result<(), Refusal> {
        let known = entry.clone();
        if blocking(move || known.record()).await.is_some() {
            return Ok(());
        }
        let mut ticket = self.queue.join()?;
        cancel.run_until_cancelled(ticket.turn()).await;

        let (state, action, waiver, terms) =
            (self.state.clone(), approved.action, approved.waiver, regime.terms.clone());
        let (change, freezes) = blocking(move || {
            let change = Change::assess(action, &regime, &state, waiver.is_none())?;
            let freezes = change.needs_freeze(regime.view.reach());
            Ok::<_, Refusal>((change, freezes))
        })
        .await?;
        if waiver.is_some() && change.waiver != waiver {
            return Err(Refusal::new(
                RefusalKind::Conflict,
                "Nothing ran: this change now needs a person's approval",
            )
            .next("Make the request again."));
        }
        let is_unattended = matches!(waiver, Some(Waiver::Writable | Waiver::AllowRule));
        let pass = is_unattended.then(|| self.gate.enter()).flatten();
        if waiver == Some(Waiver::Writable) && pass.is_none() {
            return Err(Refusal::new(RefusalKind::Conflict, "Unattended writes are paused while an approved command uses files in the writable paths")
                .next("Try again when that command has ended."));
        }
        let freeze = freezes.then(|| self.gate.freeze());
        if let Some(freeze) = &freeze {
            cancel.run_until_cancelled(freeze.complete()).await;
        }
        if cancel.is_cancelled() {
            return forestall(entry).await;
        }

        let task = Task {
            entry: entry.clone(),
            work: change.work,
            bindings: approved.bindings,
            roots: change.roots,
            promises_undo: !approved.undo_paths.is_empty(),
            waiver,
            may_write: pass.is_some(),
            terms,
            site: self.site.clone(),
        };
        let opened = entry.clone();
        let lock =
            blocking(move || opened.open(freezes)).await.map_err(|error| unjournalled(&error))?;
        let launched = supervisor::launch(runner, task, lock).await;
        follow(entry.clone(), cancel).await;
        if blocking(move || entry.record()).await.is_some() {
            return Ok(());
        }
        Err(unjournalled(&launched.err().unwrap_or_else(|| {
            std::io::Error::other("its supervisor could not write to the journal")
        })))
    }

    /// Makes sure that a change ends, or never starts.
    pub async fn cancel(
        self: &Arc<Self>,
        id: &RequestId,
        patience: Patience,
        hold: &mut Hold,
    ) -> Result<Outcome, Refusal> {
        let live = self.track(id, |_| forestall(Entry::new(&self.state, id)));
        live.cancel.cancel();
        self.outcome(id, Some(live), patience, hold).await.or_else(|refusal| as_failure(&refusal))
    }

    pub async fn wait(
        &self,
        id: &RequestId,
        patience: Patience,
        hold: &mut Hold,
    ) -> Result<Outcome, Refusal> {
        let live = self.live().get(id).cloned();
        self.outcome(id, live, patience, hold).await.or_else(|refusal| as_failure(&refusal))
    }

    async fn outcome(
        &self,
        id: &RequestId,
        live: Option<Live>,
        patience: Patience,
        hold: &mut Hold,
    ) -> Result<Outcome, Refusal> {
        let mut is_running = false;
        if let Some(mut live) = live {
            let closing = async { while live.ended.changed().await.is_ok() {} };
            is_running = tokio::time::timeout(Duration::from_millis(patience.wait_ms), closing)
                .await
                .is_err();
            live.ended.borrow().clone().map_or(Ok(()), Err)?;
        }
        hold.make_room(patience.max_output as u64).await;
        let (entry, id) = (Entry::new(&self.state, id), id.clone());
        blocking(move || {
            let so_far =
                Record { result: Ok(Outcome::new(Status::Running, Grant::Admin)), is_whole: false };
            let record =
                if is_running { so_far } else { entry.record().ok_or_else(|| unknown(&id))? };
            let mut outcome = record.result?;
            Kept::load(&entry.directory).fill(
                &mut outcome,
                if record.is_whole { 2 * FILE_BYTES } else { patience.max_output },
            );
            Ok(outcome)
        })
        .await
    }

    pub async fn page(
        &self,
        id: &RequestId,
        stream: Stream,
        offset: u64,
        limit: usize,
    ) -> Result<Page, Refusal> {
        let (finished, entry, id) =
            (!self.live().contains_key(id), Entry::new(&self.state, id), id.clone());
        blocking(move || {
            if finished && !entry.directory.exists() {
                return Err(unknown(&id));
            }
            Ok(Kept::load(&entry.directory).page(stream, offset, limit, finished))
        })
        .await
    }

    pub async fn settle(&self, id: &RequestId) {
        let (entry, state) = (Entry::new(&self.state, id), self.state.clone());
        let weight = blocking(move || entry.settle()).await + 1024 * 1024;
        let is_due = self.settled_bytes.fetch_add(weight, Relaxed) + weight > PRUNE_EVERY_BYTES;
        if is_due {
            self.settled_bytes.store(0, Relaxed);
        }
        tokio::task::spawn_blocking(
            move || if is_due { tidy(&state) } else { drop(state.fill_reserve()) },
        );
    }
}

/// Waits for the supervisor, and passes a cancellation on to it.
async fn follow(entry: Entry, cancel: &CancellationToken) {
    let waited = entry.clone();
    let passing_on = async {
        cancel.cancelled().await;
        loop {
            if entry
                .supervisor()
                .is_some_and(|pid| nix::sys::signal::kill(pid, supervisor::CANCEL).is_ok())
            {
                return std::future::pending().await;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        () = blocking(move || waited.wait()) => {}
        () = passing_on => {}
    }
}

/// Records a change that has not started as cancelled, so that it never will.
async fn forestall(entry: Entry) -> Result<(), Refusal> {
    let outcome = Outcome {
        notes: vec!["It was cancelled before it started.".into()],
        ..Outcome::new(Status::Cancelled, Grant::Sealed)
    };
    blocking(move || {
        if entry.record().is_none() {
            entry
                .finish(&Record { result: Ok(outcome), is_whole: false })
                .map_err(|error| unjournalled(&error))?;
            entry.settle();
        }
        Ok(())
    })
    .await
}

fn tidy(state: &StateDir) {
    journal::prune(state);
    let _ = state.fill_reserve();
}

async fn tidy_hourly(state: StateDir) {
    loop {
        let state = state.clone();
        blocking(move || tidy(&state)).await;
        tokio::time::sleep(Duration::from_hours(1)).await;
    }
}

/// To one who asks later, a change that was refused has simply failed.
fn as_failure(refusal: &Refusal) -> Result<Outcome, Refusal> {
    if refusal.kind == RefusalKind::UnknownRequest {
        return Err(refusal.clone());
    }
    Ok(Outcome {
        stderr: Excerpt::whole(refusal.explained()),
        ..Outcome::new(Status::Failed, Grant::Sealed)
    })
}

fn unknown(id: &RequestId) -> Refusal {
    Refusal::new(
        RefusalKind::UnknownRequest,
        format!("The agent has no job {id}: its output has expired, or the agent has restarted"),
    )
}

fn unjournalled(cause: &std::io::Error) -> Refusal {
    Refusal::new(
        RefusalKind::Unavailable,
        format!("Nothing ran, because the change could not be recorded on the host: {cause}"),
    )
    .next("An operator can run `flowlink-agent doctor` there.")
}
