//! Which database a data directory goes with. Its `audit.head` and tokens fit no other.

use std::{fs, io::Write};

use anyhow::{Context, ensure};
use flowlink_proto::Secret;

use super::{DataDir, Store};

/// Holds the hash of the shared database's secret.
const MARK_FILE: &str = "postgres.id";
const MOVED_FILE: &str = "flowlink.db.moved";

impl DataDir {
    /// Whether its database is in PostgreSQL.
    pub fn is_shared(&self) -> bool {
        self.path().join(MARK_FILE).exists()
    }

    fn has_own_database(&self) -> bool {
        !self.is_shared() && fs::metadata(self.database()).is_ok_and(|file| file.len() > 0)
    }

    async fn tie_to(&self, store: &Store) -> anyhow::Result<()> {
        let (mark, file) = (store.shared_secret().await?.hash(), self.path().join(MARK_FILE));
        if !self.is_shared() {
            let mut partial = tempfile::NamedTempFile::new_in(self.path())?;
            partial.write_all(mark.as_bytes())?;
            partial.as_file().sync_all()?;
            partial.persist(&file)?;
            self.hand_over(&[MARK_FILE])?;
        }
        ensure!(
            fs::read_to_string(&file)? == mark,
            "{} belongs to another PostgreSQL database: check the database URL, or name a new \
             --data-dir",
            self.path().display()
        );
        Ok(())
    }
}

impl Store {
    /// Opens the database at `url`, or else the one in `dir`. It never starts afresh by mistake.
    pub async fn choose(dir: &DataDir, url: Option<&Secret>) -> anyhow::Result<Self> {
        let shown = dir.path().display();
        let Some(url) = url else {
            ensure!(
                !dir.is_shared(),
                "{shown} belongs to a replica on PostgreSQL: set database_url and nats_url, or \
                 name another --data-dir"
            );
            return Self::open(dir).await;
        };
        ensure!(
            !dir.has_own_database(),
            "{shown} holds a SQLite database: bring it along with `flowlink move-database`, or \
             name another --data-dir"
        );
        ensure!(
            dir.is_shared() || !dir.path().join(DataDir::AUDIT_HEAD).exists(),
            "{shown} has been used with another database: name a new --data-dir"
        );
        let store = Self::open_shared(url).await?;
        dir.tie_to(&store).await?;
        Ok(store)
    }

    /// Moves the database in `dir`, which must have been claimed. Gives the number of rows too.
    pub async fn move_out(dir: &DataDir, url: &Secret) -> anyhow::Result<(Self, u64)> {
        let shown = dir.path().display();
        ensure!(dir.has_own_database(), "there is no SQLite database to move in {shown}");
        let (old, new) = (Self::open(dir).await?, Self::open_shared(url).await?);
        let rows = old.copy_to(&new).await.context("nothing was moved")?;
        old.checkpoint().await?;
        old.pool.close().await;
        dir.tie_to(&new).await?;
        fs::rename(dir.database(), dir.path().join(MOVED_FILE))?;
        Ok((new, rows))
    }
}
