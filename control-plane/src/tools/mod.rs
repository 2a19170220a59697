//! The tools. Each is declared once, and every front reaches it through [`call`].

mod answer;
mod approvals;
mod arguments;
mod audit;
mod changes;
mod context;
mod declaration;
mod exec;
mod files;
mod fleet;
mod freeze;
mod grouped;
mod host;
mod job;
#[cfg(test)]
mod reference;
mod road;
mod settings;
mod wording;

use std::sync::LazyLock;

pub use answer::{Answer, Facts, next_offset};
use context::{Context, Found, Target};
use declaration::Tool;
pub use declaration::{Arguments, Declaration, Effect};
pub use road::{Invocation, call, cancelled};

pub static TOOLS: LazyLock<Vec<Declaration>> = LazyLock::new(|| {
    vec![
        fleet::Agents::declare(),
        exec::Exec::declare(),
        files::Read::declare(),
        files::List::declare(),
        changes::Write::declare(),
        changes::Edit::declare(),
        changes::Undo::declare(),
        job::Job::declare(),
        exec::Check::declare(),
        host::Sysinfo::declare(),
        host::SandboxStatus::declare(),
        settings::Policy::declare(),
        settings::ConfigUpdate::declare(),
        host::Kill::declare(),
        fleet::Label::declare(),
        freeze::Freeze::declare(),
        fleet::Deregister::declare(),
        approvals::Approvals::declare(),
        approvals::Approve::declare(),
        approvals::Deny::declare(),
        audit::Audit::declare(),
    ]
});

pub fn find(name: &str) -> Option<&'static Declaration> {
    TOOLS.iter().find(|tool| tool.name == name)
}
