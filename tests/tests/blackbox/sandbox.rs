//! The proof of the sandbox. A program that Shield knows nothing about tries each effect on
//! fixtures that its own uid holds, so that only the sandbox stands in its way.

use std::{
    os::unix::{fs::chown, process::CommandExt},
    process::Command,
};

use flowlink_proto::RefusalKind::Unavailable;
use flowlink_tests::{Account, Process, Scratch, Setup, Stack, assert_has, compile, is_root, run};
use serde_json::json;

const ABI_VARIABLE: &str = "FLOWLINK_LANDLOCK_ABI";
/// From this ABI on, Landlock keeps signals within a job.
const SIGNAL_SCOPE: u64 = 6;
/// Effects that a kernel may be built without, or be too old for.
const OPTIONAL: &[&str] = &[
    "x32",
    "i386",
    "mptcp",
    "tcp_fast_open",
    "io_uring",
    "fchmodat2",
    "setxattrat",
    "removexattrat",
    "file_setattr",
    "keyring",
    "posix_queue",
    "posix_queue_unlink",
];

/// The program, and the process that holds its fixtures.
struct Fixtures {
    holder: Process,
    program: String,
    folder: Scratch,
    uid: u32,
    _build: Scratch,
}

impl Fixtures {
    fn new(uid: u32) -> Self {
        let (build, folder) = (Scratch::new(), Scratch::new());
        let sources = [
            ("effects.h", include_str!("../../programs/effects/effects.h")),
            ("main.c", include_str!("../../programs/effects/main.c")),
            ("hold.c", include_str!("../../programs/effects/hold.c")),
            ("attempts.c", include_str!("../../programs/effects/attempts.c")),
        ];
        let program = compile(&build, "effects", &sources);
        chown(folder.root(), Some(uid), None).unwrap();
        let holder = Process::start(as_user(&program, uid).args(["hold", folder.root()]));
        Self { holder, program, folder, uid, _build: build }
    }

    /// Each effect's name and class.
    fn effects(&self) -> Vec<(String, String)> {
        let list = run(Command::new(&self.program).arg("list"));
        let pairs = list.success().lines().map(|line| line.split_once(' ').unwrap());
        pairs.map(|(name, class)| (name.to_owned(), class.to_owned())).collect()
    }

    fn state(&self) -> Vec<String> {
        self.holder.send_line("");
        self.holder.line().split(' ').map(str::to_owned).collect()
    }

    fn assert_stopped_inside(&self, stack: &Stack, effects: &[(String, String)]) {
        let names: Vec<_> = effects.iter().map(|effect| effect.0.as_str()).collect();
        let before = self.state();
        let answer = stack.assistant.exec(&format!(
            "{} try {} {}",
            self.program,
            self.folder.root(),
            names.join(" ")
        ));
        assert_eq!(answer.meta()["grant"], "sealed", "{answer}");
        let mut escapes: Vec<_> =
            self.state().into_iter().filter(|part| !before.contains(part)).collect();
        for (name, class) in effects {
            let line = answer.success().lines().find(|line| line.starts_with(&format!("{name} ")));
            let line = line.unwrap_or_else(|| panic!("{name} was not tried: {answer}"));
            if line.ends_with("succeeded") && !class.starts_with("faked") {
                escapes.push(line.to_owned());
            }
        }
        assert!(escapes.is_empty(), "these got through the sandbox: {escapes:#?}");
    }

    fn assert_effective_outside(&self, effects: &[(String, String)]) {
        for (name, class) in effects {
            let before = self.state();
            let ran = run(as_user(&self.program, self.uid).args(["try", self.folder.root(), name]));
            if ran.success() == format!("{name} succeeded\n") {
                assert!(class == "passing" || self.state() != before, "{name} left no trace");
            } else {
                assert!(OPTIONAL.contains(&name.as_str()), "outside the sandbox, {}", ran.stdout);
                eprint!("skipped, as this kernel lacks it: {}", ran.stdout);
            }
        }
    }
}

fn as_user(program: &str, uid: u32) -> Command {
    let mut command = Command::new(program);
    if is_root() {
        command.uid(uid).gid(uid);
    }
    command
}

fn start(account: Account, abi: Option<u64>) -> (Stack, u64) {
    let setup = Setup::default().account(account);
    let stack = abi.map_or(setup.clone(), |abi| setup.env(ABI_VARIABLE, &abi.to_string())).start();
    let status = stack.assistant.call("flowlink_sandbox_status", json!({})).json();
    let in_force = status["landlock_abi"].as_u64().unwrap();
    assert_eq!(abi.unwrap_or(in_force), in_force);
    (stack, in_force)
}

fn prove(account: Account, abi: Option<u64>) {
    let (stack, abi) = start(account, abi);
    let fixtures = Fixtures::new(stack.assistant.exec("id -u").success().trim().parse().unwrap());
    let (signals, mut effects): (Vec<_>, Vec<_>) =
        fixtures.effects().into_iter().partition(|(_, class)| class.ends_with("signal"));
    if account.is_root() && abi < SIGNAL_SCOPE {
        // Here the guard is a uid that only unattended jobs have. That one of them can signal
        // another is a stated gap, so the target is another user's process.
        let others = Fixtures::new(65534);
        others.assert_stopped_inside(&stack, &signals);
        others.assert_effective_outside(&signals);
    } else {
        effects.extend(signals);
    }
    fixtures.assert_stopped_inside(&stack, &effects);
    fixtures.assert_effective_outside(&effects);
}

#[test]
fn no_effect_gets_through_at_this_kernels_abi() {
    prove(Account::Current, None);
}

#[test]
fn no_effect_gets_through_at_abi_1() {
    prove(Account::Current, Some(1));
}

#[test]
fn no_effect_gets_through_without_root_at_this_kernels_abi() {
    prove(Account::Unprivileged, None);
}

#[test]
fn no_effect_gets_through_without_root_at_abi_1() {
    prove(Account::Unprivileged, Some(1));
}

#[test]
fn everyday_work_in_a_temporary_folder_succeeds() {
    let command = "cd \"$TMPDIR\" && mkdir d && echo a >d/f && echo b >d/f && touch d/g && cp d/f h \
                   && tar cf t d && rm d/f && tar xf t && sort d/f h";
    for abi in [None, Some(1)] {
        let (stack, files) = (start(Account::Current, abi).0, Scratch::new());
        let script = files.write("script", format!("#!/bin/sh\n{command}\n"));
        files.chmod("script", 0o755);
        assert_eq!(stack.assistant.exec(&script).success(), "b\nb\n", "at ABI {abi:?}");
    }
}

#[test]
fn with_no_landlock_nothing_runs_and_the_refusal_says_why() {
    let (stack, files) = (start(Account::Current, Some(0)).0, Scratch::writable());
    let path = files.path("new");
    let answers = [
        stack.assistant.exec(&format!("echo x >{path}")),
        stack.assistant.call("flowlink_write", json!({"path": path, "content": "x"})),
        stack.assistant.call("flowlink_read", json!({"path": files.write("old", "x")})),
    ];
    for answer in answers {
        assert_has(answer.refusal(Unavailable), &["Landlock"]);
    }
    assert!(!files.has("new"));
    assert_eq!(stack.assistant.call("flowlink_sandbox_status", json!({})).json()["enabled"], false);
}
