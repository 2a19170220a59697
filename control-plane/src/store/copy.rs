//! Copies every table between SQLite and PostgreSQL, and checks the copy before it commits.
//!
//! The tables and their columns come from the databases themselves, so a new one cannot be missed.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, bail, ensure};
use futures_util::TryStreamExt;
use ring::digest::{SHA256, digest};
use sqlx::{
    AnyConnection, AssertSqlSafe, Column, Row, TypeInfo, ValueRef, any::AnyRow, query_scalar,
    raw_sql,
};

use super::{Statement, Store, Value, postgres, sql, sqlite, to_packed};

const VALUES_AT_ONCE: usize = 2000;
const BYTES_AT_ONCE: usize = 4 << 20;

/// A table's content, whatever the order of its rows.
#[derive(Debug, Default, PartialEq, Eq)]
struct Tally {
    rows: u64,
    hashes: u128,
}

impl Tally {
    /// Gives the row's size.
    fn add(&mut self, row: &[Option<Value>]) -> usize {
        let (packed, mut hash) = (to_packed(&row), [0; 16]);
        hash.copy_from_slice(&digest(&SHA256, &packed).as_ref()[..16]);
        self.rows += 1;
        self.hashes = self.hashes.wrapping_add(u128::from_le_bytes(hash));
        packed.len()
    }
}

impl Store {
    /// Writes a consistent SQLite copy of the database into an empty file, while writes go on.
    pub async fn back_up(&self, file: &Path) -> anyhow::Result<()> {
        if !self.is_shared {
            sql!("VACUUM INTO $1", &*file.to_string_lossy()).query().execute(&self.pool).await?;
            return Ok(());
        }
        let backup = Self { pool: sqlite::connect(file).await?, is_shared: false };
        let copied = async {
            backup.migrate().await?;
            self.copy_to(&backup).await?;
            // What is restored from it is a new installation, with no replicas yet.
            let forget = "DELETE FROM replicas; DELETE FROM receipts; DELETE FROM shared_secret";
            raw_sql(forget).execute(&backup.pool).await?;
            anyhow::Ok(backup.checkpoint().await?)
        };
        let copied = copied.await;
        backup.pool.close().await;
        copied
    }

    /// Fills an unused database of the other kind, all or nothing, and gives the number of rows.
    /// A target that already holds just this copy is left as it is.
    pub async fn copy_to(&self, target: &Self) -> anyhow::Result<u64> {
        let tables = if self.is_shared { tables(target, self) } else { tables(self, target) };
        let tables = tables.await?;
        let snapshot =
            if self.is_shared { "BEGIN ISOLATION LEVEL REPEATABLE READ" } else { "BEGIN" };
        let (mut from, mut to) =
            (self.pool.begin_with(snapshot).await?, target.pool.begin().await?);
        // Every start of a server leaves a record.
        let is_unused = target.number(sql!("SELECT MAX(seq) FROM audit")).await? == 0;
        for table in tables.iter().rev().filter(|_| is_unused) {
            raw_sql(AssertSqlSafe(format!("DELETE FROM \"{table}\""))).execute(&mut *to).await?;
        }
        let mut rows = 0;
        for table in &tables {
            let sent = read(&mut from, table, is_unused.then_some(&mut *to)).await;
            let sent = sent.with_context(|| format!("cannot copy the table {table}"))?;
            if read(&mut to, table, None).await? != sent {
                ensure!(is_unused, "a control plane has used that database: name an empty one");
                bail!("the copy of the table {table} differs from the original");
            }
            rows += sent.rows;
        }
        to.commit().await?;
        Ok(rows)
    }
}

/// In the order of their making, so that each comes after those that it refers to.
async fn tables(file: &Store, server: &Store) -> anyhow::Result<Vec<String>> {
    let ordered: Vec<String> = query_scalar(sqlite::TABLES).fetch_all(&file.pool).await?;
    let others: Vec<String> = query_scalar(postgres::TABLES).fetch_all(&server.pool).await?;
    let [ours, theirs] = [&ordered, &others].map(BTreeSet::from_iter);
    if let Some(table) = ours.symmetric_difference(&theirs).next() {
        bail!("the table {table} is not FlowLink's, and would be left behind: drop it first");
    }
    Ok(ordered)
}

/// Reads a whole table, and inserts its rows into `target` if there is one.
async fn read(
    source: &mut AnyConnection,
    table: &str,
    mut target: Option<&mut AnyConnection>,
) -> sqlx::Result<Tally> {
    let mut rows = sqlx::query(AssertSqlSafe(format!("SELECT * FROM \"{table}\""))).fetch(source);
    let (mut tally, mut batch) = (Tally::default(), Batch::default());
    while let Some(row) = rows.try_next().await? {
        let values = (0..row.len()).map(|index| value(&row, index));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        let size = tally.add(&values);
        let Some(target) = &mut target else { continue };
        batch.add(&row, values, size);
        if batch.values.len() >= VALUES_AT_ONCE || batch.bytes >= BYTES_AT_ONCE {
            std::mem::take(&mut batch).insert(target, table).await?;
        }
    }
    if let Some(target) = target.filter(|_| !batch.rows.is_empty()) {
        batch.insert(target, table).await?;
    }
    Ok(tally)
}

fn value(row: &AnyRow, index: usize) -> sqlx::Result<Option<Value>> {
    let raw = row.try_get_raw(index)?;
    Ok(Some(match raw.type_info().name() {
        _ if raw.is_null() => return Ok(None),
        "TEXT" => row.try_get::<String, _>(index)?.into(),
        "BLOB" => row.try_get::<Vec<u8>, _>(index)?.into(),
        _ => row.try_get::<i64, _>(index)?.into(),
    }))
}

#[derive(Default)]
struct Batch {
    columns: Vec<String>,
    rows: Vec<String>,
    values: Vec<Value>,
    bytes: usize,
}

impl Batch {
    fn add(&mut self, row: &AnyRow, values: Vec<Option<Value>>, size: usize) {
        if self.columns.is_empty() {
            self.columns = row.columns().iter().map(|it| format!("\"{}\"", it.name())).collect();
        }
        // SQLite's nulls have no type, and PostgreSQL takes none of the wrong type.
        let places = values.into_iter().map(|value| {
            let Some(value) = value else { return "NULL".to_owned() };
            self.values.push(value);
            format!("${}", self.values.len())
        });
        let places = places.collect::<Vec<_>>().join(", ");
        self.rows.push(format!("({places})"));
        self.bytes += size;
    }

    async fn insert(self, target: &mut AnyConnection, table: &str) -> sqlx::Result<()> {
        let (columns, rows) = (self.columns.join(", "), self.rows.join(", "));
        let text = AssertSqlSafe(format!("INSERT INTO \"{table}\" ({columns}) VALUES {rows}"));
        Statement::new(text, self.values).query().persistent(false).execute(target).await.map(drop)
    }
}
