//! What the pages show, and that it stays text.

use flowlink_tests::{Account, Scratch, Server, Simulator, Stack, Visitor, assert_has};
use serde_json::{Value, json};

const MARKUP: &str = "<img src=x>\u{202e}";
const AS_TEXT: &str = r"&lt;img src=x&gt;\u{202e}";

#[test]
fn commands_reasons_paths_and_output_stay_text() {
    let (stack, files) = (Stack::up(), Scratch::new());
    // Shield blocks a command that holds the invisible character itself.
    let command =
        format!("cat {} | tee '{}'", files.write("source", MARKUP), files.path("<img src=x>"));
    let request =
        stack.assistant.call("flowlink_exec", json!({"command": command, "reason": MARKUP}));
    let content = format!("{MARKUP}\n");
    let write = stack
        .assistant
        .call("flowlink_write", json!({"path": files.write("a", "old\n"), "content": content}));
    stack.approve(&request).success();
    let person = Visitor::signed_in(&stack.server, "o'<b>", "admin");
    let page = format!("approvals/{}", request.pending());
    let blocked = format!("echo '{MARKUP}'");
    stack.assistant.exec(&blocked).any_refusal();
    let checked = person.submit("shield/check", &[("agent_id", "local"), ("command", &command)]);
    let pages = [
        &page,
        &format!("{page}/output?stream=stdout&offset=0"),
        &format!("approvals/{}", write.pending()),
        "audit",
        "fleet/local",
    ];
    for html in pages.map(|page| person.page(page)) {
        assert_has(&html, &[AS_TEXT, "o'&lt;b&gt;"]);
        assert!(!html.contains("<img src=x") && !html.contains('\u{202e}'), "{html}");
    }
    for html in [
        person.page("approvals"),
        checked.body,
        person.get("fleet?q=%22><img src=x>").body,
        person.get("fleet/<img src=x>").body,
    ] {
        assert!(html.contains("<!DOCTYPE") && !html.contains("<img src=x"), "{html}");
    }
}

#[test]
fn every_page_forbids_inline_code_framing_and_caching() {
    let stack = Stack::up();
    let person = Visitor::signed_in(&stack.server, "owner", "admin");
    for page in
        ["sign-in", "sign-in/link/x", "approvals", "approvals/x", "fleet/local", "audit", "access"]
    {
        let response = person.get(page);
        let policy = response.header("content-security-policy");
        assert_has(policy, &["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"]);
        assert!(!policy.contains("unsafe"));
        assert_eq!(response.header("cache-control"), "no-store");
        assert_eq!(response.header("x-content-type-options"), "nosniff");
        assert_has(response.header("content-type"), &["text/html"]);
        assert!(!response.body.contains(" style=") && !response.body.contains("src=\"http"));
    }
}

#[test]
fn the_fleet_is_searched_and_paged() {
    let server =
        Server::start_with("serve", Account::Current, Account::Current.scratch(), &["--tls"]);
    let _fleet = Simulator::start(&server.invite(&["--uses", "210"]), 210);
    let person = Visitor::signed_in(&server, "on-call", "viewer");
    let hosts = |page: &str| person.page(page).matches("href=\"fleet/sim-").count();
    assert_has(&person.page("fleet?q=sim"), &["fleet?q=sim&amp;after=sim-00199"]);
    assert_eq!(["fleet", "fleet?q=sim&after=sim-00199", "fleet?q=0020"].map(hosts), [200, 10, 11]);
    assert_eq!(person.get("fleet?q=env%3D").status, 400);
}

#[test]
fn the_audit_log_is_searched_charted_and_exported() {
    let stack = Stack::up();
    for word in ["first", "second"] {
        stack.assistant.exec(&format!("echo {word}")).success();
    }
    let person = Visitor::signed_in(&stack.server, "on-call", "approver");
    let found = person.page("audit?text=echo+second&token=assistant&since=1h&event=");
    assert!(found.contains("<code>echo second") && !found.contains("echo first"));
    assert_has(&person.page("audit?token=assistant"), &["Answered <strong>2</strong>", "<rect"]);
    let link = found.split('"').find(|part| part.starts_with("audit/export")).unwrap();
    let record: Value = person.page(&link.replace("&amp;", "&")).parse().unwrap();
    assert_has(record["detail"].as_str().unwrap(), &["echo second"]);
    assert_has(&person.get("audit?since=yesterday").body, &["is not a time"]);
}

#[test]
fn the_playground_gives_each_level_and_runs_nothing() {
    let (stack, files) = (Stack::up(), Scratch::writable());
    let person = Visitor::signed_in(&stack.server, "on-call", "viewer");
    let check = |command: &str| {
        person.submit("shield/check", &[("agent_id", "local"), ("command", command)])
    };
    assert_has(
        &check(&format!("true\r\necho x > {}", files.path("made"))).body,
        &["Allowed. ", "L1", "L7"],
    );
    assert!(!files.has("made"));
    assert_has(&check("systemctl restart nginx").body, &["Needs approval. ", "No finding"]);
}
