//! Runs the tests' control planes on PostgreSQL, where the environment names a server for that.

use std::{env, process::Command};

use flowlink_proto::sha256_hex;

use crate::{Scratch, run};

/// Gives the control plane in `home` a database of its own, the same at each start.
pub(crate) fn use_if_named(command: &mut Command, home: &Scratch) {
    let Ok(server) = env::var("FLOWLINK_TEST_POSTGRES") else { return };
    let name = format!("test_{:.16}", sha256_hex(home.root().as_bytes()));
    if !home.has("data/postgres.id") {
        let create = format!("CREATE DATABASE {name}");
        run(Command::new("psql").args(["-Xc", &create, &format!("{server}/postgres")])).success();
    }
    command.env("FLOWLINK_DATABASE_URL", format!("{server}/{name}"));
    command.env("FLOWLINK_NATS_URL", env::var("FLOWLINK_TEST_NATS").unwrap());
}
