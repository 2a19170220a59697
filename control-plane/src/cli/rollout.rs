//! Follows a request to many hosts in a terminal: a progress bar, and then the grouped answer.

use std::{process::ExitCode, time::Duration};

use flowlink_proto::{RequestId, Status};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::Method;
use serde_json::json;

use super::{Operator, exec::NOT_RUN, follow::pause_if_passing, remote::Remote};
use crate::{
    api::Answered,
    rollouts::{HostState, Progress},
};

const LOOK_EVERY: Duration = Duration::from_millis(200);

pub async fn progress(remote: &Remote, id: &RequestId) -> anyhow::Result<Progress> {
    remote.fetch(remote.request(Method::GET, &["rollouts", id.as_str()])).await
}

/// Ctrl-C withdraws a request or ends a look. It leaves an approved rollout to finish.
pub async fn see_through(
    operator: &Operator,
    remote: &Remote,
    answered: Answered,
    waits_for_approval: bool,
) -> anyhow::Result<ExitCode> {
    let (id, status) = (&answered.facts.request_id.clone(), answered.facts.status);
    let is_pending = status == Status::PendingApproval;
    if !status.is_open() || (is_pending && !waits_for_approval) {
        return conclude(operator, answered);
    }
    if is_pending {
        eprintln!("flowlink: Approval required. To review it: flowlink approvals {id}");
    }
    tokio::select! {
        ended = follow(operator, remote, id) => return ended,
        _ = tokio::signal::ctrl_c() => {}
    }
    if answered.answer.is_change() && progress(remote, id).await?.status == Status::Running {
        eprintln!("\nflowlink: the rollout goes on. To stop it: flowlink cancel {id}");
    } else {
        let arguments = json!({ "request_id": id, "action": "cancel" });
        remote.tool_within("flowlink_job", &arguments, Duration::ZERO).await?;
    }
    Ok(130.into())
}

/// Draws the bar, where stderr is a terminal, until the request ends.
pub async fn follow(
    operator: &Operator,
    remote: &Remote,
    id: &RequestId,
) -> anyhow::Result<ExitCode> {
    let bar = if operator.common.json { ProgressBar::hidden() } else { ProgressBar::no_length() };
    bar.set_style(ProgressStyle::with_template("{bar:30} {pos}/{len} hosts  {wide_msg}")?);
    loop {
        match progress(remote, id).await {
            Ok(progress) if progress.status.is_open() => draw(&bar, &progress),
            Ok(_) => break,
            Err(error) => pause_if_passing(error).await?,
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
    bar.finish_and_clear();
    let results = remote.request(Method::GET, &["rollouts", id.as_str(), "results"]);
    conclude(operator, remote.fetch(results).await?)
}

fn draw(bar: &ProgressBar, progress: &Progress) {
    let hosts = |state| progress.hosts.iter().filter(move |host| host.state == state);
    let running: Vec<_> = hosts(HostState::Running).map(|host| host.agent_id.as_str()).collect();
    let open = running.len() + hosts(HostState::Waiting).count();
    bar.set_length(progress.hosts.len() as u64);
    bar.set_position((progress.hosts.len() - open) as u64);
    bar.set_message(match progress.status {
        Status::PendingApproval => "waiting for approval".to_owned(),
        _ => format!(
            "{} failed; running on {}",
            hosts(HostState::Failed).count(),
            running.join(", ")
        ),
    });
}

/// A script hears of success only if every host succeeded.
fn conclude(operator: &Operator, answered: Answered) -> anyhow::Result<ExitCode> {
    let facts = &answered.facts;
    let is_whole = facts.hosts.iter().flatten().all(|(state, _)| *state == HostState::Done);
    let code = match facts.status {
        Status::Done if is_whole => 0,
        Status::Done | Status::Failed => 1,
        Status::PendingApproval => 75,
        _ => NOT_RUN,
    };
    operator.show_answer(answered)?;
    Ok(code.into())
}
