//! The FlowLink agent: screens, confines and runs an assistant's requests on a host.

use std::process::ExitCode;

/// Whether this process was started as the agent, or as one of the agent's helpers.
pub fn is_invoked() -> bool {
    todo!()
}

/// The agent's whole command line.
pub fn main() -> ExitCode {
    todo!()
}

/// Sends this process's log to journald under systemd, and to stderr otherwise.
pub fn start_logging() {}
