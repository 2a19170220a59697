//! What both FlowLink programs need from their host: logging, systemd, manuals and TLS trust.

pub mod logging;
mod manuals;
pub mod systemd;
pub mod trust;

pub use manuals::write_manuals;
