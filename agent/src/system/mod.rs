//! What the agent reports about its host, and the one direct action on it: a signal.

mod info;
mod kill;
mod status;

use flowlink_proto::handshake::Facts;
pub use info::info;
pub use kill::kill;
pub use status::{failed_trials, status};

pub fn facts(landlock_abi: u8) -> Facts {
    Facts {
        version: env!("CARGO_PKG_VERSION").into(),
        hostname: sysinfo::System::host_name().unwrap_or_default(),
        landlock_abi,
        root: nix::unistd::geteuid().is_root(),
    }
}
