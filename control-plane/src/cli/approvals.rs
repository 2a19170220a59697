//! `flowlink approvals`, `approve`, `deny` and `cancel`.

use std::{collections::HashSet, process::ExitCode, time::Duration};

use clap::Args;
use flowlink_proto::{RequestId, Status};
use reqwest::Method;
use serde_json::json;
use tokio::{sync::mpsc, time::sleep};

use super::{
    Operator, explain,
    remote::{Remote, unexpected},
    rollout,
};
use crate::{requests::Review, tools::Answer};

const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Approvals {
    /// Show this request, whatever its state
    #[arg(conflicts_with = "watch")]
    request: Option<RequestId>,
    /// Show each request as it arrives, and ask for a decision; with --json, only show it
    #[arg(long)]
    watch: bool,
}

async fn pending(remote: &Remote) -> anyhow::Result<Vec<RequestId>> {
    remote.fetch(remote.request(Method::GET, &["approvals"])).await
}

async fn review(remote: &Remote, id: &RequestId) -> anyhow::Result<Review> {
    match remote.tool("flowlink_approvals", &json!({ "request_id": id })).await?.answer {
        Answer::Review(review) => Ok(review),
        _ => Err(unexpected()),
    }
}

impl Approvals {
    pub async fn run(self, operator: &Operator) -> anyhow::Result<()> {
        let remote = operator.remote()?;
        if self.watch {
            return Watch { operator, remote, seen: HashSet::new(), typed: typed_lines() }
                .run()
                .await;
        }
        if let Some(id) = self.request {
            let review = review(&remote, &id).await?;
            return Ok(operator.show(&review, || review.to_string())?);
        }
        let mut reviews = Vec::new();
        for id in pending(&remote).await? {
            reviews.push(review(&remote, &id).await?);
        }
        Ok(operator.show(&json!({ "requests": reviews }), || match &reviews[..] {
            [] => "Nothing waits for approval.".to_owned(),
            _ => reviews.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n\n"),
        })?)
    }
}

fn typed_lines() -> mpsc::UnboundedReceiver<String> {
    let (lines, typed) = mpsc::unbounded_channel();
    let forward =
        move || std::io::stdin().lines().map_while(Result::ok).try_for_each(|it| lines.send(it));
    std::thread::spawn(forward);
    typed
}

struct Watch<'a> {
    operator: &'a Operator,
    remote: Remote,
    seen: HashSet<RequestId>,
    typed: mpsc::UnboundedReceiver<String>,
}

impl Watch<'_> {
    async fn run(mut self) -> anyhow::Result<()> {
        pending(&self.remote).await?;
        self.operator.hint("Waiting for requests. Ctrl-C stops.");
        let mut last_fault = String::new();
        loop {
            // A server that restarts does not end the watch.
            match self.look().await {
                Ok(()) => last_fault.clear(),
                Err(error) if error.is::<std::io::Error>() => return Err(error),
                Err(error) if explain(&error) == last_fault => {}
                Err(error) => {
                    last_fault = explain(&error);
                    self.operator.hint(&last_fault);
                }
            }
            sleep(LOOK_EVERY).await;
        }
    }

    async fn look(&mut self) -> anyhow::Result<()> {
        let pending = pending(&self.remote).await?;
        self.seen.retain(|id| pending.contains(id));
        for id in pending {
            if self.seen.contains(&id) {
                continue;
            }
            let review = review(&self.remote, &id).await?;
            self.seen.insert(id);
            if review.status == Status::PendingApproval {
                // What was typed before the request was shown is no answer to it.
                while self.typed.try_recv().is_ok() {}
                self.operator.show(&review, || format!("\n{review}"))?;
                if !self.operator.common.json {
                    self.decide(&review).await?;
                }
            }
        }
        Ok(())
    }

    async fn decide(&mut self, review: &Review) -> anyhow::Result<()> {
        let Review { request_id: id, target, .. } = review;
        eprint!("Approve {id} on {target}? [y]es, [n]o and a reason, or Enter to skip: ");
        let line = self.typed.recv().await.unwrap_or_default();
        let (word, reason) = line.trim().split_once([' ', ',']).unwrap_or((line.trim(), ""));
        let (tool, arguments) = match (word.to_lowercase().as_str(), reason) {
            ("y" | "yes", "") => ("flowlink_approve", json!({ "request_id": id })),
            ("n" | "no", _) => ("flowlink_deny", json!({ "request_id": id, "reason": reason })),
            _ => {
                self.operator.hint("Skipped.");
                return Ok(());
            }
        };
        self.operator.show_answer(self.remote.tool(tool, &arguments).await?).map(drop)
    }
}

#[derive(Args)]
pub struct Approve {
    request: RequestId,
}

impl Approve {
    pub async fn run(self, operator: &Operator) -> anyhow::Result<ExitCode> {
        let arguments = json!({ "request_id": self.request });
        let remote = operator.remote()?;
        if rollout::progress(&remote, &self.request).await.is_err() {
            return operator.show_answer(remote.tool("flowlink_approve", &arguments).await?);
        }
        remote.tool_within("flowlink_approve", &arguments, Duration::ZERO).await?;
        operator.hint(&format!("Request {} approved.", self.request));
        rollout::follow(operator, &remote, &self.request).await
    }
}

#[derive(Args)]
pub struct Deny {
    request: RequestId,
    /// What the requester is told
    #[arg(long)]
    reason: Option<String>,
}

impl Deny {
    pub async fn run(self, operator: &Operator) -> anyhow::Result<ExitCode> {
        let arguments = json!({ "request_id": self.request, "reason": self.reason });
        operator.show_answer(operator.remote()?.tool("flowlink_deny", &arguments).await?)
    }
}

#[derive(Args)]
pub struct Cancel {
    request: RequestId,
}

impl Cancel {
    pub async fn run(self, operator: &Operator) -> anyhow::Result<ExitCode> {
        let arguments = json!({ "request_id": self.request, "action": "cancel" });
        operator.show_answer(operator.remote()?.tool("flowlink_job", &arguments).await?)?;
        Ok(ExitCode::SUCCESS)
    }
}
