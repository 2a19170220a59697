//! The database. Reads go through [`Store`]; every write goes through the audit log's ledger.

mod columns;
mod data_dir;
mod reserve;
mod sqlite;
mod statement;

use std::sync::Arc;

pub use columns::{Columns, to_json, to_packed};
pub use data_dir::DataDir;
use flowlink_proto::{Refusal, RefusalKind};
pub use reserve::Reserve;
pub use sqlite::set_durable;
use sqlx::{
    AnyConnection, AnyPool, FromRow,
    any::AnyRow,
    migrate::{Migration, MigrationType, Migrator},
};
pub(crate) use statement::sql;
pub use statement::{Statement, Value};

const MIGRATIONS: &[(&str, &str)] =
    &[("initial", include_str!("../../migrations/0001_initial.sql"))];

#[derive(Clone, Debug, thiserror::Error)]
#[error("the control plane's database failed: {0}")]
pub struct StoreError(Arc<sqlx::Error>);

impl StoreError {
    pub fn is_duplicate(&self) -> bool {
        self.0.as_database_error().is_some_and(sqlx::error::DatabaseError::is_unique_violation)
    }

    pub fn is_disk_full(&self) -> bool {
        self.0
            .as_database_error()
            .and_then(sqlx::error::DatabaseError::code)
            .is_some_and(|code| sqlite::OUT_OF_SPACE.contains(&&*code))
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self(Arc::new(error))
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::new(RefusalKind::Unavailable, format!("Refused, because {error}")).next(
            "Nothing is done without an audit record. Ask the operator to check the control \
             plane's disk and log.",
        )
    }
}

#[derive(Clone, Debug)]
pub struct Store {
    pool: AnyPool,
}

impl Store {
    /// Opens the database in `dir`, making or migrating it as needed.
    pub async fn open(dir: &DataDir) -> anyhow::Result<Self> {
        let store = Self::open_existing(dir).await?;
        let migrations = (1..).zip(MIGRATIONS).map(|(version, &(name, text))| {
            let text = sqlx::SqlStr::from_static(text);
            Migration::new(version, name.into(), MigrationType::Simple, text, false)
        });
        Migrator::with_migrations(migrations.collect()).run(&store.pool).await?;
        Ok(store)
    }

    /// Opens the database as it is, to read beside a server that may be running.
    pub async fn open_existing(dir: &DataDir) -> anyhow::Result<Self> {
        Ok(Self { pool: sqlite::connect(&dir.database()).await? })
    }

    pub async fn all<T>(&self, statement: Statement) -> Result<Vec<T>, StoreError>
    where
        T: for<'r> FromRow<'r, AnyRow>,
    {
        let rows = statement.query().fetch_all(&self.pool).await?;
        Ok(rows.iter().map(T::from_row).collect::<Result<_, _>>()?)
    }

    pub async fn first<T>(&self, statement: Statement) -> Result<Option<T>, StoreError>
    where
        T: for<'r> FromRow<'r, AnyRow>,
    {
        let row = statement.query().fetch_optional(&self.pool).await?;
        Ok(row.as_ref().map(T::from_row).transpose()?)
    }

    /// The single number that `statement` selects, or 0 if it selects none.
    pub async fn number(&self, statement: Statement) -> Result<i64, StoreError> {
        let row: Option<(Option<i64>,)> = self.first(statement).await?;
        Ok(row.and_then(|(number,)| number).unwrap_or(0))
    }

    /// A connection of its own, for the ledger.
    pub async fn connection(&self) -> Result<AnyConnection, StoreError> {
        Ok(self.pool.acquire().await?.detach())
    }
}
