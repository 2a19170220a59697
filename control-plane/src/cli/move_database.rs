//! `flowlink move-database`.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use flowlink_proto::Secret;
use serde_json::json;

use super::Operator;
use crate::{
    audit,
    server::Config,
    store::{DataDir, Store},
};

#[derive(Args)]
pub struct MoveDatabase {
    /// The settings file [default: /etc/flowlink/server.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// An empty PostgreSQL database [default: the one in the settings file]
    #[arg(long, value_name = "URL", env = "FLOWLINK_DATABASE_URL", hide_env_values = true)]
    database_url: Option<Secret>,
}

impl MoveDatabase {
    pub async fn run(self, operator: &Operator) -> anyhow::Result<()> {
        let config = Config::load(self.config.as_deref())?;
        let url = self.database_url.or(config.database_url).context(
            "name the PostgreSQL database: set FLOWLINK_DATABASE_URL, or database_url in server.toml",
        )?;
        let dir = DataDir::locate(operator.common.data_dir.clone().or(config.data_dir))?;
        let _claim = dir.claim().await?;
        let (store, rows) = Store::move_out(&dir, &url).await?;
        let verification = audit::verify(&store, &dir, None).await?;
        let text = || {
            format!(
                "Moved {rows} rows to PostgreSQL.\n{verification}\n\
                 Start the control plane with database_url and nats_url."
            )
        };
        Ok(operator.show(&json!({ "rows": rows, "audit": verification }), text)?)
    }
}
