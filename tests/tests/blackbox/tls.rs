//! An agent reaches only its own control plane, whichever way that gets its certificate.

use flowlink_proto::Invite;
use flowlink_tests::{
    Account, Agent, Authority, Server, Setup, Stack, assert_has, run, wait_until,
};
use nix::sys::signal::Signal;

fn serve(options: &[&str]) -> Server {
    Server::start_with("serve", Account::Current, Account::Current.scratch(), options)
}

fn certificate_flags(authority: &Authority) -> [String; 4] {
    [
        "--tls-cert".into(),
        authority.files.path("cert.pem"),
        "--tls-key".into(),
        authority.files.path("key.pem"),
    ]
}

fn trusting(authority: &Authority) -> Setup {
    Setup::default().env("SSL_CERT_FILE", &authority.files.path("ca.pem"))
}

#[test]
fn up_works_over_its_own_authority() {
    let stack = Stack::around(Server::start_with(
        "up",
        Account::Current,
        Account::Current.scratch(),
        &["--tls"],
    ));
    assert!(stack.server.url.starts_with("https://"));
    assert_eq!(stack.assistant.exec("echo secure").success(), "secure\n");
}

#[test]
fn a_pinned_agent_outlasts_renewal_and_a_change_to_the_operators_certificate() {
    let (mut server, mut agent) = (serve(&["--tls"]), Agent::new("web-1", &Setup::default()));
    agent.join(&agent.home.write("invite", server.invite(&[]) + "\r\n")).success();
    agent.start();
    server.stop(Signal::SIGTERM);
    server.restart();
    server.client(&server.admin_token).on("web-1").wait_for_agent();

    let authority = Authority::named("public");
    authority.issue("127.0.0.1", 2999);
    server.stop(Signal::SIGTERM);
    server.options = certificate_flags(&authority).into();
    server.restart();
    server
        .client(&server.admin_token)
        .trusting(&authority.files.read("ca.pem"))
        .on("web-1")
        .wait_for_agent();
}

#[test]
fn another_server_at_the_address_is_refused() {
    let (real, other) = (serve(&["--tls"]), serve(&["--tls"]));
    let invite = Invite { url: other.url.parse().unwrap(), ..real.invite(&[]).parse().unwrap() };
    let refused = Agent::new("web-1", &Setup::default()).join(&invite.to_string());
    assert_has(refused.failure(), &["not from the pinned authority"]);

    let remote = |pin: &str| {
        run(real.command(&["agents"]).env("FLOWLINK_URL", &real.url).env("FLOWLINK_PIN", pin))
    };
    remote(&invite.pin.unwrap()).success();
    assert_has(remote(&"0".repeat(64)).failure(), &["certificate", "FLOWLINK_PIN"]);
}

#[test]
fn the_operators_certificate_is_checked_and_reloaded() {
    let authority = Authority::named("public");
    authority.issue("127.0.0.1", 2001);
    let server = serve(&certificate_flags(&authority).each_ref().map(String::as_str));
    let (invite, agent) = (server.invite(&[]), Agent::new("web-1", &trusting(&authority)));
    let refusal_becomes =
        |cause: &str| wait_until(cause, || agent.join(&invite).failure().contains(cause));
    refusal_becomes("expired");
    authority.issue("elsewhere.example.org", 2999);
    refusal_becomes("not valid for name");

    authority.files.write("cert.pem", "half a renewal");
    wait_until("the bad file is noticed", || {
        server.process.log().contains("earlier certificate stays")
    });
    refusal_becomes("not valid for name");

    authority.issue("127.0.0.1", 2999);
    let stranger = Agent::new("web-2", &trusting(&Authority::named("other")));
    wait_until("the renewal is in use", || agent.join(&invite).code == Some(0));
    assert_has(stranger.join(&server.invite(&[])).failure(), &["trust store"]);
}

#[test]
fn a_key_that_does_not_fit_and_a_plain_public_address_stop_the_start() {
    let (one, other, home) =
        (Authority::named("one"), Authority::named("other"), Account::Current.scratch());
    one.issue("localhost", 2999);
    other.issue("localhost", 2999);
    let start = |options: &[&str]| {
        let common = ["serve", "--listen", "127.0.0.1:0", "--data-dir", &home.path("data")];
        run(Account::Current.command("flowlink", &home).args(common).args(options))
    };
    let mixed = start(&[
        "--tls-cert",
        &one.files.path("cert.pem"),
        "--tls-key",
        &other.files.path("key.pem"),
    ]);
    assert_has(mixed.failure(), &["cert.pem", "key.pem"]);
    assert_has(start(&["--public-url", "http://cp.example.org"]).failure(), &["https://"]);
}
