//! The curl line that `flowlink up` prints works as it is.

use std::process::Command;

use flowlink_tests::{Account, Answer, Process, run};

#[test]
fn the_printed_curl_line_works_when_pasted() {
    let home = Account::Current.scratch();
    let arguments = ["up", "--listen", "127.0.0.1:0", "--data-dir", &home.path("data")];
    let up = Process::start(Account::Current.command("flowlink", &home).args(arguments));
    let mut pasted = String::new();
    while !pasted.trim_start().starts_with("curl ") {
        pasted = up.line();
    }
    while pasted.ends_with('\\') {
        pasted = format!("{pasted}\n{}", up.line());
    }
    let answer = run(Command::new("sh").args(["-c", &pasted]).env("no_proxy", "*")).json();
    assert!(!Answer::from(answer).success().is_empty());
}
