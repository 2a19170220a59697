//! The host's own log of what was asked of it.

use flowlink_proto::{
    Action, Refusal, RequestId, redact, text,
    wire::{Approved, Op, Reply},
};
use flowlink_service::logging::ACTIONS;

const MOST_LOGGED_BYTES: usize = 2048;

/// The host's own record of one call. In journald, `REQUEST_ID` finds it.
pub struct Record<'a> {
    id: &'a RequestId,
    caller: &'a str,
    /// With none, the call only follows a job.
    what: Option<String>,
    status: &'static str,
}

impl<'a> Record<'a> {
    /// A change is logged before it starts, since it may be the last thing that this agent does.
    pub fn begin(id: &'a RequestId, caller: &'a str, op: &Op) -> Self {
        let what = describe(op).map(|what| {
            let what = redact::text(&what);
            text::one_line(&what[..what.floor_char_boundary(MOST_LOGGED_BYTES)]).into_owned()
        });
        let record = Self { id, caller, what, status: "starting" };
        if matches!(op, Op::Apply(..)) {
            record.log();
        }
        record
    }

    pub fn end(&mut self, reply: &Result<Reply, Refusal>) {
        if self.what.is_none()
            && matches!(reply, Ok(Reply::Outcome(outcome)) if !outcome.status.is_open())
        {
            self.what = Some("result".into());
        }
        self.status = match reply {
            Ok(Reply::Outcome(outcome)) => outcome.status.as_str(),
            Ok(Reply::Proposal(_)) => "proposed",
            Ok(_) => "done",
            Err(_) => "refused",
        };
    }

    pub fn log(&self) {
        if let Some(what) = &self.what {
            tracing::info!(target: ACTIONS, request_id = %self.id, caller = %text::one_line(self.caller), status = self.status, "{what}");
        }
    }
}

fn describe(op: &Op) -> Option<String> {
    Some(match op {
        Op::Act(action, _) | Op::Apply(Approved { action, .. }, _) => match action {
            Action::Exec(exec) => format!("exec {}", exec.command),
            Action::Read(read) => format!("read {}", read.path.display()),
            Action::Write(write) => format!("write {}", write.path.display()),
            Action::Edit(edit) => format!("edit {}", edit.path.display()),
            Action::Undo(id) => format!("undo {id}"),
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
