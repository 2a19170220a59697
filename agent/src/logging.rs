//! The daemons' own log.

use std::sync::OnceLock;

use flowlink_proto::{
    Action as Asked, Refusal, RequestId, redact,
    settings::LogLevel,
    text,
    wire::{Approved, Op, Reply},
};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Registry, filter::Targets, fmt, prelude::*, reload};

static FILTER: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();

/// Libraries may log what they carry, so they never get past warnings.
fn filter(level: LevelFilter) -> Targets {
    Targets::new().with_default(level.min(LevelFilter::WARN)).with_target("flowlink", level)
}

/// Sends this process's log to journald where there is one, and to stderr unless that is journald too.
pub fn start_logging() {
    let (filter, handle) = reload::Layer::new(filter(LevelFilter::INFO));
    let journald = tracing_journald::layer().ok().map(|layer| layer.with_field_prefix(None));
    let is_duplicate = journald.is_some() && std::env::var_os("JOURNAL_STREAM").is_some();
    let stderr =
        fmt::layer().with_target(false).log_internal_errors(false).with_writer(std::io::stderr);
    let subscriber =
        Registry::default().with(filter).with(journald).with((!is_duplicate).then_some(stderr));
    if subscriber.try_init().is_ok() {
        let _ = FILTER.set(handle);
    }
}

pub fn set_level(level: LogLevel) {
    let level = match level {
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Trace => LevelFilter::TRACE,
    };
    // The record of actions is the host's own, so no setting silences it.
    let filter = filter(level).with_target(ACTIONS, level.max(LevelFilter::INFO));
    if let Some(handle) = FILTER.get() {
        let _ = handle.reload(filter);
    }
}

/// The log target of the line that each call leaves.
const ACTIONS: &str = "flowlink::actions";
const MOST_LOGGED_BYTES: usize = 2048;

/// The host's own record of one call. In journald, `REQUEST_ID` finds it.
pub struct Action<'a> {
    id: &'a RequestId,
    caller: &'a str,
    /// With none, the call only follows a job.
    what: Option<String>,
}

impl<'a> Action<'a> {
    /// A change is logged before it starts, since it may be the last thing that this agent does.
    pub fn begin(id: &'a RequestId, caller: &'a str, op: &Op) -> Self {
        let what = describe(op).map(|what| {
            let what = redact::text(&what);
            text::one_line(&what[..what.floor_char_boundary(MOST_LOGGED_BYTES)]).into_owned()
        });
        let action = Self { id, caller, what };
        if matches!(op, Op::Apply(..)) {
            action.log("starting");
        }
        action
    }

    pub fn end(mut self, reply: &Result<Reply, Refusal>) {
        if self.what.is_none()
            && matches!(reply, Ok(Reply::Outcome(outcome)) if !outcome.status.is_open())
        {
            self.what = Some("result".into());
        }
        self.log(match reply {
            Ok(Reply::Outcome(outcome)) => outcome.status.as_str(),
            Ok(Reply::Proposal(_)) => "proposed",
            Ok(_) => "done",
            Err(_) => "refused",
        });
    }

    fn log(&self, status: &str) {
        if let Some(what) = &self.what {
            tracing::info!(target: ACTIONS, request_id = %self.id, caller = %text::one_line(self.caller), status, "{what}");
        }
    }
}

fn describe(op: &Op) -> Option<String> {
    Some(match op {
        Op::Act(action, _) | Op::Apply(Approved { action, .. }, _) => match action {
            Asked::Exec(exec) => format!("exec {}", exec.command),
            Asked::Read(read) => format!("read {}", read.path.display()),
            Asked::Write(write) => format!("write {}", write.path.display()),
            Asked::Edit(edit) => format!("edit {}", edit.path.display()),
            Asked::Undo(id) => format!("undo {id}"),
        },
        Op::List { path, .. } => format!("list {}", path.display()),
        Op::Kill { pid, signal } => format!("kill {pid} with {signal}"),
        Op::Configure(setting) => format!("set {setting}"),
        Op::Cancel(_) => "cancel".into(),
        Op::SetPolicy { .. } => "set the policy".into(),
        Op::ReloadPolicy => "reload the policy".into(),
        Op::GetPolicy => "get the policy".into(),
        Op::SystemInfo => "sysinfo".into(),
        Op::SandboxStatus => "sandbox status".into(),
        Op::Wait(_) | Op::Output { .. } | Op::Settle | Op::Check { .. } => return None,
    })
}
