//! What every operator command shares: finding the control plane, and printing.

use std::{
    env,
    io::{self, Write},
    process::ExitCode,
};

use anyhow::{Context, bail};
use flowlink_proto::{Secret, text::visible};
use serde::Serialize;

use super::{Common, remote::Remote};
use crate::{
    api::Answered,
    outbound::Address,
    server::{Config, LocalAccess},
    store::{DataDir, to_json},
    tools::Facts,
};

pub struct Operator {
    pub common: Common,
    url: Option<String>,
    token: Option<Secret>,
    pin: Option<String>,
}

pub fn print(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", text.strip_suffix('\n').unwrap_or(text))
}

/// Rows in aligned columns.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = [heading.map(str::to_owned)].into_iter().chain(rows).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(widest);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

impl Operator {
    pub fn new(common: Common) -> Self {
        let variable =
            |name| Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty());
        Self {
            common,
            url: variable("FLOWLINK_URL"),
            pin: variable("FLOWLINK_PIN"),
            token: variable("FLOWLINK_TOKEN").map(Into::into),
        }
    }

    pub fn is_local(&self) -> bool {
        self.url.is_none()
    }

    pub fn data_dir(&self) -> anyhow::Result<DataDir> {
        // Most users may not read the packaged server's file, and it is not about their server.
        let configured = || Config::load(None).ok()?.data_dir;
        DataDir::locate(self.common.data_dir.clone().or_else(configured))
    }

    pub fn remote(&self) -> anyhow::Result<Remote> {
        self.connect(|local| local.operator_token)
    }

    /// For asking for a change, which the same person may then approve.
    pub fn remote_as_requester(&self) -> anyhow::Result<Remote> {
        self.connect(|local| local.shell_token)
    }

    /// Never with the local operator's token, with which an assistant could approve its own changes.
    pub fn remote_for_assistant(&self) -> anyhow::Result<Remote> {
        anyhow::ensure!(
            self.token.is_some(),
            "set FLOWLINK_TOKEN: `flowlink connect CLIENT` prints the whole set-up"
        );
        self.remote()
    }

    fn connect(&self, pick: fn(LocalAccess) -> Secret) -> anyhow::Result<Remote> {
        match (&self.url, self.token.clone()) {
            (Some(url), Some(token)) => {
                let base = format!("{}/", url.trim_end_matches('/').trim_end_matches("/mcp"));
                let url = base.parse().ok().filter(url::Url::has_host);
                let url = url.context("FLOWLINK_URL is not a URL such as https://host:9080")?;
                Remote::new(Address { url, pin: self.pin.clone() }, token)
            }
            (Some(_), None) => bail!("FLOWLINK_URL is set, so FLOWLINK_TOKEN must be set too"),
            (None, token) => {
                let local = LocalAccess::find(&self.data_dir()?)?;
                Remote::new(local.address(), token.unwrap_or_else(|| pick(local)))
            }
        }
    }

    /// Prints `value` under `--json`, and otherwise the text, made safe for a terminal.
    pub fn show(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> io::Result<()> {
        if self.common.json { print(&to_json(value)) } else { print(&visible(&text())) }
    }

    /// A remark for a person, kept out of the output that a script reads.
    pub fn hint(&self, text: &str) {
        if !self.common.json {
            eprintln!("{}", visible(text));
        }
    }

    /// Prints a tool's answer as an assistant would read it.
    pub fn show_answer(&self, Answered { answer, facts }: Answered) -> anyhow::Result<ExitCode> {
        #[derive(Serialize)]
        struct Shown<'a> {
            #[serde(flatten)]
            facts: Facts,
            text: &'a str,
        }
        let code = u8::from(answer.is_error());
        let text = answer.into_texts().join("\n");
        self.show(&Shown { facts, text: &text }, || text.clone())?;
        Ok(code.into())
    }
}
