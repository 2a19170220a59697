//! Expands the globs that reach into directories closed to a sealed shell, which would leave those
//! files out without a word.

use std::{path::Path, sync::Arc};

use flowlink_proto::{Exec, Grant, limits::COMMAND_BYTES, text::is_deceptive};
use flowlink_sandbox::{Rights, Sandbox};
use flowlink_shield::{Screening, quoted};

use crate::{files::expand, host::Regime};

/// More than this would not fit in a command.
const MOST_MATCHES: usize = COMMAND_BYTES / 8;

/// The screening of the line with such globs spelt out, if it still only looks. It blocks.
pub fn spell_out(
    sandbox: &Sandbox,
    regime: &Regime,
    mut exec: Exec,
    screening: Screening,
) -> Screening {
    let spans: Vec<_> = screening.files.globs.iter().map(|&(start, end)| start..end).collect();
    let line = exec.command.clone();
    let expand_all = || -> Vec<Vec<_>> {
        let patterns = spans.iter().map(|span| line.get(span.clone()).unwrap_or_default());
        patterns.map(|pattern| expand(Path::new(pattern)).take(MOST_MATCHES).collect()).collect()
    };
    let with = |rights| sandbox.with_file_rights(&rights, || Ok(expand_all())).unwrap_or_default();
    let (sealed, all) = (
        with(Rights::Sealed(regime.view.clone())),
        with(Rights::Logs(regime.view.clone(), Arc::default())),
    );

    for ((span, sealed), all) in spans.iter().zip(sealed).zip(all).rev() {
        let quote =
            |path: &Path| path.to_str().filter(|text| !text.contains(is_deceptive)).map(quoted);
        let words: Option<Vec<_>> = all.iter().map(|path| quote(path)).collect();
        if let Some(words) =
            words.filter(|_| all.len() > sealed.len() && !line[..span.start].contains('`'))
        {
            exec.command.replace_range(span.clone(), &words.join(" "));
        }
    }
    let only_looks =
        |spelt: &Screening| spelt.plan.is_some() && !spelt.verdict.grants.contains(&Grant::Admin);
    (exec.command != line)
        .then(|| regime.screen(&exec).ok())
        .flatten()
        .filter(only_looks)
        .unwrap_or(screening)
}
