//! Follows redirections: what they read, what they write, and what they feed a command.

use std::rc::Rc;

use flowlink_proto::{Grant, Level};

use super::Walk;
use crate::{
    SHIM,
    catalogue::Role,
    places,
    syntax::{Redirect, Redirection},
    value::{Content, Flow, Value},
};

impl Walk<'_> {
    pub(super) fn redirected(
        &mut self,
        redirects: &[Redirect],
        input: &Flow,
        run: impl FnOnce(&mut Self, &Flow) -> Flow,
    ) -> Flow {
        let mut input = input.clone();
        let mut files = Vec::new();
        for redirect in redirects {
            if redirect.kind == Redirection::Text {
                let text = self.unsplit("", &redirect.target.parts);
                input = Flow::text(&text.text, text.origin);
                continue;
            }
            for target in self.expand_all(std::slice::from_ref(&redirect.target)) {
                let path = self.path(&target);
                let is_descriptor = target.text.chars().all(|c| c.is_ascii_digit() || c == '-')
                    || target.text.len() == 1;
                match redirect.kind {
                    Redirection::Duplicate if is_descriptor => {}
                    _ if places::is_within(&path, &["/dev/tcp", "/dev/udp"]) => {
                        self.report.files.changes_more = true;
                        self.report
                            .ask(Level::L5, "opens a network connection from the shell", &path)
                            .safer("To test a port, use `nc -z HOST PORT`.");
                    }
                    Redirection::Read => input = self.input_from(redirect, target),
                    kind => {
                        let role =
                            if kind == Redirection::Append { Role::Edit } else { Role::Write };
                        self.change(role, &target, false);
                        files.push(path);
                    }
                }
            }
        }
        let output = run(self, &input);
        for path in files.into_iter().filter(|path| !places::is_stream(path)) {
            self.written.insert(path, output.clone());
        }
        output
    }

    fn input_from(&mut self, redirect: &Redirect, file: Value) -> Flow {
        let grant = self.read(&file);
        // The shell opens the file itself, and stays sealed.
        if self.shield.available(grant) == Grant::Logs && self.script.is_line {
            self.report.grants.insert(Grant::Logs);
            self.script.insert(redirect.target.span.start, format!(" <({SHIM} cat -- "));
            self.script.insert(redirect.target.span.end, ")".into());
        }
        let written = self.written.get(&self.path(&file)).cloned();
        written
            .unwrap_or_else(|| Flow { origin: file.origin, content: Content::File(Rc::new(file)) })
    }
}
