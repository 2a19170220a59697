//! Writes a group of commits to PostgreSQL, where the replicas take turns.
//!
//! One writer at a time keeps the chain whole, and gives each compare-and-swap the meaning that it
//! has in SQLite.

use std::time::Duration;

use flowlink_proto::random_bytes;
use sqlx::{AnyConnection, AssertSqlSafe, FromRow, raw_sql};
use tokio::time::{Instant, sleep};

use super::{Commit, head::HeadFile, record::Position, writer::run};
use crate::{
    clock,
    store::{DataDir, Store, StoreError, sql},
};

/// The anchor's row is the lock, which a replica that hangs loses. The last row is the chain's end.
const TAKE_TURN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '5s';
    SELECT seq, hash FROM audit_anchor FOR UPDATE;
    SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1";

/// How long to go on asking what became of a commit whose answer was lost.
const DOUBT: Duration = Duration::from_secs(30);

pub struct Turns {
    store: Store,
    connection: Option<AnyConnection>,
    head: HeadFile,
    /// This writer's row in `receipts`, which holds the last turn that it committed.
    name: String,
    turn: i64,
}

type Written = (Vec<bool>, Option<Position>);

impl Turns {
    pub fn open(store: &Store, dir: &DataDir) -> anyhow::Result<Self> {
        let (head, name) = (HeadFile::open(dir)?, hex::encode(random_bytes::<8>()));
        Ok(Self { store: store.clone(), connection: None, head, name, turn: 0 })
    }

    /// Gives, for each commit, whether its compare-and-swap held. None is applied twice.
    pub async fn write(&mut self, commits: &[Commit]) -> Result<Vec<bool>, StoreError> {
        self.turn += 1;
        let (store, started, mut unanswered) = (self.store.clone(), Instant::now(), None);
        loop {
            // A kept connection may be from before a restart.
            let was_kept = self.connection.is_some();
            let error = match store.in_time(self.try_write(commits, &mut unanswered)).await {
                Ok((held, end)) => {
                    self.witness(end);
                    return Ok(held);
                }
                Err(error) => error,
            };
            let is_in_doubt = unanswered.is_some() && started.elapsed() < DOUBT;
            if !(error.is_passing() && (was_kept || is_in_doubt)) {
                return Err(error);
            }
            if !was_kept {
                sleep(Duration::from_millis(100)).await;
            }
        }
    }

    /// A failure drops the connection, and with it the aborted transaction.
    async fn try_write(
        &mut self,
        commits: &[Commit],
        unanswered: &mut Option<Written>,
    ) -> Result<Written, StoreError> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.store.connection().await?,
        };
        let ends = raw_sql(TAKE_TURN).fetch_all(&mut connection).await?;
        self.witness(ends.last().map(Position::from_row).transpose()?);
        let Self { name, turn, .. } = &*self;
        // The earlier try has let go of the lock, so its fate is settled.
        if let Some(written) = unanswered {
            let receipt =
                sql!("SELECT 1 FROM receipts WHERE writer = $1 AND turn = $2", name, *turn);
            if !receipt.query().fetch_all(&mut connection).await?.is_empty() {
                return Ok(written.clone());
            }
            *unanswered = None;
        }
        let written = run(&mut connection, commits, self.head.latest()).await?;
        *unanswered = Some(written.clone());
        let commit = format!(
            "INSERT INTO receipts VALUES ('{name}', {turn}, {}) ON CONFLICT (writer)
             DO UPDATE SET turn = excluded.turn, at = excluded.at; COMMIT",
            clock::now().as_millisecond()
        );
        raw_sql(AssertSqlSafe(commit)).execute(&mut connection).await?;
        self.connection = Some(connection);
        Ok(written)
    }

    /// The note only moves forward, so records removed from the end leave a gap for good.
    fn witness(&mut self, end: Option<Position>) {
        if let Some(end) = end.filter(|end| end.seq > self.head.latest().seq) {
            self.head.advance(end, true);
        }
    }
}
