//! Settings and policy take effect at once, last, and never loosen what the host has set.

use flowlink_proto::RefusalKind::{Blocked, Conflict, HostSetting, PermissionDenied};
use flowlink_tests::{Answer, Scratch, Setup, Stack, assert_has, is_root, run};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

fn configure(stack: &Stack, key: &str, value: impl Into<Value>) -> Answer {
    stack.admin.call("flowlink_config_update", json!({"key": key, "value": value.into()}))
}

fn set_policy(stack: &Stack, mut arguments: Value) -> Answer {
    arguments["action"] = "set".into();
    stack.admin.call("flowlink_policy", arguments)
}

fn write(stack: &Stack, path: &str) -> Answer {
    stack.assistant.call("flowlink_write", json!({"path": path, "content": "x"}))
}

#[test]
fn each_approval_mode_lets_through_what_it_says() {
    let (stack, files) = (Stack::up(), Scratch::new());
    let touch = |name| stack.assistant.exec(&format!("touch {}", files.path(name)));
    write(&stack, &files.path("hard")).pending();

    assert_eq!(
        configure(&stack, "approval_mode", "soft_ask").success(),
        "Config updated: approval_mode = soft_ask"
    );
    write(&stack, &files.path("soft")).success();
    touch("soft-command").pending();
    write(&stack, &files.path(".ssh/authorized_keys")).pending();
    let hooked = json!({"path": files.path("hooked"), "content": "x", "then": "true"});
    stack.assistant.call("flowlink_write", hooked).pending();

    configure(&stack, "approval_mode", "auto").success();
    touch("auto").success();
    set_policy(&stack, json!({"rules": [{"pattern": "touch *asked", "type": "ASK"}]})).success();
    touch("asked").pending();
    assert!(files.has("soft") && files.has("auto") && !files.has("hard") && !files.has("asked"));
}

#[test]
fn read_only_refuses_every_change_and_voids_what_waits() {
    let (stack, files, open) = (Stack::up(), Scratch::new(), Scratch::writable());
    let waiting = write(&stack, &files.path("waiting"));
    configure(&stack, "read_only", true).success();
    assert!(stack.approve(&waiting).is_error());
    write(&stack, &open.path("tool")).refusal(HostSetting);
    stack.assistant.exec(&format!("touch {}", open.path("named"))).refusal(HostSetting);
    assert!(
        stack
            .assistant
            .exec(&format!("f=$(echo {} | rev | rev); echo x >$f", open.path("hidden")))
            .is_error()
    );
    assert_eq!(stack.assistant.exec("echo looks").success(), "looks\n");
    assert!(
        !files.has("waiting") && !["tool", "named", "hidden"].iter().any(|name| open.has(name))
    );
}

#[test]
fn the_hosts_files_are_a_ceiling() {
    let files = Scratch::new();
    let stack = Setup::default()
        .agent_toml("approval_mode = 'soft_ask'")
        .policy_toml("writable = ['/tmp']\n[[rules]]\npattern = 'touch *'\ntype = 'DENY'")
        .start();
    assert_has(
        configure(&stack, "approval_mode", "auto").refusal(HostSetting),
        &["agent.toml", "soft_ask"],
    );
    set_policy(&stack, json!({"writable": [files.root()]})).refusal(HostSetting);
    set_policy(
        &stack,
        json!({"rules": [{"pattern": "touch *", "type": "ALLOW", "priority": 999}]}),
    )
    .success();
    stack.assistant.exec(&format!("touch {}", files.path("x"))).refusal(Blocked);

    let source = || {
        stack.admin.call("flowlink_sandbox_status", json!({})).json()["settings"]["approval_mode"]
            .clone()
    };
    assert_eq!(source(), json!({"value": "soft_ask", "source": "host"}));
    configure(&stack, "approval_mode", "hard_ask").success();
    assert_eq!(source(), json!({"value": "hard_ask", "source": "control_plane"}));
}

#[test]
fn the_overlay_outlasts_a_restart() {
    let mut stack = Setup::default().start();
    configure(&stack, "max_execution_time", 7).success();
    let set = set_policy(&stack, json!({"rules": [{"pattern": "uname*", "type": "DENY"}]})).json();
    stack.agent().stop(Signal::SIGKILL);
    stack.agent().start();
    stack.admin.wait_for_agent();
    assert_eq!(
        stack.admin.call("flowlink_sandbox_status", json!({})).json()["max_execution_time"],
        7
    );
    assert_eq!(stack.admin.call("flowlink_policy", json!({"action": "get"})).json(), set);
    stack.assistant.exec("uname").refusal(Blocked);
}

#[test]
fn a_stale_policy_id_is_refused() {
    let stack = Stack::up();
    let id =
        stack.admin.call("flowlink_policy", json!({"action": "get"})).json()["policy_id"].clone();
    set_policy(&stack, json!({"hosts": ["a.example.org"], "policy_id": id})).success();
    set_policy(&stack, json!({"hosts": [], "policy_id": id})).refusal(Conflict);
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_the_old_policy_stays() {
    let mut stack =
        Setup::default().policy_toml("[[rules]]\npattern = 'uname*'\ntype = 'DENY'").start();
    for (bad, line) in [
        ("hosts = []\nwritabel = []", "line 2"),
        ("\n\nwritable = ['tmp']", "line 3"),
        ("[[rules]]\npattern = 'x'\ntype = 'MAYBE'", "line 3"),
    ] {
        stack.agent().home.write("policy.toml", bad);
        let reloaded = stack.admin.call("flowlink_policy", json!({"action": "reload"}));
        assert_has(reloaded.any_refusal(), &["policy.toml", line]);
        stack.assistant.exec("uname").refusal(Blocked);
    }
    stack.agent().stop(Signal::SIGTERM);
    assert_has(run(&mut stack.agent().run_command()).failure(), &["policy.toml", "line 3"]);
}

#[test]
fn an_allow_rule_approves_one_command_and_not_the_line() {
    let (stack, files) = (Stack::up(), Scratch::new());
    let pattern = format!("touch {}", files.path("ok-*"));
    set_policy(&stack, json!({"rules": [{"pattern": pattern, "type": "ALLOW", "priority": 100}]}))
        .success();
    let root = files.root();
    stack.assistant.exec(&format!("touch {root}/ok-alone")).success();
    assert_eq!(
        stack
            .assistant
            .exec(&format!("for n in 1 2; do touch {root}/ok-$n; done; echo hi"))
            .success(),
        "hi\n"
    );
    stack.assistant.exec(&format!("touch {root}/ok-3; touch {root}/other")).pending();
    stack.assistant.exec(&format!("touch {root}/ok-4 >{root}/other")).pending();
    assert!(["ok-alone", "ok-1", "ok-2"].iter().all(|name| files.has(name)) && !files.has("other"));
}

#[test]
fn allowed_commands_keeps_every_other_program_waiting() {
    let stack = Setup::default().agent_toml("allowed_commands = ['uname']").start();
    stack.assistant.exec("uname -r").success();
    for line in ["hostname", "uname; /bin/hostname", "uname $(hostname)", "$(echo emantsoh | rev)"]
    {
        stack.assistant.exec(line).pending();
    }
}

#[test]
fn readable_opens_a_private_file_and_secrets_closes_a_public_one() {
    let (stack, files) = (Stack::up(), Scratch::new());
    let (private, public) =
        (files.write("logs/app.log", "logged\n"), files.write("site/key", "kept\n"));
    files.chmod("logs/app.log", 0o600);
    let read = |path: &str| stack.assistant.call("flowlink_read", json!({"path": path}));
    assert_eq!(read(&private).is_error(), is_root());
    assert_eq!(read(&public).success(), "kept\n");

    set_policy(&stack, json!({"readable": [files.path("logs")], "secrets": [files.path("*/key")]}))
        .success();
    assert_eq!(read(&private).success(), "logged\n");
    assert_eq!(
        stack
            .assistant
            .exec(&format!("grep -h logged {private} /etc/passwd | tr a-z A-Z"))
            .success(),
        "LOGGED\n"
    );
    read(&public).refusal(PermissionDenied);
    let disguised = stack.assistant.exec(&format!("cat $(echo {public} | rev | rev)"));
    assert!(disguised.is_error() && !disguised.text().contains("kept"), "{disguised}");

    let elevated = stack.assistant.call("flowlink_read", json!({"path": public, "elevate": true}));
    assert_has(stack.approve(&elevated).success(), &["kept"]);
}

#[test]
fn an_edit_that_no_person_saw_does_not_show_a_private_file() {
    let stack = Stack::up();
    configure(&stack, "approval_mode", "soft_ask").success();
    let path = stack.server.home.write("data/private", "the word is swordfish\nport = 1\n");
    let edit = |old| {
        stack.assistant.call("flowlink_edit", json!({"path": path, "old": old, "new": "port = 2"}))
    };
    let edited = edit("port = 1");
    assert!(!edited.success().contains("swordfish"), "{edited}");
    edit("the word is haddock").pending();
}
