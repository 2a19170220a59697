//! Counts for Prometheus. They name no host, token or command, so they need no token.

use std::{sync::LazyLock, time::Duration};

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::ConstGauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Registry, Unit},
};

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<const N: usize> = [(&'static str, &'static str); N];

static CALLS: LazyLock<Family<Labels<2>, Counter>> = LazyLock::new(Family::default);
static DURATIONS: LazyLock<Family<Labels<1>, Histogram>> = LazyLock::new(|| {
    Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 9)))
});

/// How things stand at the time of a scrape.
pub struct Levels {
    pub agents_joined: i64,
    pub agents_connected: i64,
    pub approvals_pending: i64,
    pub is_audit_failing: bool,
}

pub fn count_call(tool: &'static str, outcome: &'static str, elapsed: Duration) {
    CALLS.get_or_create(&[("tool", tool), ("outcome", outcome)]).inc();
    DURATIONS.get_or_create(&[("tool", tool)]).observe(elapsed.as_secs_f64());
}

pub fn render(levels: &Levels) -> String {
    let mut registry = Registry::with_prefix("flowlink");
    registry.register("calls", "Tool calls that this process has answered", CALLS.clone());
    registry.register_with_unit(
        "call_duration",
        "Time to answer a tool call",
        Unit::Seconds,
        DURATIONS.clone(),
    );
    for (name, help, value) in [
        ("agents_joined", "Agents that have joined", levels.agents_joined),
        ("agents_connected", "Agents connected to this process", levels.agents_connected),
        (
            "approvals_pending",
            "Changes that wait for a person, a host each",
            levels.approvals_pending,
        ),
        (
            "audit_failing",
            "1 while the audit log cannot be written",
            levels.is_audit_failing.into(),
        ),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
    text
}
