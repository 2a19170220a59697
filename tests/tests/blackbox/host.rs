//! The tools that describe a host, and `flowlink_kill`.

use std::{fs, os::unix::process::ExitStatusExt, process::Command};

use flowlink_tests::{Process, Setup, Stack, assert_has, is_running};
use serde_json::{Value, json};

fn first_keys(object: &Value, count: usize) -> String {
    let keys = object.as_object().unwrap().keys().take(count);
    keys.map(String::as_str).collect::<Vec<_>>().join(" ")
}

#[test]
fn sysinfo_tells_the_truth_in_indented_json() {
    let answer = Stack::up().assistant.call("flowlink_sysinfo", json!({}));
    assert!(answer.success().starts_with("{\n  \"hostname\": "), "{answer}");
    let info = answer.json();
    assert_eq!(
        first_keys(&info, 8),
        "hostname os arch kernel cpu_cores memory_gb disk_gb uptime_hours"
    );
    let proc = |name| fs::read_to_string(format!("/proc/{name}")).unwrap();
    assert_eq!(info["hostname"], proc("sys/kernel/hostname").trim());
    assert_eq!(info["kernel"], proc("sys/kernel/osrelease").trim());
    assert_eq!(info["os"], "linux");
    assert_eq!(info["arch"], std::env::consts::ARCH);
    assert!(info["cpu_cores"].as_u64() > Some(0) && info["disk_gb"].as_f64() > Some(0.0), "{info}");
    let number =
        |name, index| proc(name).split_whitespace().nth(index).unwrap().parse::<f64>().unwrap();
    let is_near = |key: &str, value: f64| (info[key].as_f64().unwrap() - value).abs() < 0.11;
    assert!(is_near("memory_gb", number("meminfo", 1) / 1024.0 / 1024.0), "{info}");
    assert!(is_near("uptime_hours", number("uptime", 0) / 3600.0), "{info}");
}

#[test]
fn sandbox_status_gives_the_defaults() {
    let answer = Stack::up().assistant.call("flowlink_sandbox_status", json!({}));
    assert!(
        answer.success().starts_with("{\n  \"enabled\": true,\n  \"mode\": \"restricted\""),
        "{answer}"
    );
    let status = answer.json();
    assert_eq!(first_keys(&status, 4), "enabled mode allowed_commands max_execution_time");
    assert_eq!(status["max_execution_time"], 30);
    assert!(status["allowed_commands"].as_array().unwrap().contains(&"ls".into()), "{status}");
    assert!(status["landlock_abi"].as_u64() >= Some(1), "{status}");
}

#[test]
fn agents_lists_name_state_and_version() {
    let agents = Stack::up().assistant.call("flowlink_agents", json!({}));
    assert_has(agents.success(), &["local", "online", env!("CARGO_PKG_VERSION")]);
}

#[test]
fn kill_reports_success_once_the_process_is_gone() {
    let stack = Stack::up();
    let cases = [
        (None, "SIGTERM", 15),
        (Some(json!(9)), "SIGKILL", 9),
        (Some(json!("KILL")), "SIGKILL", 9),
    ];
    for (signal, name, number) in cases {
        let mut process = Process::start(Command::new("sleep").arg("60"));
        let pid = process.pid();
        let arguments =
            signal.map_or(json!({"pid": pid}), |signal| json!({"pid": pid, "signal": signal}));
        let answer = stack.admin.call("flowlink_kill", arguments);
        assert_eq!(answer.success(), format!("Process {pid} terminated successfully ({name})"));
        assert!(!is_running(pid));
        assert_eq!(process.wait().signal(), Some(number));
    }
}

#[test]
fn kill_says_so_when_the_process_lives_on() {
    let stack = Stack::up();
    let mut process =
        Process::start(Command::new("sh").args(["-c", "trap '' TERM; echo ready; read x"]));
    process.line();
    let answer = stack.admin.call("flowlink_kill", json!({"pid": process.pid()}));
    assert_has(answer.text(), &["still running"]);
    assert!(!answer.text().contains("successfully") && !process.has_ended(), "{answer}");
    process.send_line("");
}

#[test]
fn kill_refuses_the_agent() {
    let mut stack = Setup::default().start();
    let pid = stack.agent().process().pid();
    assert_has(stack.admin.call("flowlink_kill", json!({"pid": pid})).any_refusal(), &["agent"]);
    assert_eq!(stack.assistant.exec("echo alive").success(), "alive\n");
}
