//! The operator's rules, and the paths and hosts that unattended work may reach.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::settings::Source;

/// The folders whose files the `logs` grant reads, whatever their mode.
pub const LOG_PATHS: &[&str] = &["/var/log", "/run/log"];

/// Always hidden. Each is a path, or a glob whose `*` stays within one name. `~` stands for
/// `/root` and each folder in `/home`.
const DEFAULT_SECRETS: &str = include_str!("secrets.txt");

/// Ordered from mildest to strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum RuleType {
    #[serde(alias = "allow", alias = "Allow")]
    Allow,
    #[serde(alias = "ask", alias = "Ask")]
    Ask,
    #[serde(alias = "deny", alias = "Deny")]
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// A glob over one parsed command, never over the line.
    pub pattern: String,
    #[serde(rename = "type")]
    pub kind: RuleType,
    #[serde(default)]
    pub priority: i64,
    /// The account that an ALLOW rule's command runs as, in place of root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_as: Option<String>,
}

/// What one author has set: the host's `policy.toml`, or the control plane.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PolicyLayer {
    pub rules: Option<Vec<Rule>>,
    pub readable: Option<Vec<PathBuf>>,
    pub writable: Option<Vec<PathBuf>>,
    pub secrets: Option<Vec<String>>,
    pub hosts: Option<Vec<String>>,
}

/// The policy in force.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    /// The control plane's rules.
    pub rules: Vec<Rule>,
    /// The host's rules. Where they give DENY or ASK, the control plane's can only be stricter.
    pub host_rules: Vec<Rule>,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Hidden as well as the default secrets.
    pub secrets: Vec<String>,
    /// Where unattended HTTP may go, as `host`, `host:port` or `*.domain`, for any path. Loopback
    /// is always open for `/` and for health, status and metrics paths.
    pub hosts: Vec<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            rules: Vec::new(),
            host_rules: Vec::new(),
            readable: Vec::new(),
            writable: vec!["/tmp".into()],
            secrets: Vec::new(),
            hosts: Vec::new(),
        }
    }
}

impl Policy {
    /// The default secrets and the operator's, as absolute patterns.
    pub fn all_secrets(&self) -> Vec<String> {
        let defaults = DEFAULT_SECRETS.lines().filter(|line| line.starts_with(['/', '~']));
        defaults
            .chain(self.secrets.iter().map(String::as_str))
            .flat_map(|pattern| match pattern.strip_prefix("~/") {
                Some(rest) => vec![format!("/root/{rest}"), format!("/home/*/{rest}")],
                None => vec![pattern.to_owned()],
            })
            .collect()
    }
}

/// The policy as `flowlink_policy` prints it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicyReport {
    /// Changes whenever the policy does.
    pub policy_id: String,
    #[serde(flatten)]
    pub policy: Policy,
    /// Where each list came from.
    pub sources: BTreeMap<String, Source>,
}
