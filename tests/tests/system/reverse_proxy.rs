//! TLS is on by itself off loopback, and the documented nginx set-up works in front.

use std::process::Command;

use flowlink_tests::{Account, Agent, Authority, Client, Process, Server, Setup, wait_until};
use serde_json::json;

use crate::stage::{self, as_root};

fn serve(options: &[&str]) -> Server {
    Server::start_with("serve", Account::Current, Account::Current.scratch(), options)
}

#[test]
fn any_other_address_gets_tls_that_curl_accepts() {
    stage::enter();
    as_root("ip address add 192.0.2.7/24 dev lo").success();
    let server = serve(&["--listen", "0.0.0.0:9080"]);
    assert_eq!(server.url, "https://192.0.2.7:9080");
    as_root(&format!(
        "curl -sf --cacert {} {}/health",
        server.home.path("data/ca.pem"),
        server.url
    ))
    .success();
    as_root("curl -sSf http://192.0.2.7:9080/health").failure();
    Agent::new("web-1", &Setup::default()).join(&server.invite(&[])).success();
}

#[test]
fn agents_and_clients_work_through_nginx() {
    stage::enter();
    stage::tmpfs("/var/lib/nginx", "mode=755");
    let (server, authority) = (
        serve(&["--listen", "127.0.0.1:9080", "--public-url", "https://127.0.0.1"]),
        Authority::named("public"),
    );
    authority.issue("127.0.0.1", 2999);
    let location = include_str!("../../../docs/tls.md")
        .split("```")
        .find_map(|block| block.strip_prefix("nginx"))
        .unwrap();
    let tls = "listen 443 ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;";
    let conf = format!(
        "daemon off; error_log stderr; events {{}} http {{ access_log off; server {{ {tls} {location} }} }}"
    );
    let _nginx = Process::start(
        Command::new("/usr/sbin/nginx").args(["-c", &authority.files.write("nginx.conf", conf)]),
    );
    wait_until("nginx answers", || as_root("curl -sk https://127.0.0.1/health").code == Some(0));

    let mut agent = Agent::new(
        "web-1",
        &Setup::default().env("SSL_CERT_FILE", &authority.files.path("ca.pem")),
    );
    agent.join(&server.invite(&[])).success();
    agent.start();
    let client = Client::new("https://127.0.0.1/mcp", &server.admin_token).on("web-1");
    let client = client.trusting(&authority.files.read("ca.pem"));
    client.wait_for_agent();
    let large = "line\n".repeat(1 << 20);
    let echoed = client.call(
        "flowlink_exec",
        json!({"command": "cat", "stdin": large, "max_output": large.len()}),
    );
    assert!(echoed.success() == large);
}
