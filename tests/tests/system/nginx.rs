//! A change to a real nginx is verified, reloaded and undone.

use std::fs;

use flowlink_tests::{Scratch, Stack, assert_has, wait_until};
use serde_json::json;

use crate::stage::{self, NGINX_CONF, as_root};

const CONF: &str = "/etc/nginx/nginx.conf";

#[test]
fn a_bad_edit_is_restored_a_good_one_reloaded_and_undo_brings_the_old_one_back() {
    stage::enter();
    let (stack, _nginx) = (Stack::up(), stage::nginx());
    let serves =
        |text: &str| wait_until("nginx serves it", || as_root("curl -s localhost").stdout == text);
    let edit = |old, new| {
        let arguments = json!({"path": CONF, "old": old, "new": new, "verify": "nginx -t", "then": "nginx -s reload"});
        stack.assistant.call("flowlink_edit", arguments)
    };

    let bad = stack.approve(&edit("return", "retrun"));
    assert_has(bad.unsuccessful("failed"), &["unknown directive", "restored"]);
    assert_eq!(fs::read_to_string(CONF).unwrap(), NGINX_CONF);

    let good = edit("first", "second");
    stack.approve(&good).success();
    serves("second\n");

    stack
        .approve(&stack.assistant.call("flowlink_undo", json!({"request_id": good.pending()})))
        .success();
    serves("first\n");
    assert_eq!(fs::read_to_string(CONF).unwrap(), NGINX_CONF);
}

#[test]
fn a_bind_mounted_file_with_an_acl_keeps_both() {
    stage::enter();
    let (stack, files) = (Stack::up(), Scratch::new());
    let (source, mounted, plain) =
        (files.write("source", "old"), files.write("mounted", ""), files.write("plain", "old"));
    stage::bind(&source, &mounted);
    let acls = || as_root(&format!("getfacl -p {source} {plain}")).success().to_owned();
    as_root(&format!(
        "setfacl -m u:4321:rw {source} {plain}; setfacl -d -m u:8765:r {}",
        files.root()
    ))
    .success();
    let before = acls();
    for path in [&mounted, &plain] {
        stack
            .approve(
                &stack.assistant.call("flowlink_write", json!({"path": path, "content": "new"})),
            )
            .success();
    }
    assert_eq!([files.read("source"), files.read("plain"), acls()], ["new", "new", &before]);
    nix::mount::umount(mounted.as_str()).unwrap();
}
