//! Judges code that comes from standard input or from a file.

use flowlink_proto::Level;

use super::{Judged, entry::Call, subject};
use crate::{
    NamedScript,
    catalogue::Role,
    places,
    value::{Content, Flow, UNKNOWN, Value},
    walk::Walk,
};

impl Walk<'_> {
    pub(super) fn code_on_stdin(&mut self, call: &Call, role: Role, judged: &mut Judged) {
        let code = match (&call.input.content, role) {
            (Content::Text(text), Role::Command) => return self.commands_on_stdin(call, text),
            (_, Role::Sql) => return self.sql_on_stdin(call, judged),
            (Content::Empty, Role::Shell) if self.scope.is_elevated => {
                self.report.ask(Level::L6, "opens a shell as another user", &subject(call.words));
                return;
            }
            (Content::Empty, _) => return,
            (Content::Text(text), _) if self.afford(text.len() / 2) => {
                Value { origin: call.input.origin, ..Value::computed(&**text) }
            }
            (Content::File(file), _) => {
                self.script_file(file, &Flow::default());
                return self.unknown_program(call.words);
            }
            _ if matches!(role, Role::RemoteShell | Role::Command) => return,
            _ => {
                self.concealed(call.input.origin, &subject(call.words));
                self.report.has_unknown = true;
                self.report
                    .ask(
                        Level::L3,
                        "runs code that cannot be read beforehand",
                        &subject(call.words),
                    )
                    .safer("Run the first part alone, read what it prints, then send that.");
                return;
            }
        };
        match role {
            Role::RemoteShell => {
                self.remote(call, |walk| drop(walk.shell_code(&code, &Flow::default())));
            }
            Role::Shell => {
                // The sealed shell reads its own input, so code that needs the shim goes in `-c`.
                let rewritten = self.shell_code(&code, &Flow::default()).0;
                if rewritten.is_some() && code.is_known() && call.words.len() == 1 {
                    judged.appended = vec!["-c".into(), code.text];
                    judged.needs_shell = true;
                    judged.shim();
                }
            }
            _ => self.program_text(call, role, &code),
        }
    }

    /// Judges each line as further words of the same program.
    fn commands_on_stdin(&mut self, call: &Call, text: &str) {
        for line in text.lines() {
            if self.afford(line.len() + 8 * call.words.len()) {
                let words =
                    call.words.iter().cloned().chain(line.split_whitespace().map(Value::computed));
                self.judge(&words.collect::<Vec<_>>(), &Flow::default());
            }
        }
    }

    pub(super) fn script_file(&mut self, file: &Value, input: &Flow) {
        let path = self.path(file);
        self.concealed(file.origin, &file.text);
        if self.is_secret(file) {
            self.read(file);
        }
        if let Some(written) = self.written.remove(&path) {
            self.concealed(written.origin, &path);
            if let Content::Text(text) = &written.content {
                self.subshell(|walk| walk.embedded_shell(text, input));
            }
        }
        if !self.scope.is_remote && !path.contains(UNKNOWN) && !places::is_stream(&path) {
            let word = self.place_in_line(file);
            self.report.files.scripts.push(NamedScript { path: path.into(), word });
        }
    }
}
