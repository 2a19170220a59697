//! Runs programs: to their end, or in the background until dropped.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};
use serde_json::Value;

/// Long enough for a busy machine. No passing test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

#[track_caller]
pub fn wait_until(what: &str, holds: impl FnMut() -> bool) {
    assert!(holds_within(PATIENCE, holds), "gave up waiting until {what}");
}

fn holds_within(patience: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > patience {
            return false;
        }
        thread::sleep(Duration::from_millis(10) + start.elapsed() / 20);
    }
    true
}

/// Whether the process exists and is not a zombie.
pub fn is_running(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat"))
        .is_ok_and(|stat| stat.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with('Z')))
}

/// What a program did.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

#[track_caller]
pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

impl Ran {
    /// The output of a program that must have succeeded.
    #[track_caller]
    pub fn success(&self) -> &str {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        &self.stdout
    }

    /// The complaint of a program that must have failed.
    #[track_caller]
    pub fn failure(&self) -> &str {
        assert!(self.code.is_some_and(|code| code != 0), "{self:?}");
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
        &self.stderr
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        self.success().parse().unwrap_or_else(|error| panic!("{error}: {}", self.stdout))
    }
}

/// A program in the background, in a process group of its own.
pub struct Process {
    child: Child,
    name: String,
    lines: Mutex<mpsc::Receiver<String>>,
    log: Arc<Mutex<Vec<u8>>>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let verb = command.get_args().next().unwrap_or_default();
        let name = format!("{} {}", command.get_program().display(), verb.display());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{name}: {error}"));
        let (stdout, mut stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(stdout)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        let log = Arc::<Mutex<Vec<u8>>>::default();
        let sink = Arc::clone(&log);
        thread::spawn(move || {
            let mut piece = [0; 4096];
            while let Ok(length @ 1..) = stderr.read(&mut piece) {
                sink.lock().unwrap().extend(&piece[..length]);
            }
        });
        Self { child, name, lines: lines.into(), log }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The next line of its standard output.
    #[track_caller]
    pub fn line(&self) -> String {
        let line = self.lines.lock().unwrap().recv_timeout(PATIENCE);
        line.unwrap_or_else(|error| panic!("{} printed no line: {error}", self.name))
    }

    pub fn send_line(&self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// Its standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&self.log.lock().unwrap()).into_owned()
    }

    /// Waits for it to end.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the process ends", || self.has_ended());
        self.child.wait().unwrap()
    }

    /// Signals it alone, and waits for it to end.
    #[track_caller]
    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        if !self.has_ended() {
            kill(self.id(), signal).unwrap();
        }
        self.wait()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    fn id(&self) -> Pid {
        Pid::from_raw(self.pid().cast_signed())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // A daemon that is asked politely removes its own cgroups and temporary files.
        if !self.has_ended() {
            let _ = kill(self.id(), Signal::SIGTERM);
            if !holds_within(Duration::from_secs(5), || self.has_ended()) {
                let _ = killpg(self.id(), Signal::SIGKILL);
                let _ = self.child.wait();
            }
        }
        if thread::panicking() {
            eprintln!("--- standard error of {}\n{}", self.name, self.log());
        }
    }
}
