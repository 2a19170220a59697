//! The console in Chromium.

use std::{fs, process::Command};

use flowlink_tests::{
    Account, Browser, Fleet, Process, Scratch, Screen, Server, Visitor, wait_until,
};
use serde_json::json;

use crate::stage::{self, NGINX_CONF, as_root};

const CONF: &str = "/etc/nginx/nginx.conf";

fn link(server: &Server) -> String {
    Visitor::link(server, &["--user", "on-call", "--role", "admin"])
}

/// nginx on port 8080, which serves the control plane beneath `/flowlink/`.
fn proxy(files: &Scratch) -> Process {
    let conf = "daemon off; error_log stderr; pid proxy.pid; events {} http { access_log off;
        server { listen 127.0.0.1:8080; location /flowlink/ {
            proxy_pass http://127.0.0.1:9080/; proxy_http_version 1.1;
            proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection $http_connection;
    } } }";
    let arguments = ["-p", files.root(), "-c", &files.write("proxy.conf", conf)];
    let proxy = Process::start(Command::new("/usr/sbin/nginx").args(arguments));
    wait_until("the proxy answers", || as_root("curl -s 127.0.0.1:8080").code == Some(0));
    proxy
}

fn sign_in_approve_read_and_undo(screen: Screen, root: &str) {
    stage::enter();
    let (files, _nginx) = (Scratch::new(), stage::nginx());
    let _proxy = proxy(&files);
    let options = ["--listen", "127.0.0.1:9080", "--public-url", root];
    let server = Server::start_with("serve", Account::Current, Scratch::new(), &options);
    let (fleet, browser) = (Fleet::around(server, 1), Browser::start(screen));
    let assistant = fleet.assistant.on("web-00");
    browser.open(&link(&fleet.server));
    browser.click("Sign in");
    browser.wait_for("Nothing waits for approval");

    let go = files.path("go");
    let command = format!(
        "sed -i s/first/second/ {CONF}; echo $((6 * 7)) edited; until [ -e {go} ]; do sleep 0.1; done"
    );
    assistant.exec(&command).pending();
    browser.wait_for("1 waiting");
    browser.click("sed -i");
    browser.wait_for("Undo covers");
    assert_eq!(fs::read_to_string(CONF).unwrap(), NGINX_CONF);
    browser.click("Approve");
    browser.wait_for("42 edited");
    browser.wait_for("Running");
    files.write("go", "");
    browser.wait_for("Exit code 0");
    assert!(fs::read_to_string(CONF).unwrap().contains("second"));

    browser.click("Undo");
    browser.wait_for("Revert");
    browser.click("Approve");
    browser.wait_for("Done");
    assert_eq!(fs::read_to_string(CONF).unwrap(), NGINX_CONF);
    assert!(browser.evaluate("location.href").as_str().unwrap().starts_with(root));
    browser.expect_no_complaint();

    browser.click("Approvals");
    browser.wait_for("Earlier");
    fleet.server.operate(&["token", "revoke", "admin"]).success();
    browser.wait_for("flowlink login");
}

#[test]
fn at_a_desk_a_request_is_approved_followed_and_undone() {
    sign_in_approve_read_and_undo(Screen::Desktop, "http://127.0.0.1:9080/");
}

#[test]
fn on_a_phone_and_beneath_a_proxys_path_a_request_is_approved_followed_and_undone() {
    sign_in_approve_read_and_undo(Screen::Phone, "http://127.0.0.1:8080/flowlink/");
}

#[test]
fn every_page_fits_a_phone_and_a_desk() {
    stage::enter();
    let (_nginx, mut fleet, browser) =
        (stage::nginx(), Fleet::of(6), Browser::start(Screen::Desktop));
    let (root, assistant) = (fleet.server.url.clone(), fleet.assistant.on("web-00"));
    let look = |words: &str, name: &str| {
        browser.wait_for(words);
        browser.inspect(name);
    };
    let visit = |page: &str| browser.open(&format!("{root}/{page}"));
    let conf = "events {}\nhttp {\n    keepalive_timeout 65;\n    client_max_body_size 1m;\n}\n";
    fs::write(CONF, conf).unwrap();
    let edit = json!({
        "path": CONF, "old": "size 1m", "new": "size 20m", "verify": "nginx -t",
        "reason": "Uploads over 1 MB fail with HTTP 413",
    });
    let named = assistant.with_token(&fleet.server.token("claude-code", "assistant", &[]));
    let edit = named.call("flowlink_edit", edit);
    let long = assistant.exec(&format!("touch {}\n# {}", fleet.path("made"), "long".repeat(90)));

    visit(&format!("approvals/{}", edit.pending()));
    look("flowlink login", "sign-in");
    browser.open(&link(&fleet.server));
    look("It works once", "link");
    browser.click("Sign in");
    look("+    client_max_body_size 20m;", "request");
    browser.click("Approve");
    look("Undo…", "result");
    visit(&format!("approvals/{}", long.pending()));
    look("2 lines", "long");
    browser.type_into("reason", "Not today\n");
    look("on-call: Not today", "denied");

    fleet.stop(5);
    let (runs, go) = (fleet.path("runs"), fleet.path("go"));
    let command = format!("echo ran | tee {runs}; until [ -e {go} ]; do sleep 0.1; done");
    fleet.ask("flowlink_exec", json!({"command": command, "batch": 2, "timeout": 120})).pending();
    visit("approvals");
    look("1 waiting", "inbox");
    browser.click("echo ran");
    look("one canary", "rollout-request");
    fleet.folders[0].write("go", "");
    browser.click("Approve");
    look("2 still running", "rollout");
    fleet.write_all("go", "");
    browser.wait_for("Undo…");
    browser.click("Undo");
    browser.wait_for("Revert");
    browser.click("Approve");
    browser.wait_for("Done");
    assert!(fleet.having("runs").is_empty());

    for (page, words) in [
        ("fleet", "5 of 6 online"),
        ("fleet/web-00", "Memory"),
        ("audit", "Outcomes"),
        ("access", "People"),
    ] {
        visit(page);
        look(words, &page.replace('/', "-"));
    }
    browser.click("Create invite");
    look("Copy it now", "invite");
    visit("shield");
    browser.type_into("command", "df -h && systemctl restart nginx");
    browser.click("Check");
    look("Needs approval", "shield");
}
