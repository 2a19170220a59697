//! Follows a request in a terminal, from its approval through its live output to its exit code.

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
    time::Duration,
};

use flowlink_proto::{
    Page, Refusal, RefusalKind, RequestId, Status, Stream,
    text::{from_bytes, visible},
};
use futures_util::TryStreamExt;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

use super::{
    Operator,
    exec::NOT_RUN,
    remote::{Remote, unexpected},
    rollout,
};
use crate::{
    api::{Answered, OutputQuery},
    requests::{Report, Standing},
    tools::next_offset,
};

/// A command that takes longer is followed live.
const FIRST_WAIT: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(1);

pub struct Following<'a> {
    operator: &'a Operator,
    remote: Remote,
    id: RequestId,
}

fn report_in(answered: &Answered) -> anyhow::Result<&Report> {
    answered.answer.report().ok_or_else(unexpected)
}

impl<'a> Following<'a> {
    pub async fn ask(
        operator: &'a Operator,
        tool: &str,
        arguments: &Value,
        waits_for_approval: bool,
    ) -> anyhow::Result<ExitCode> {
        let remote = operator.remote_as_requester()?;
        let mut answered = remote.tool_within(tool, arguments, FIRST_WAIT).await?;
        if answered.answer.as_grouped().is_some() {
            return rollout::see_through(operator, &remote, answered, waits_for_approval).await;
        }
        let report = report_in(&answered)?;
        let this = Self { operator, remote, id: report.request_id.clone() };
        if let Standing::Waiting { finding, .. } = &report.standing {
            let id = &this.id;
            let text = format!("Approval required ({finding}). To approve: flowlink approve {id}");
            eprintln!("flowlink: {}", visible(&text));
        }
        let is_followed = report.status() != Status::PendingApproval || waits_for_approval;
        if is_followed && (report.status().is_open() || answered.facts.truncated) {
            answered = tokio::select! {
                ended = this.see_through() => ended?,
                _ = tokio::signal::ctrl_c() => return this.interrupt().await,
            };
        } else if let Some(outcome) = report.outcome().filter(|_| !operator.common.json) {
            write(Stream::Stdout, &outcome.stdout.head)?;
            write(Stream::Stderr, &outcome.stderr.head)?;
        }
        this.conclude(answered)
    }

    async fn job(&self, action: &str, wait: Duration) -> anyhow::Result<Answered> {
        let arguments = json!({ "request_id": self.id, "action": action });
        self.remote.tool_within("flowlink_job", &arguments, wait).await
    }

    async fn see_through(&self) -> anyhow::Result<Answered> {
        if !self.operator.common.json {
            tokio::try_join!(self.copy(Stream::Stdout), self.copy(Stream::Stderr))?;
        }
        loop {
            match self.job("wait", Duration::from_mins(1)).await {
                Ok(answered) if answered.facts.status.is_open() => {}
                Ok(answered) => return Ok(answered),
                Err(error) => pause_if_passing(error).await?,
            }
        }
    }

    /// Copies one stream to its end, picking up where it was after a broken link or a restart.
    async fn copy(&self, stream: Stream) -> anyhow::Result<()> {
        let mut next = Some(0);
        while let Some(offset) = next {
            if let Err(error) = self.copy_from(OutputQuery { stream, offset }, &mut next).await {
                pause_if_passing(error).await?;
            }
        }
        Ok(())
    }

    async fn copy_from(&self, query: OutputQuery, next: &mut Option<u64>) -> anyhow::Result<()> {
        let request = self.remote.request(Method::GET, &["requests", self.id.as_str(), "output"]);
        let body = self.remote.send(request.query(&query)).await?.bytes_stream();
        let mut lines = StreamReader::new(body.map_err(io::Error::other)).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            let page = serde_json::from_str::<Result<Page, Refusal>>(&line)??;
            let lost = page.skipped;
            if lost > 0 {
                eprintln!("\nflowlink: {lost} bytes of output were not kept here");
            }
            write(query.stream, &page.bytes)?;
            *next = next_offset(&page);
        }
        Ok(())
    }

    /// Ctrl-C withdraws a request or ends a look. It leaves an approved change to finish.
    async fn interrupt(&self) -> anyhow::Result<ExitCode> {
        let now = self.job("wait", Duration::ZERO).await?;
        if report_in(&now)?.is_change && now.facts.status == Status::Running {
            eprintln!("\nflowlink: the approved change {} goes on running", self.id);
        } else {
            self.job("cancel", RETRY).await?;
        }
        Ok(130.into())
    }

    fn conclude(&self, answered: Answered) -> anyhow::Result<ExitCode> {
        let (facts, report) = (&answered.facts, report_in(&answered)?);
        let own_code = facts.exit_code.and_then(|code| u8::try_from(code).ok());
        let code = match facts.status {
            Status::Done => 0,
            Status::Failed => own_code.filter(|code| *code != 0).unwrap_or(1),
            Status::PendingApproval => 75,
            Status::TimedOut => 124,
            _ => NOT_RUN,
        };
        if self.operator.common.json {
            self.operator.show_answer(answered)?;
            return Ok(code.into());
        }
        let mut remarks = match &report.standing {
            Standing::Outcome(outcome) => outcome.notes.clone(),
            Standing::Explained { why, .. } => vec![why.clone()],
            _ => Vec::new(),
        };
        if !matches!(facts.status, Status::Done | Status::Failed | Status::PendingApproval) {
            remarks.insert(0, format!("request {} ended as {}", self.id, facts.status.as_str()));
        }
        for remark in remarks.iter().chain(&report.notes) {
            self.operator.hint(&format!("flowlink: {remark}"));
        }
        Ok(code.into())
    }
}

/// Waits out a server or an agent that is away. Any other error stands.
pub async fn pause_if_passing(error: anyhow::Error) -> anyhow::Result<()> {
    let is_passing = match error.downcast_ref::<Refusal>() {
        Some(refusal) => matches!(refusal.kind, RefusalKind::Offline | RefusalKind::Busy),
        None => !error.is::<io::Error>(),
    };
    if !is_passing {
        return Err(error);
    }
    tokio::time::sleep(RETRY).await;
    Ok(())
}

/// Exact bytes for a pipe or a file. A terminal is not a host's to control.
fn write(stream: Stream, bytes: &[u8]) -> io::Result<()> {
    fn to(mut out: impl Write + IsTerminal, bytes: &[u8]) -> io::Result<()> {
        if out.is_terminal() {
            out.write_all(visible(&from_bytes(bytes).replace("\r\n", "\n")).as_bytes())?;
        } else {
            out.write_all(bytes)?;
        }
        out.flush()
    }
    match stream {
        Stream::Stdout => to(io::stdout(), bytes),
        Stream::Stderr => to(io::stderr(), bytes),
    }
}
