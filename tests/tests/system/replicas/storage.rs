//! The tests of what is stored, run again with PostgreSQL in place of SQLite.

use flowlink_tests::{binary, builder, run};

use super::services::{Nats, Postgres};

fn run_on_postgres(target: &[&str], filters: &[&str]) {
    let (postgres, nats) = (Postgres::start(), Nats::start(""));
    let mut tests = builder(env!("CARGO"));
    tests.args(["test", "--workspace"]).args(target).arg("--").args(filters);
    tests.env("FLOWLINK_BIN_DIR", binary("flowlink").parent().unwrap());
    tests
        .env("FLOWLINK_TEST_POSTGRES", postgres.server_url())
        .env("FLOWLINK_TEST_NATS", nats.url());
    run(&mut tests).success();
    let databases = postgres.sql("SELECT COUNT(*) FROM pg_database WHERE datname LIKE 'test%'");
    assert!(databases.success().trim().parse::<u32>().unwrap() > 10, "{databases:?}");
}

#[test]
fn the_audit_logs_own_tests_pass_on_postgresql() {
    run_on_postgres(&["--lib"], &["audit::tests"]);
}

#[test]
fn the_black_box_tests_of_the_control_plane_pass_on_postgresql() {
    // The two that are left out read SQLite's file.
    let modules = "approvals:: bad_input:: freeze:: invites:: lifecycle:: links:: operator:: \
        records:: refusals:: requests:: rollouts:: selectors:: tls:: tokens:: undo:: \
        --skip finds_an_edit_to_the_file --skip never_stored_listed_or_logged";
    run_on_postgres(&["--test", "blackbox"], &modules.split(' ').collect::<Vec<_>>());
}
