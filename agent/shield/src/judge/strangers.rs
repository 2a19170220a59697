//! Judges programs that have no entry, or that lie outside the system's folders. All run sealed.

use flowlink_proto::{Grant, Level};

use super::{Judged, subject};
use crate::{
    value::{Flow, Value},
    walk::Walk,
};

/// Subcommands that mean a change in any tool, and so would only fail in the sandbox.
const CHANGES: &str = "add apply backup clean cleanup clear commit compact create delete deploy destroy \
    disable down drain drop enable failover flush import init install kill migrate promote prune \
    publish purge push rebuild reconfigure register reindex reinit reload remove renew repair reset \
    restart restore resume revoke rm rollback rotate scale set setup shutdown start stop switchover \
    sync truncate uninstall unregister up update upgrade wipe";

impl Walk<'_> {
    pub(super) fn stranger(&mut self, words: &[Value], input: &Flow) -> Judged {
        self.unknown_program(words);
        let is_change = |word: &Value| {
            let verb = word.text.trim_start_matches("--").rsplit(':').next().unwrap_or_default();
            CHANGES.split_whitespace().any(|change| change == verb)
        };
        // A file that is named by its path may be anything, and its words may mean anything.
        let is_installed_tool = !words[0].text.contains('/');
        if !self.is_running && is_installed_tool && words[1..].iter().take(4).any(is_change) {
            self.report.ask(Level::L7, "tells a program to make a change", &subject(words));
        }
        // Wrappers put the command that they run after `--`.
        if let Some(at) = words.iter().position(|word| word.text == "--") {
            let rest = &words[at + 1..];
            let grants = self.report.grants.clone();
            if rest.first().is_some_and(|word| self.shield.catalogue.entry(&word.text).is_some()) {
                self.subshell(|walk| walk.judge(rest, input));
            }
            self.report.grants = grants;
        }
        Judged::sealed(words, input.origin)
    }

    /// It is judged as the system's program of that name would be, but might be anything.
    pub(super) fn namesake(&mut self, words: &[Value], input: &Flow) -> Judged {
        self.script_file(&words[0], input);
        let grants = self.report.grants.clone();
        let Some(judged) = self.known(words, input) else { return self.stranger(words, input) };
        self.report.grants = grants;
        self.report.files.changes_more = true;
        if judged.command.grant > Grant::Logs && !self.is_running {
            self.report
                .ask(Level::L7, "needs rights that only the system's programs get", &subject(words))
                .safer("The operator can link it into /usr/local/bin.");
        }
        if self.scope.is_elevated || !words[0].text.contains("bin/") {
            self.unknown_program(words);
        } else {
            self.mention(&words[1..]);
        }
        Judged::sealed(words, input.origin)
    }

    pub(super) fn unknown_program(&mut self, words: &[Value]) {
        self.report.has_unknown = true;
        if self.scope.is_elevated {
            self.report.ask(
                Level::L7,
                "runs a command that Shield does not know as another user",
                &subject(words),
            );
        }
        self.mention(&words[1..]);
    }
}
