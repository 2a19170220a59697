//! The daemons' own log.

use std::sync::OnceLock;

use flowlink_proto::settings::LogLevel;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Registry, filter::Targets, fmt, prelude::*, reload};

static FILTER: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();

/// Libraries may log what they carry, so they never get past warnings.
fn filter(level: LevelFilter) -> Targets {
    Targets::new()
        .with_default(level.min(LevelFilter::WARN))
        .with_target("flowlink", level)
        // It warns of every refusal, with no word of which.
        .with_target("rmcp", LevelFilter::ERROR)
}

/// Sends this process's log to journald where there is one, and to stderr unless that is journald too.
pub fn start() {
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
pub const ACTIONS: &str = "flowlink::actions";
