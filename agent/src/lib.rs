//! The FlowLink agent: screens, confines and runs an assistant's requests on a host.
//!
//! A call arrives over the `link`, and `agent` dispatches it. What only looks is run at once by
//! `jobs`. A change is described by `changes`, and runs under a supervisor once it is approved.

mod agent;
mod changes;
mod check;
mod cli;
mod daemon;
mod doctor;
mod files;
mod host;
mod jobs;
mod link;
mod output;
mod record;
mod run;
mod shim;
mod state;
mod system;

use std::{env, path::Path, process::ExitCode};

const PROGRAM: &str = "flowlink-agent";

fn invoked_as(name: &str) -> bool {
    env::args_os().next().is_some_and(|program| Path::new(&program).ends_with(name))
}

/// Whether this process was started as the agent, or as one of the agent's helpers.
pub fn is_invoked() -> bool {
    [PROGRAM, changes::SUPERVISOR].into_iter().any(invoked_as) || invoked_as(flowlink_shield::SHIM)
}

/// The agent's whole command line.
pub fn main() -> ExitCode {
    if invoked_as(flowlink_shield::SHIM) { shim::main() } else { cli::main() }
}
