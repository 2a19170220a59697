//! `flowlink-agent check`: Shield's verdict, with no server and nothing run.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use flowlink_proto::{Verdict, text::one_line};
use flowlink_shield::{Line, Shield};
use serde::Deserialize;

use crate::host::{HostFiles, Overlay, Terms};

#[derive(Deserialize)]
struct Row {
    command: String,
}

/// The Shield of a root agent that the control plane has set nothing on.
fn shield(config: Option<PathBuf>) -> anyhow::Result<Shield> {
    let files =
        config.map(|config| HostFiles::load(Some(&config))).transpose()?.unwrap_or_default();
    Ok(Terms::merge(&files, &Overlay::default()).shield(true)?)
}

pub fn verdict(shield: &Shield, text: &str) -> Verdict {
    shield.screen(Line { text, cwd: Path::new("/"), env: &BTreeMap::new(), stdin: None }).verdict
}

pub fn one(command: &str, as_json: bool, config: Option<PathBuf>) -> anyhow::Result<()> {
    let verdict = verdict(&shield(config)?, command);
    let mut out = io::stdout().lock();
    if as_json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&verdict)?)?);
    }
    let grants: Vec<_> = verdict.grants.iter().map(|grant| grant.as_str()).collect();
    writeln!(
        out,
        "{} at {}: {}",
        verdict.decision.as_str(),
        verdict.level,
        one_line(&verdict.reason)
    )?;
    if !grants.is_empty() {
        writeln!(out, "Grants: {}", grants.join(", "))?;
    }
    if !verdict.recognised {
        writeln!(out, "The catalogue does not know every program in it.")?;
    }
    for finding in &verdict.findings {
        writeln!(
            out,
            "  {} {}: {}",
            finding.level,
            one_line(&finding.reason),
            one_line(&finding.subject)
        )?;
    }
    if let Some(safer) = &verdict.safer {
        writeln!(out, "Safer: {}", one_line(safer))?;
    }
    Ok(())
}

pub fn lines(config: Option<PathBuf>) -> anyhow::Result<()> {
    let shield = shield(config)?;
    let (mut input, mut out) =
        (BufReader::new(io::stdin().lock()), BufWriter::new(io::stdout().lock()));
    let mut line = String::new();
    for number in 1.. {
        // A caller may wait for each verdict before it sends the next line.
        if input.buffer().is_empty() {
            out.flush()?;
        }
        line.clear();
        if input
            .read_line(&mut line)
            .with_context(|| format!("line {number}: save the input as UTF-8"))?
            == 0
        {
            break;
        }
        let json = line.trim_start_matches('\u{feff}').trim();
        if !json.is_empty() {
            let row: Row = serde_json::from_str(json).with_context(|| {
                format!(r#"line {number} is not of the form {{"command":"…"}}"#)
            })?;
            serde_json::to_writer(&mut out, &verdict(&shield, &row.command))
                .map_err(io::Error::from)?;
            writeln!(out)?;
        }
    }
    Ok(out.flush()?)
}
