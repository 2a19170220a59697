//! The official SDKs and the conformance suite, over HTTP and through the bridge.

use std::{fs, process::Command};

use flowlink_tests::{Account, Scratch, Server, Stack, assert_has, binary, run};
use serde_json::{Value, json};

const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/clients");

fn node(script: &str) -> Command {
    let folder = run(&mut Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/node")));
    let mut command = Command::new(format!("{}/node", folder.success().trim()));
    command.arg(format!("{CLIENTS}/{script}"));
    command
}

fn python() -> Command {
    let mut command = Command::new(format!("{CLIENTS}/.venv/bin/python"));
    command.arg(format!("{CLIENTS}/client.py"));
    command
}

/// Over HTTP, and then through the bridge with the set-up that `connect` prints for a pinned server.
fn works_both_ways(client: fn() -> Command) {
    let (plain, files) = (Stack::up(), Scratch::new());
    let pinned = Stack::around(Server::start_with(
        "up",
        Account::Current,
        Account::Current.scratch(),
        &["--tls"],
    ));
    let large = "a \"line\" é\n".repeat(200_000);
    let call = |tool: &str, argument: &str, value: &str| json!({"name": tool, "arguments": {"agent_id": "local", argument: value}});
    let calls = json!([
        call("flowlink_exec", "command", "sleep 5.5; echo slow"),
        call("flowlink_read", "path", &files.write("large", &large)),
        call("flowlink_exec", "command", &format!("touch {}", files.path("new"))),
        call("flowlink_read", "path", &files.path("missing")),
    ]);

    let mut direct = client();
    direct
        .arg(calls.to_string())
        .env("FLOWLINK_URL", &plain.assistant.url)
        .env("FLOWLINK_TOKEN", &plain.assistant.token);
    let printed = pinned.server.operate(&["connect", "cursor", "--json"]).json();
    let set_up: Value = printed["set_up"].as_str().unwrap().parse().unwrap();
    let variables = set_up["mcpServers"]["flowlink"]["env"].as_object().unwrap();
    let mut bridged = client();
    bridged
        .arg(calls.to_string())
        .arg(binary("flowlink"))
        .envs(variables.iter().map(|(name, value)| (name, value.as_str().unwrap())));

    for mut command in [direct, bridged] {
        let seen = run(&mut command).json();
        assert_eq!(seen["tools"], json!(plain.assistant.tool_names()));
        assert_eq!(seen["results"][0], json!({"isError": false, "text": "slow\n"}));
        assert!(seen["progress"].as_u64() >= Some(1), "no progress was reported");
        assert!(seen["results"][1]["text"] == large.as_str());
        for (index, text) in [(2, "Nothing has run"), (3, "File not found")] {
            assert_eq!(seen["results"][index]["isError"], true);
            assert_has(seen["results"][index]["text"].as_str().unwrap(), &[text]);
        }
    }
}

#[test]
fn the_python_sdk() {
    works_both_ways(python);
}

#[test]
fn the_typescript_sdk() {
    works_both_ways(|| node("client.ts"));
}

/// The checks that call a tool which only the suite's own fixture server has.
const NEED_FIXTURES: &[&str] = &[
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
];

#[test]
fn the_conformance_suite() {
    let (stack, sessions, stateless) = (Stack::up(), ["2025-06-18", "2025-11-25"], ["2026-07-28"]);
    let (all, recent) = (["2025-06-18", "2025-11-25", "2026-07-28"], ["2025-11-25", "2026-07-28"]);
    let scenarios: [(&str, &[&str]); 11] = [
        ("server-initialize", &sessions),
        ("server-session-lifecycle", &["2025-03-26", "2025-06-18", "2025-11-25"]),
        ("ping", &sessions),
        ("tools-list", &all),
        ("resources-list", &all),
        ("prompts-list", &all),
        ("server-sse-multiple-streams", &recent),
        ("dns-rebinding-protection", &recent),
        ("server-stateless", &stateless),
        ("http-header-validation", &stateless),
        ("caching", &stateless),
    ];
    let mut failures = Vec::new();
    for (scenario, revision) in scenarios
        .iter()
        .flat_map(|(name, revisions)| revisions.iter().map(move |revision| (name, revision)))
    {
        let results = Scratch::new();
        let mut suite = node("conform.ts");
        suite.args([scenario, revision, results.root()]).env("FLOWLINK_URL", &stack.assistant.url);
        let ran = run(suite.env("FLOWLINK_TOKEN", &stack.assistant.token));
        let folder = fs::read_dir(results.root())
            .unwrap()
            .next()
            .unwrap_or_else(|| panic!("{ran:?}"))
            .unwrap()
            .path();
        let checks: Vec<Value> =
            serde_json::from_slice(&fs::read(folder.join("checks.json")).unwrap()).unwrap();
        assert!(!checks.is_empty(), "{scenario} checked nothing");
        let failed = checks.iter().filter(|check| {
            check["status"] == "FAILURE" && !NEED_FIXTURES.iter().any(|id| check["id"] == *id)
        });
        failures.extend(failed.map(|check| {
            format!("{scenario} {revision} {}: {}", check["id"], check["errorMessage"])
        }));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
