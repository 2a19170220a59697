//! The messages and types that FlowLink's agent and control plane share. No I/O happens here.

mod action;
mod blob;
pub mod framing;
pub mod handshake;
mod ids;
mod invite;
pub mod limits;
mod outcome;
pub mod policy;
mod proposal;
pub mod redact;
mod refusal;
pub mod settings;
mod status;
pub mod text;
mod verdict;
pub mod wire;

pub use action::{Action, Edit, Exec, Hooks, Read, Span, Write};
pub use blob::Blob;
pub use ids::{AgentId, InvalidId, RequestId, Secret, random_bytes, sha256_hex};
pub use invite::{InvalidInvite, Invite};
pub use outcome::{Excerpt, Exit, Outcome, Page, Status, Stream, millis};
pub use proposal::{Binding, Coverage, Proposal, Script, Waiver};
pub use refusal::{Refusal, RefusalKind};
pub use status::{DiskUse, Listing, MemoryUse, SandboxMode, SandboxStatus, SystemInfo};
pub use verdict::{Decision, Finding, Grant, Level, Verdict};
