//! The `flowlink-agent` command line.

use std::{io, path::PathBuf, process::ExitCode};

use anyhow::Context;
use clap::{Args, CommandFactory, Parser, Subcommand};
use flowlink_proto::{AgentId, Invite, text};
use flowlink_service::systemd;

use crate::{changes, check, daemon, doctor, link, state::StateDir};

const UNIT: &str = "flowlink-agent.service";
/// `EX_CONFIG`: a restart cannot help until the operator has acted.
const NEEDS_OPERATOR: u8 = 78;

/// Lets an AI assistant operate this host through a FlowLink control plane.
#[derive(Parser)]
#[command(name = crate::PROGRAM, version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make this host's key and register it with a control plane
    Join {
        /// The text that `flowlink invite` printed, a file that holds it, or - for standard input
        invite: String,
        /// The agent's name [default: the host name]
        #[arg(long, value_name = "NAME")]
        id: Option<AgentId>,
        #[command(flatten)]
        state: StateOption,
    },
    /// Connect to the control plane and serve its calls
    Run {
        #[command(flatten)]
        config: ConfigOption,
        #[command(flatten)]
        state: StateOption,
        #[command(flatten)]
        embedding: daemon::Embedding,
    },
    /// Print Shield's verdict on a command, without running it
    Check {
        /// The shell line, as one argument
        #[arg(required_unless_present = "jsonl", conflicts_with = "jsonl")]
        command: Option<String>,
        /// Read {"command":…} lines from standard input, and print a JSON verdict for each
        #[arg(long)]
        jsonl: bool,
        /// Print the verdict as JSON
        #[arg(long)]
        json: bool,
        /// Judge by this agent.toml, and the policy and catalogue beside it [default: default settings]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// Check the config, the kernel, the link and the sandbox, and say how to mend each
    Doctor {
        #[command(flatten)]
        config: ConfigOption,
        #[command(flatten)]
        state: StateOption,
    },
    /// Write the man pages and shell completions
    #[command(hide = true)]
    Manuals { directory: PathBuf },
    /// Run one approved change, which the agent sends on standard input
    #[command(hide = true)]
    Supervise,
}

#[derive(Args)]
struct StateOption {
    /// Where the key, the journal and undo snapshots are kept [default: /var/lib/flowlink-agent,
    /// or under $XDG_STATE_HOME without root]
    #[arg(long, value_name = "DIR")]
    #[allow(clippy::doc_markdown, reason = "this is help text")]
    state_dir: Option<PathBuf>,
}

#[derive(Args)]
struct ConfigOption {
    /// The host's settings, with policy.toml and catalogue/ beside them [default: /etc/flowlink/agent.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn main() -> ExitCode {
    let Err(error) = run(Cli::parse().command) else { return ExitCode::SUCCESS };
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::FAILURE;
    }
    eprintln!("{}: {}", crate::PROGRAM, text::visible(&format!("{error:#}")));
    if error.is::<daemon::NeedsOperator>() { NEEDS_OPERATOR.into() } else { ExitCode::FAILURE }
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Join { invite, id, state } => {
            let is_service = state.state_dir.is_none() && nix::unistd::geteuid().is_root();
            let state = StateDir::new(state.state_dir)?;
            let identity = block_on(link::join(&read_invite(&invite)?, id, &state))?;
            println!("Joined {} as {}.", identity.url, identity.agent_id);
            if is_service && systemd::has_unit(UNIT) {
                systemd::enable_and_restart(UNIT).with_context(|| {
                    format!("it has joined, but {UNIT} did not start: see `journalctl -u {UNIT}`")
                })?;
                println!("Started {UNIT}.");
            } else {
                println!(
                    "Start it with `flowlink-agent run --state-dir {}`.",
                    state.path().display()
                );
            }
            Ok(())
        }
        Command::Run { config, state, embedding } => {
            block_on(daemon::run(config.config, StateDir::new(state.state_dir)?, embedding))
        }
        Command::Check { command: Some(command), json, config, .. } => {
            check::one(&command, json, config)
        }
        Command::Check { config, .. } => check::lines(config),
        Command::Doctor { config, state } => {
            block_on(doctor::run(config.config, StateDir::new(state.state_dir)?))
        }
        Command::Manuals { directory } => {
            Ok(flowlink_service::write_manuals(Cli::command(), &directory)?)
        }
        Command::Supervise => block_on(changes::supervise()),
    }
}

fn read_invite(argument: &str) -> anyhow::Result<Invite> {
    let text = match argument {
        "-" => {
            io::read_to_string(io::stdin()).context("cannot read the invite from standard input")?
        }
        path if std::path::Path::new(path).exists() => std::fs::read_to_string(path)
            .with_context(|| format!("cannot read the invite from {path}"))?,
        text => text.to_owned(),
    };
    Ok(text.parse()?)
}

/// One thread keeps the agent small, and leaves the main thread to inherit orphans.
fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A thread may be stuck on a dead mount.
    runtime.shutdown_background();
    result
}
