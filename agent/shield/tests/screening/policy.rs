//! The operator's rules, lists and catalogue files.

use std::path::Path;

use flowlink_proto::{
    Decision::{Allowed, ApprovalRequired, Blocked},
    Grant,
    policy::{Policy, Rule, RuleType},
};
use flowlink_shield::{Access, Setup, Shield};

use crate::{DEFAULT, screen, setup, shield, shimmed};

fn rule(kind: RuleType, pattern: &str, priority: i64) -> Rule {
    Rule { pattern: pattern.into(), kind, priority, run_as: None }
}

fn ruled(rules: Vec<Rule>) -> Shield {
    shield(&Policy { rules, ..Policy::default() })
}

#[test]
fn a_deny_rule_holds_however_the_command_is_written() {
    for pattern in ["touch", "touch *", "touch*"] {
        let shield = ruled(vec![rule(RuleType::Deny, pattern, 0)]);
        for line in [
            "touch",
            "\"touch\" x",
            "/bin/touch x",
            "true\ntouch x",
            "X=1 touch x",
            "ls | xargs touch",
        ] {
            assert_eq!(screen(&shield, line).verdict.decision, Blocked, "{pattern}: {line}");
        }
        assert_eq!(screen(&shield, "echo touch").verdict.decision, Allowed);
    }
}

#[test]
fn an_allow_rule_approves_one_command_and_nothing_around_it() {
    let shield = ruled(vec![rule(RuleType::Allow, "rm *", 0), rule(RuleType::Allow, "ls*", 0)]);
    for line in ["rm /srv/x", "sudo rm /srv/x", "/bin/rm /srv/x"] {
        assert_eq!(shimmed(&shield, line).unwrap().grant, Grant::Admin, "{line}");
    }
    assert_eq!(shimmed(&shield, "ls /").unwrap().grant, Grant::Logs);
    assert_eq!(screen(&shield, "rm -rf /").verdict.decision, Blocked);
    for line in
        ["rm /srv/x; touch /etc/x", "rm /srv/x > /etc/x", "/tmp/rm /srv/x", "rm /srv/../etc/x"]
    {
        assert_eq!(screen(&shield, line).verdict.decision, ApprovalRequired, "{line}");
    }
}

#[test]
fn priority_then_strictness_decides_but_the_host_comes_first() {
    let allow = rule(RuleType::Allow, "rm *", 9);
    let decide = |shield: Shield| screen(&shield, "rm /srv/x").verdict.decision;
    assert_eq!(decide(ruled(vec![rule(RuleType::Deny, "rm *", 1), allow.clone()])), Allowed);
    assert_eq!(decide(ruled(vec![allow.clone(), rule(RuleType::Deny, "rm *", 9)])), Blocked);
    let host_rules = vec![rule(RuleType::Ask, "rm *", 0)];
    assert_eq!(
        decide(shield(&Policy { rules: vec![allow], host_rules, ..Policy::default() })),
        ApprovalRequired
    );
}

#[test]
fn allowed_commands_keeps_other_programs_from_running_unattended() {
    let listed = ["ls".to_owned()];
    let shield =
        Shield::new(&Setup { allowed_commands: Some(&listed), ..setup(&Policy::default()) })
            .unwrap();
    assert_eq!(screen(&shield, "cd /etc && ls").verdict.decision, Allowed);
    for line in ["ls | wc", "./ls", "echo $(id)", "exec id"] {
        assert_eq!(screen(&shield, line).verdict.decision, ApprovalRequired, "{line}");
    }
}

#[test]
fn http_goes_only_to_listed_hosts_and_never_to_a_link_local_one() {
    let hosts = ["*.example.com", "app:8080", "169.254.0.9"].map(String::from).into();
    let shield = shield(&Policy { hosts, ..Policy::default() });
    for (address, decision) in [
        ("https://api.example.com/any", Allowed),
        ("app:8080/any", Allowed),
        ("app/any", ApprovalRequired),
        ("notexample.com", ApprovalRequired),
        ("169.254.0.9", ApprovalRequired),
    ] {
        assert_eq!(
            screen(&shield, &format!("curl {address}")).verdict.decision,
            decision,
            "{address}"
        );
    }
}

#[test]
fn a_lookup_target_must_be_a_word_of_the_line() {
    let line = "for h in db1 db2; do pg_isready -h $h; done";
    let send = |host: &str| {
        DEFAULT.screen_argv(&["pg_isready", "-h", host].map(String::from), Path::new("/"), line)
    };
    assert_eq!(screen(&DEFAULT, line).verdict.decision, Allowed);
    assert!(send("db2").is_ok());
    assert!(send("data.db2").is_err());
    assert_eq!(
        screen(&DEFAULT, "pg_isready -h $(id -un).example.com").verdict.decision,
        ApprovalRequired
    );
}

#[test]
fn file_tools_obey_the_path_lists() {
    let shield = shield(&Policy {
        readable: vec!["/srv/logs".into()],
        secrets: vec!["/srv/*/token".into()],
        ..Policy::default()
    });
    let judge = |path: &str, access| shield.screen_path(Path::new(path), access);
    assert_eq!(judge("/srv/logs/a", Access::Read).grants, [Grant::Logs]);
    assert_eq!(judge("/srv/logs/token", Access::Read).decision, ApprovalRequired);
    assert_eq!(judge("/tmp/a", Access::Write).decision, Allowed);
    assert_eq!(judge("/tmpx", Access::Write).decision, ApprovalRequired);
    assert_eq!(judge("/dev/sda", Access::Write).decision, Blocked);
}

#[test]
fn an_operators_entry_is_used_and_a_bad_one_is_named() {
    let load = |text: &str| {
        let catalogues = [("own.toml".to_owned(), text.to_owned())];
        Shield::new(&Setup { catalogues: &catalogues, ..setup(&Policy::default()) })
    };
    let shield = load("\u{feff}[appctl]\r\ngrant = \"ipc\"\r\n").unwrap();
    assert_eq!(shimmed(&shield, "appctl").unwrap().grant, Grant::Ipc);
    assert!(
        shield.readers().contains(&"appctl".into()) && !shield.readers().contains(&"rm".into())
    );
    let error = load("[appctl]\ngrnt = \"ipc\"").err().unwrap().to_string();
    assert!(error.contains("own.toml") && error.contains("line 2"), "{error}");
    assert!(load("[appctl]\ngrant = \"admin\"").is_err());
}
