//! What a host reports about itself. Fields are in the order in which the tools print them.

use serde::{Deserialize, Serialize};

use crate::{Grant, settings::Settings};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SystemInfo {
    pub hostname: String,
    pub os: String,
    pub arch: String,
    pub kernel: String,
    pub cpu_cores: usize,
    pub memory_gb: f64,
    pub disk_gb: f64,
    pub uptime_hours: f64,
    pub distribution: String,
    /// Over 1, 5 and 15 minutes.
    pub load: [f64; 3],
    pub memory: MemoryUse,
    pub disks: Vec<DiskUse>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MemoryUse {
    pub used_gb: f64,
    pub available_gb: f64,
    pub used_percent: f64,
    pub swap_gb: f64,
    pub swap_used_gb: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DiskUse {
    pub mount: String,
    pub file_system: String,
    pub size_gb: f64,
    pub available_gb: f64,
    pub used_percent: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxStatus {
    pub enabled: bool,
    pub mode: SandboxMode,
    pub allowed_commands: Vec<String>,
    pub max_execution_time: u64,
    pub landlock_abi: u8,
    /// The account that unattended commands run as.
    pub user: String,
    pub grants: Vec<Grant>,
    pub enforced: Vec<String>,
    pub not_enforced: Vec<String>,
    pub settings: Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxMode {
    Restricted,
    ReadOnly,
}

/// One page of a directory, as `ls -la` prints it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    pub text: String,
    /// Where the next page starts, if there is one.
    pub cursor: Option<String>,
}
