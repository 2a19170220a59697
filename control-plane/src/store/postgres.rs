//! All that is particular to PostgreSQL, which replicas share.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use flowlink_proto::Secret;
use sqlx::{
    AnyConnection, AnyPool, ConnectOptions, Connection,
    any::{AnyConnectOptions, AnyPoolOptions},
    postgres::{PgConnectOptions, PgSslMode},
};
use tokio::time::timeout;
use url::Url;

use super::{Store, StoreError, sql};

const CONNECTIONS: u32 = 8;
const CONNECT_WITHIN: Duration = Duration::from_secs(5);
/// A server that has vanished closes no connection, so each wait needs an end.
pub const ANSWER_WITHIN: Duration = Duration::from_secs(15);

/// The classes of SQLSTATE for a broken connection and for a server that is stopping or starting,
/// and the codes for a transaction that idled too long and for a primary that became a standby.
pub const PASSING: [&str; 4] = ["08", "57P", "25P03", "25006"];

pub const TABLES: &str = "SELECT CAST(tablename AS TEXT) FROM pg_tables
    WHERE schemaname = current_schema() AND tablename <> '_sqlx_migrations'";

/// Makes text sort and fold case as in SQLite, whatever the database's locale.
pub fn in_dialect(migration: &str) -> String {
    migration.replace(" TEXT", " TEXT COLLATE \"C\"")
}

/// The address to connect to, and a way to name it that holds no password.
fn read_url(url: &Secret) -> anyhow::Result<(Url, String)> {
    let url = url.expose().trim().parse::<Url>().ok();
    let mut url = url.filter(|url| matches!(url.scheme(), "postgres" | "postgresql")).context(
        "the database URL must look like postgres://USER:PASSWORD@HOST/DATABASE, with any \
         punctuation in the password percent-encoded",
    )?;
    let options = PgConnectOptions::from_url(&url).context("cannot read the database URL")?;
    let host = options.get_host();
    let is_local = options.get_socket().is_some()
        || host.starts_with('/')
        || matches!(host, "localhost" | "127.0.0.1" | "::1" | "[::1]");
    // The library's default would trust any certificate, or go without.
    let is_default = matches!(options.get_ssl_mode(), PgSslMode::Prefer)
        && !url.query_pairs().any(|(key, _)| key == "sslmode");
    let mut place = format!("{host}:{}", options.get_port());
    if is_default && !is_local {
        url.query_pairs_mut().append_pair("sslmode", "verify-full");
        place.push_str(" with sslmode=verify-full");
    }
    Ok((url, place))
}

pub async fn connect(url: &Secret) -> anyhow::Result<AnyPool> {
    sqlx::any::install_default_drivers();
    let (url, place) = read_url(url)?;
    let options = AnyConnectOptions::from_url(&url)?.disable_statement_logging();
    // A pool would retry, and then report only a timeout.
    let mut first = connect_once(&options).await.map_err(|error| {
        anyhow!(
            "cannot connect to PostgreSQL at {place}: {error}. Check that it is running, and the \
             database URL"
        )
    })?;
    let encoding: String = sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut first).await?;
    first.close().await?;
    ensure!(
        matches!(&*encoding, "UTF8" | "SQL_ASCII"),
        "the database's encoding is {encoding}, which cannot hold every command: make one with \
         `createdb --encoding UTF8 --template template0`"
    );
    let pool = AnyPoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(CONNECT_WITHIN);
    Ok(pool.connect_lazy_with(options))
}

pub async fn connect_once(options: &AnyConnectOptions) -> sqlx::Result<AnyConnection> {
    timeout(CONNECT_WITHIN, options.connect()).await.unwrap_or_else(|_| Err(silence()))
}

pub fn silence() -> sqlx::Error {
    sqlx::Error::Io(std::io::ErrorKind::TimedOut.into())
}

impl Store {
    /// What the replicas of this database have in common. The first to ask makes it.
    pub async fn shared_secret(&self) -> Result<Secret, StoreError> {
        let upsert = "INSERT INTO shared_secret VALUES (1, $1)
            ON CONFLICT (id) DO UPDATE SET id = 1 RETURNING secret";
        let stored = self.all::<(String,)>(sql!(upsert, Secret::random("").expose())).await?.pop();
        Ok(stored.ok_or(sqlx::Error::RowNotFound)?.0.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_machine_must_show_a_good_certificate_unless_the_url_says_otherwise() {
        let query = |url: &str| {
            let (url, place) = read_url(&url.to_owned().into()).unwrap();
            assert!(!place.contains("hunter2"));
            url.query().unwrap_or_default().to_owned()
        };
        assert_eq!(query("postgres://me:hunter2@db.example/x"), "sslmode=verify-full");
        assert_eq!(query("postgres://db.example/x?sslmode=disable"), "sslmode=disable");
        assert_eq!(query("postgres://me:hunter2@127.0.0.1/x"), "");
    }
}
