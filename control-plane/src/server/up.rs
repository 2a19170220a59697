//! The agent that `flowlink up` runs beside its control plane: the real one, over the real link.

use std::{
    path::PathBuf,
    process::Stdio,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use flowlink_proto::{AgentId, Invite};
use tokio::{
    io::AsyncWriteExt,
    process::{Child, ChildStdin, Command},
    time::{sleep, timeout},
};

use super::Server;
use crate::{access::Labels, audit::SYSTEM, fleet::NewInvite, outbound::Address, plane::Plane};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct LocalAgent {
    id: AgentId,
    plane: Arc<Plane>,
    address: Address,
    /// The agent ends when its input closes, so it cannot outlive this process.
    process: (Child, Option<ChildStdin>),
}

fn state_dir(plane: &Plane) -> PathBuf {
    plane.dir.path().join("agent")
}

fn agent_command(plane: &Plane, verb: &str) -> anyhow::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    // In a group of its own, so that Ctrl-C reaches only the control plane.
    command
        .arg0("flowlink-agent")
        .arg(verb)
        .arg("--state-dir")
        .arg(state_dir(plane))
        .process_group(0);
    command.env_remove("NOTIFY_SOCKET").env("NO_PROXY", "*");
    command.env_remove("FLOWLINK_DATABASE_URL").env_remove("FLOWLINK_NATS_URL");
    command.env_remove("FLOWLINK_TOKEN").stdin(Stdio::piped()).stdout(Stdio::null());
    Ok(command)
}

fn run(plane: &Plane, address: &Address) -> anyhow::Result<(Child, Option<ChildStdin>)> {
    let mut command = agent_command(plane, "run")?;
    command
        .args(["--url", address.url.as_str(), "--until-stdin-closes", "--hide"])
        .arg(plane.dir.path());
    command.args(address.pin.iter().flat_map(|pin| ["--pin", pin]));
    let mut child = command.spawn().context("cannot start the local agent")?;
    let input = child.stdin.take();
    Ok((child, input))
}

/// Joins afresh, unless both sides still know each other.
async fn join(plane: &Plane, address: &Address, id: &AgentId) -> anyhow::Result<()> {
    let identity = state_dir(plane).join("identity.json");
    match (plane.fleet.find(id).await?.is_some(), identity.exists()) {
        (true, true) => return Ok(()),
        (true, false) => plane.deregister(SYSTEM, id).await?,
        (false, true) => std::fs::remove_file(&identity)?,
        (false, false) => {}
    }
    let new = NewInvite { labels: Labels::new(), uses: 1, expires_in_secs: 60 };
    let invite = Invite {
        url: address.url.clone(),
        pin: address.pin.clone(),
        ..plane.invite(SYSTEM, &new).await?.0
    };
    let mut child = agent_command(plane, "join")?.args(["-", "--id", id.as_str()]).spawn()?;
    if let Some(mut input) = child.stdin.take() {
        input.write_all(format!("{invite}\n").as_bytes()).await?;
    }
    ensure!(child.wait().await?.success(), "the local agent could not join");
    Ok(())
}

impl LocalAgent {
    pub const NAME: &str = "local";

    /// Returns once the agent is connected.
    pub async fn start(server: &Server) -> anyhow::Result<Self> {
        let (plane, address, id) = (&server.plane, &server.local.address(), Self::NAME.parse()?);
        join(plane, address, &id).await?;
        let mut process = run(plane, address)?;
        let connected = async {
            loop {
                let arrival = plane.fleet.arrivals.notified();
                if plane.fleet.is_here(&id).await {
                    break;
                }
                arrival.await;
            }
        };
        tokio::select! {
            result = timeout(Duration::from_secs(30), connected) => {
                result.context("the local agent did not connect")?;
            }
            status = process.0.wait() => bail!("the local agent stopped at its start ({})", status?),
        }
        Ok(Self { id, plane: Arc::clone(plane), address: address.clone(), process })
    }

    /// Restarts the agent whenever it dies, unless it was deregistered. It returns only an error.
    pub async fn keep_running(&mut self) -> anyhow::Result<()> {
        let mut pause = SHORTEST_PAUSE;
        loop {
            let started = Instant::now();
            let status = self.process.0.wait().await?;
            if matches!(self.plane.fleet.find(&self.id).await, Ok(None)) {
                tracing::warn!(
                    "the local agent was deregistered, and joins again at the next start"
                );
                return std::future::pending().await;
            }
            pause = if started.elapsed() > LONGEST_PAUSE { SHORTEST_PAUSE } else { pause * 2 };
            pause = pause.min(LONGEST_PAUSE);
            tracing::warn!("the local agent stopped ({status}), and is being started again");
            sleep(pause).await;
            self.process = run(&self.plane, &self.address)?;
        }
    }

    pub async fn stop(self) {
        let (mut child, input) = self.process;
        drop(input);
        if timeout(Duration::from_secs(3), child.wait()).await.is_err() {
            let _ = child.kill().await;
        }
    }
}
