//! `flowlink-agent doctor`: checks each thing that the agent needs, and says how to mend it.

use std::{fs::File, os::unix::fs::MetadataExt, path::PathBuf, sync::Arc};

use anyhow::{Context, bail, ensure};
use flowlink_proto::text::visible;

use crate::{
    host::{Host, Regime, Site},
    link::{self, Identity},
    run::{Runner, scratch_root},
    state::{StateDir, free_bytes},
    system,
};

const LOW_SPACE_MIB: u64 = 64;

pub async fn run(config: Option<PathBuf>, state: StateDir) -> anyhow::Result<()> {
    let mut faults = 0;
    let mut report = |name: &str, result: anyhow::Result<String>| {
        faults += usize::from(result.is_err());
        let (mark, text) =
            result.map_or_else(|error| ("FAIL", format!("{error:#}")), |text| ("ok", text));
        println!("{mark:<4} {name:<8} {}", visible(&text).replace('\n', "\n              "));
    };

    let runner = Runner::new().map(Arc::new);
    let user = runner.as_ref().ok().and_then(|runner| runner.sandbox.user().cloned());
    let site = Site { hidden: Vec::new(), scratch: scratch_root() };
    let regime = Host::load(config, state.clone(), site, user).map(|host| host.regime());
    report(
        "config",
        regime
            .as_ref()
            .map(|regime| describe(regime))
            .map_err(|error| anyhow::anyhow!("{error:#}\nMend that file.")),
    );
    report(
        "kernel",
        runner
            .clone()
            .map(|runner| format!("Landlock ABI {}", runner.sandbox.landlock_abi()))
            .map_err(Into::into),
    );
    if let (Ok(runner), Ok(regime)) = (runner, regime) {
        report("sandbox", sandbox(&runner, regime).await);
    }
    match Identity::load(&state) {
        Ok(identity) => {
            report("state", space(&state));
            report("link", link(&identity).await);
            report("service", service(&state));
        }
        Err(error) => report("link", Err(error)),
    }
    ensure!(faults == 0, "{faults} of the checks failed");
    Ok(())
}

fn describe(regime: &Regime) -> String {
    let (settings, policy) = (&regime.terms.settings, &regime.terms.report.policy);
    let mode = flowlink_proto::settings::Setting::ApprovalMode(settings.approval_mode.value);
    format!(
        "{mode}, read_only = {}, {} rules",
        settings.read_only.value,
        policy.rules.len() + policy.host_rules.len()
    )
}

async fn sandbox(runner: &Arc<Runner>, regime: Arc<Regime>) -> anyhow::Result<String> {
    ensure!(
        regime.view.reach().scratch.is_some(),
        "no folder can be made in /dev/shm, so commands have no $TMPDIR. Mount a tmpfs there"
    );
    let program = std::fs::metadata("/proc/self/exe")?;
    ensure!(
        runner.sandbox.user().is_none() || program.mode() & 0o005 == 0o005,
        "the sandbox user cannot run this program, so readers inside a pipeline fail. `chmod 755` it"
    );
    let failed = system::failed_trials(runner, regime).await;
    ensure!(
        failed.is_empty(),
        "a trial command did not show: {}. Check that /bin/bash runs, and that no security module or container profile denies seccomp or setuid",
        failed.join("; ")
    );
    let account = runner.unattended_account();
    Ok(format!("a trial command was confined, as {} (uid {})", account.name, account.uid))
}

fn space(state: &StateDir) -> anyhow::Result<String> {
    let (shown, free_mib) = (state.path().display(), free_bytes(state.path()) >> 20);
    ensure!(
        state.path().metadata()?.mode().trailing_zeros() >= 6,
        "{shown} is open to other users. `chmod 700` it"
    );
    ensure!(
        free_mib >= LOW_SPACE_MIB,
        "{shown} has only {free_mib} MiB free, so long output and undo may not be kept. Free some space"
    );
    Ok(format!("{shown} has {free_mib} MiB free"))
}

async fn link(identity: &Identity) -> anyhow::Result<String> {
    let Identity { url, agent_id, .. } = identity;
    if let Err(error) = link::check(identity).await {
        bail!(
            "no link to {url}: {error}\nCheck that the control plane is running, and that a firewall or HTTPS_PROXY lets this host reach it."
        );
    }
    Ok(format!("{url} knows this host as {agent_id}"))
}

fn service(state: &StateDir) -> anyhow::Result<String> {
    let is_running = File::open(state.path())
        .context("cannot open the state directory")?
        .try_lock_shared()
        .is_err();
    ensure!(
        is_running,
        "the agent is not running. Start it with `systemctl start flowlink-agent` or `flowlink-agent run`"
    );
    Ok("the agent is running".into())
}
