//! Credentials, TLS, and what an operator is told of a set-up that cannot work.

use flowlink_tests::{Account, Authority, Process, Scratch, assert_has, run};

use super::services::{Nats, Postgres, first_replica, free_port};
use crate::stage::as_root;

fn serve(
    home: &Scratch,
    database_url: Option<&str>,
    nats_url: Option<&str>,
) -> std::process::Command {
    let mut command = Account::Current.command("flowlink", home);
    command.args(["serve", "--listen", "127.0.0.1:0", "--data-dir", &home.path("data")]);
    command.envs(database_url.map(|url| ("FLOWLINK_DATABASE_URL", url)));
    command.envs(nats_url.map(|url| ("FLOWLINK_NATS_URL", url)));
    command
}

#[test]
fn a_set_up_that_cannot_work_is_refused_by_name_and_shows_no_password() {
    let (postgres, mut nats) = (Postgres::start(), Nats::start(""));
    let (database, bus) = (&*postgres.url(), &*nats.url());
    let refusal = |home: &Scratch, database_url, nats_url, parts: &[&str]| {
        let ran = run(&mut serve(home, database_url, nats_url));
        assert_has(ran.failure(), parts);
        assert!(!ran.stderr.contains("hunter2"), "{ran:?}");
    };
    let (home, port) = (Scratch::new(), free_port());
    let closed = format!("postgres://me:hunter2@127.0.0.1:{port}/x");
    refusal(&home, Some(database), None, &["set nats_url"]);
    refusal(&home, None, Some(bus), &["set database_url"]);
    refusal(&home, Some("mysql://me:hunter2@127.0.0.1/x"), Some(bus), &["postgres://"]);
    refusal(&home, Some(&closed), Some(bus), &["PostgreSQL at 127.0.0.1", "refused"]);
    refusal(&home, Some(database), Some("http://me:hunter2@127.0.0.1"), &["nats://"]);
    refusal(&home, None, None, &["belongs to a replica"]);
    postgres.sql("CREATE DATABASE other").success();
    let other = format!("{}/other", postgres.server_url());
    refusal(&home, Some(&other), Some(bus), &["another PostgreSQL database"]);
    let stale = Scratch::new();
    stale.write("data/audit.head", "{}");
    refusal(&stale, Some(database), Some(bus), &["used with another database"]);
    nats.crash();
    let closed_bus = format!("nats://me:hunter2@127.0.0.1:{}", nats.port);
    refusal(&home, Some(database), Some(&closed_bus), &["NATS at 127.0.0.1"]);
}

#[test]
fn both_connections_take_tls_and_passwords_from_the_settings_file() {
    let (authority, mut postgres, home) =
        (Authority::named("Test"), Postgres::start(), Scratch::new());
    authority.issue("localhost", 2100);
    let (files, data) = (authority.files.root(), postgres.home.path("pg"));
    postgres.sql("CREATE ROLE me LOGIN PASSWORD 'p@ss'").success();
    postgres.sql("CREATE DATABASE mine OWNER me").success();
    postgres.crash();
    as_root(&format!(
        "cd {data} && install -o postgres -m 600 {files}/key.pem server.key && \
         cp {files}/cert.pem server.crt && echo ssl=on >>postgresql.conf && \
         echo hostssl all all all scram-sha-256 >pg_hba.conf"
    ))
    .success();
    postgres.restart();
    let nats = Nats::start(&format!(
        "tls {{ cert_file: '{files}/cert.pem', key_file: '{files}/key.pem' }}\n\
         authorization {{ user: me, password: 'p@ss' }}"
    ));
    let config = format!(
        "database_url = 'postgres://me:p%40ss@localhost:{}/mine?sslmode=verify-full'\n\
         nats_url = 'tls://me:p%40ss@localhost:{}'",
        postgres.port, nats.port
    );
    let mut command = serve(&home, None, None);
    command.args(["--config", &home.write("server.toml", config)]);
    assert_has(run(&mut command).failure(), &["PostgreSQL", "certificate"]);
    let server = Process::start(command.env("SSL_CERT_FILE", authority.files.path("ca.pem")));
    assert_has(&server.line(), &["listening"]);
    assert!(!server.log().contains("p%40ss") && !server.log().contains("p@ss"));
}

#[test]
fn text_sorts_by_its_bytes_whatever_the_databases_locale() {
    let (postgres, nats) = (Postgres::start(), Nats::start(""));
    let server = first_replica(&postgres.url(), &nats.url(), &[]);
    let (invite, names) = (server.invite(&["--uses", "4"]), ["Web", "a-2", "a1", "a_0"]);
    for name in names {
        flowlink_tests::Agent::new(name, &flowlink_tests::Setup::default()).join(&invite).success();
    }
    let listed = server.operate(&["agents"]);
    assert!(names.map(|name| listed.success().find(&format!("\n{name} ")).unwrap()).is_sorted());
}
