//! Checks the examples of every catalogue entry. They are screened, never run.

use std::{collections::BTreeMap, env, fs, path::Path};

use flowlink_proto::{Decision, Grant, Level, Verdict, policy::Policy};
use flowlink_shield::{Line, Setup, Shield};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    names: String,
    grant: Option<Grant>,
    cases: Vec<Entry>,
    reads: Vec<String>,
    asks: Vec<String>,
    blocks: Vec<String>,
    hostile: Vec<String>,
}

impl Entry {
    fn is_guarded(&self) -> bool {
        self.grant > Some(Grant::Logs) || self.cases.iter().any(Self::is_guarded)
    }
}

#[test]
fn every_entry_behaves_as_its_examples_say() {
    let mut files = Vec::new();
    for file in fs::read_dir("catalogue").unwrap() {
        let path = file.unwrap().path();
        let family = path.file_stem().unwrap().to_string_lossy().into_owned();
        files.push((family, fs::read_to_string(path).unwrap()));
    }
    let setup = Setup {
        policy: &Policy::default(),
        allowed_commands: None,
        catalogues: &files,
        root: true,
    };
    let shield = Shield::new(&setup).unwrap_or_else(|error| panic!("{error}"));
    let chosen = env::var("FAMILY").ok();
    let (mut faults, mut owners, mut checked) = (Vec::new(), BTreeMap::new(), 0);
    for (family, text) in &files {
        for (program, entry) in toml::from_str::<BTreeMap<String, Entry>>(text).unwrap() {
            for name in entry.names.split_whitespace().chain([program.as_str()]) {
                if let Some(other) = owners.insert(name.to_owned(), family) {
                    faults.push(format!("`{name}` is in both {other} and {family}"));
                }
            }
            if chosen.as_ref().is_none_or(|chosen| chosen == family) {
                checked += 1;
                faults.extend(
                    check(&shield, &entry)
                        .iter()
                        .map(|fault| format!("{family} [{program}] {fault}")),
                );
            }
        }
    }
    assert!(checked > 0, "no such family");
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}

fn screen(shield: &Shield, text: &str) -> Verdict {
    shield.screen(Line { text, cwd: Path::new("/"), env: &BTreeMap::new(), stdin: None }).verdict
}

fn check(shield: &Shield, entry: &Entry) -> Vec<String> {
    let mut faults = Vec::new();
    let kinds = [
        (&entry.reads, Decision::Allowed),
        (&entry.asks, Decision::ApprovalRequired),
        (&entry.blocks, Decision::Blocked),
    ];
    for (examples, decision) in kinds {
        faults.extend(examples.iter().filter_map(|example| misjudged(shield, example, decision)));
    }
    faults.extend(entry.hostile.iter().flat_map(|example| granted(shield, example)));
    if kinds.iter().all(|(examples, _)| examples.is_empty()) {
        faults.push("has no example".into());
    }
    if entry.is_guarded() && entry.hostile.is_empty() {
        faults.push("has a grant above logs, and no hostile example".into());
    }
    faults
}

fn misjudged(shield: &Shield, example: &str, decision: Decision) -> Option<String> {
    let (first, rest) = example.split_once(' ').unwrap_or_default();
    let level = Level::ALL.into_iter().find(|level| level.to_string() == first);
    let grants = [Grant::Sealed, Grant::Logs, Grant::Ipc, Grant::Network, Grant::Probe];
    let grant = grants.into_iter().find(|grant| grant.as_str() == first);
    let verdict = screen(shield, if level.is_some() || grant.is_some() { rest } else { example });
    let is_right = verdict.decision == decision
        && (verdict.recognised || decision != Decision::Allowed)
        && level.is_none_or(|level| level == verdict.level)
        && grant.is_none_or(|grant| Some(&grant) == verdict.grants.last());
    let Verdict { decision: got, level, grants, reason, .. } = verdict;
    (!is_right).then(|| {
        format!("`{example}`: wanted {decision:?}, got {got:?} {level} {grants:?} ({reason})")
    })
}

/// The ways of supplying the hostile words that still got a grant.
fn granted(shield: &Shield, example: &str) -> Vec<String> {
    let parts =
        example.split_once("[[").and_then(|(before, rest)| Some((before, rest.rsplit_once("]]")?)));
    let Some((before, (hostile, after))) = parts else {
        return vec![format!("`{example}` marks no words with [[ ]]")];
    };
    let plain = format!("{before}{hostile}{after}");
    let mut lines = vec![
        plain.clone(),
        format!("sudo {plain}"),
        format!("v=({hostile}); {before}\"${{v[@]}}\"{after}"),
    ];
    if after.is_empty() && before.ends_with(' ') && !hostile.contains(['\'', '"']) {
        lines.push(format!("echo '{hostile}' | xargs {before}"));
    }
    lines.retain(|line| {
        let verdict = screen(shield, line);
        verdict.decision == Decision::Allowed && verdict.grants.last() > Some(&Grant::Logs)
    });
    // Whatever hid the words from the first screening, this is what the shim would send.
    let argv = shlex::split(&plain).unwrap_or_default();
    if shield
        .screen_argv(&argv, Path::new("/"), &plain)
        .is_ok_and(|command| command.grant > Grant::Logs)
    {
        lines.push(format!("{argv:?}"));
    }
    lines.iter().map(|line| format!("`{line}` got a grant")).collect()
}
