//! What the console's forms do, and that nothing else does it.

use flowlink_tests::{Agent, Scratch, Setup, Stack, Visitor, assert_has};
use serde_json::json;

use super::recorded;

fn secret(page: &str) -> String {
    let start = page.split_once(r#"<pre id="secret">"#).unwrap().1;
    start.split('<').next().unwrap().replace("&amp;", "&")
}

#[test]
fn nothing_but_the_sessions_own_form_approves() {
    let (stack, files) = (Stack::up(), Scratch::new());
    let request = stack.assistant.exec(&format!("touch {}", files.path("made")));
    let [person, other] =
        ["on-call", "other"].map(|name| Visitor::signed_in(&stack.server, name, "approver"));
    let page = format!("approvals/{}", request.pending());
    let (approve, proof) = (format!("{page}/approve"), person.proof());

    person.page(&page);
    assert_eq!(person.get(&format!("{approve}?csrf={proof}")).status, 405);
    for wrong in [&[][..], &[("csrf", "")], &[("csrf", &*other.proof())]] {
        assert_eq!(person.post(&approve, wrong, &[]).status, 403);
    }
    let site = |relation| ("Sec-Fetch-Site", relation);
    for header in [site("cross-site"), site("same-site"), ("Origin", "https://example.invalid")] {
        assert_eq!(person.post(&approve, &[("csrf", &proof)], &[header]).status, 403);
    }
    let stranger = Visitor::stranger(&stack.server).post(&approve, &[("csrf", &proof)], &[]);
    assert_has(stranger.header("location"), &["sign-in"]);
    assert_has(&person.page(&page), &["Nothing has run"]);
    assert!(!files.has("made"));

    assert_eq!(person.submit(&approve, &[]).header("location"), format!("/{page}#progress"));
    stack.assistant.call("flowlink_job", json!({"request_id": request.pending()})).success();
    assert!(files.has("made"));
    assert_has(&recorded(&stack.admin, "approved"), &[" on-call approved"]);
    assert_eq!(other.submit(&approve, &[]).status, 409);
}

#[test]
fn another_site_cannot_sign_a_browser_in() {
    let stack = Stack::up();
    let (link, mut visitor) = (Visitor::link(&stack.server, &[]), Visitor::stranger(&stack.server));
    let page = &link[stack.server.url.len() + 1..];
    assert_eq!(visitor.post(page, &[], &[("Sec-Fetch-Site", "cross-site")]).status, 403);
    assert_eq!(visitor.redeem(&link).status, 303);
}

#[test]
fn a_denial_gives_the_assistant_the_person_and_the_reason() {
    let (stack, files) = (Stack::up(), Scratch::new());
    let request = stack.assistant.exec(&format!("touch {}", files.path("made")));
    let person = Visitor::signed_in(&stack.server, "on-call", "approver");
    person.submit(&format!("approvals/{}/deny", request.pending()), &[("reason", "Not today")]);
    let told = stack.assistant.call("flowlink_job", json!({"request_id": request.pending()}));
    assert_has(told.unsuccessful("denied"), &["on-call: Not today"]);
}

#[test]
fn an_undo_waits_for_approval_and_is_void_once_its_session_ends() {
    let (stack, files) = (Stack::up(), Scratch::new());
    let request = stack.assistant.exec(&format!("touch {}", files.path("made")));
    stack.approve(&request).success();
    let [first, second] =
        ["first", "second"].map(|it| Visitor::signed_in(&stack.server, it, "admin"));
    let asked = first.submit(&format!("approvals/{}/undo", request.pending()), &[]);
    let undo = &asked.header("location")[1..];
    assert_has(&second.page(undo), &["Revert", "Nothing has run", "Approve"]);
    first.submit("sign-out", &[]);
    assert_has(&second.page(undo), &["Cancelled"]);
    assert!(files.has("made"));
}

#[test]
fn tokens_and_invites_are_made_and_revoked() {
    let stack = Stack::up();
    let admin = Visitor::signed_in(&stack.server, "owner", "admin");
    let token = |agents| {
        let fields = [("name", "ci"), ("role", "assistant"), ("agents", agents), ("expires", "1d")];
        admin.submit("access/token", &fields)
    };
    assert_eq!(token("env=").status, 400);
    let client = stack.assistant.with_token(&secret(&token("local").body));
    client.exec("true").success();
    assert!(!admin.page("access").contains(&client.token));
    admin.submit("access/revoke", &[("kind", "token"), ("id", "ci")]);
    assert_eq!(client.rpc("tools/list", json!({})).status, 401);

    let fields = [("labels", "env=prod, role=web"), ("uses", "2"), ("expires", "1h")];
    let invite = secret(&admin.submit("access/invite", &fields).body);
    Agent::new("web-1", &Setup::default()).join(&invite).success();
    assert_has(&admin.page("fleet?q=role%3Dweb"), &["web-1", "env=prod", "Offline"]);
    let record = recorded(&stack.admin, "invite_created");
    let id = record.split('"').nth(1).unwrap();
    assert_eq!(admin.submit("access/revoke", &[("kind", "invite"), ("id", "%")]).status, 400);
    assert_eq!(admin.submit("access/revoke", &[("kind", "invite"), ("id", id)]).status, 303);
    Agent::new("web-2", &Setup::default()).join(&invite).failure();
}
