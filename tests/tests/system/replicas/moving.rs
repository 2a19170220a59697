//! From SQLite to PostgreSQL, and back through a backup.

use flowlink_tests::{Account, Ran, Scratch, Server, Setup, assert_has, run};
use nix::sys::signal::Signal;
use serde_json::json;

use super::services::{Nats, Postgres, first_replica};

fn offline(home: &Scratch, arguments: &[&str]) -> Ran {
    let mut command = Account::Current.command("flowlink", home);
    run(command.args(arguments).args(["--data-dir", &home.path("data")]))
}

fn move_to(url: &str, server: &Server) -> Ran {
    offline(&server.home, &["move-database", "--database-url", url])
}

#[test]
fn tokens_agents_requests_the_authority_and_the_log_survive_the_move_and_a_backup() {
    let (postgres, nats, files) = (Postgres::start(), Nats::start(""), Scratch::new());
    let (mut stack, database, bus) = (Setup::default().tls().start(), postgres.url(), nats.url());
    let write = |name, content: &str| {
        stack
            .assistant
            .call("flowlink_write", json!({"path": files.path(name), "content": content}))
    };
    let large = "é\n".repeat(2 << 20);
    let (done, waiting) = (write("done", "text"), write("waiting", &large));
    stack.approve(&done).success();
    for _ in 0..300 {
        stack.admin.call("flowlink_agents", json!({})).success();
    }
    let log = stack.server.operate(&["audit", "export"]);
    assert_has(move_to(&database, &stack.server).failure(), &["stop it"]);
    stack.server.stop(Signal::SIGTERM);
    let shared = ["--database-url", &database, "--nats-url", &bus];
    let early =
        offline(&stack.server.home, &[&["serve", "--listen", "127.0.0.1:0"][..], &shared].concat());
    assert_has(early.failure(), &["move-database"]);
    assert_has(move_to(&database, &stack.server).success(), &["Moved", "intact"]);
    assert_has(move_to(&database, &stack.server).failure(), &["no SQLite database"]);

    stack.server.options.extend(shared.map(str::to_owned));
    stack.server.restart();
    stack.assistant.wait_for_agent();
    let other = stack.server.replica();
    assert!(other.operate(&["audit", "export"]).success().starts_with(log.success()));
    other.operate(&["approve", waiting.pending()]).success();
    assert!(files.read("waiting") == large);
    let undo = stack.assistant.call("flowlink_undo", json!({"request_id": done.pending()}));
    stack.approve(&undo).success();
    assert!(!files.has("done"));

    let (backup, home) = (files.path("backup.db"), Scratch::new());
    other.operate(&["backup", &backup]).success();
    assert_has(offline(&home, &["restore", &backup]).success(), &["intact"]);
    postgres.sql("CREATE DATABASE again").success();
    let again = format!("{}/again", postgres.server_url());
    assert_has(offline(&home, &["move-database", "--database-url", &again]).success(), &["intact"]);
}

#[test]
fn a_move_that_cannot_be_whole_changes_nothing() {
    let (postgres, nats) = (Postgres::start(), Nats::start(""));
    let mut server = Server::serve(Account::Current);
    server.stop(Signal::SIGTERM);
    postgres.sql("CREATE TABLE stranger (id BIGINT)").success();
    assert_has(move_to(&postgres.url(), &server).failure(), &["stranger", "nothing was moved"]);
    postgres.sql("DROP TABLE stranger; ALTER TABLE audit DROP COLUMN request_id").success();
    assert_has(move_to(&postgres.url(), &server).failure(), &["table audit", "request_id"]);
    assert_eq!(postgres.sql("SELECT COUNT(*) FROM tokens").success(), "0\n");

    postgres.sql("CREATE DATABASE used").success();
    let used = format!("{}/used", postgres.server_url());
    let other = first_replica(&used, &nats.url(), &[]);
    assert_has(move_to(&used, &server).failure(), &["name an empty one"]);
    other.operate(&["audit", "verify"]).success();
    server.restart();
    server.operate(&["audit", "verify"]).success();
}
