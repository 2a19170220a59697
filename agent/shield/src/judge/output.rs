//! Works out what the simplest commands print, in case it is run or used as a path.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::entry::Call;
use crate::{
    catalogue::{COMPUTED, Role},
    places::{self, TMPDIR},
    syntax::ansi_c,
    value::{Content, Flow, Origin, Reach, UNKNOWN, Value},
    walk::Walk,
};

impl Walk<'_> {
    pub(super) fn output(&mut self, call: &Call) -> Flow {
        let arguments = &call.words[1..];
        let own = call.reading.get(|case| case.output).unwrap_or_default();
        let origin =
            arguments.iter().map(|word| word.origin).fold(own.max(call.input.origin), Origin::max);
        let text = |text: &str| Flow::text(text, origin);
        let operands = || arguments.iter().filter(|word| !word.text.starts_with('-'));
        if let Some(line) = call.reading.get(|case| case.prints.as_ref()) {
            return text(&line.replace(COMPUTED, &UNKNOWN.to_string()));
        }
        match (call.name, arguments, &call.input.content) {
            ("echo", ..) => {
                let flags = arguments
                    .iter()
                    .take_while(|word| ["-n", "-e", "-ne", "-en"].contains(&word.text.as_str()))
                    .count();
                let line = Value::joined(&arguments[flags..]).text;
                text(&if arguments[..flags].iter().any(|flag| flag.text.contains('e')) {
                    ansi_c(&line)
                } else {
                    line
                })
            }
            ("printf", [format, rest @ ..], _) => match ansi_c(&format.text).split_once("%s") {
                None if !format.text.contains('%') => text(&ansi_c(&format.text)),
                Some((before, after))
                    if !after.contains('%') && self.afford(format.text.len() * rest.len()) =>
                {
                    text(
                        &rest
                            .iter()
                            .flat_map(|word| [before, &word.text, after])
                            .collect::<String>(),
                    )
                }
                _ => Flow::unknown(origin),
            },
            ("ls", [flag, paths @ ..], _) if flag.text == "-d" => {
                Flow { content: Content::Paths(paths.into()), origin }
            }
            ("ls", ..) if self.lists_vital_folder(arguments) => {
                // The glob leaves out hidden names, which `ls -A` prints.
                self.report.files.changes_more = true;
                let every_name = Value { reach: Reach::Glob, ..Value::computed("*") };
                Flow { content: Content::Paths([every_name].into()), origin }
            }
            ("pwd", ..) => text(&self.scope.cwd),
            ("mktemp", ..) if operands().all(|word| !word.text.contains('/')) => {
                text(&format!("{TMPDIR}/{UNKNOWN}"))
            }
            ("mktemp", [.., template], _) => text(&format!("{}{UNKNOWN}", template.text)),
            ("which", [name], _) | ("command", [_, name], _) => {
                text(&format!("/usr/bin/{}", name.text))
            }
            ("base64", _, Content::Text(encoded))
                if own == Origin::Decoded && self.afford(encoded.len()) =>
            {
                let decoded = STANDARD.decode(encoded.split_whitespace().collect::<String>());
                decoded
                    .map_or(Flow::unknown(origin), |bytes| text(&String::from_utf8_lossy(&bytes)))
            }
            ("cat", [], _) | ("tee", ..) | ("sort" | "uniq", _, Content::Paths(_)) => {
                call.input.clone()
            }
            ("cat", [file], _) if call.uses.iter().any(|used| used.role == Role::Read) => {
                let written = self.written.get(&self.path(file)).cloned();
                written.unwrap_or(Flow {
                    content: Content::File(file.part(&file.text).into()),
                    origin,
                })
            }
            _ => Flow::unknown(origin),
        }
    }

    fn lists_vital_folder(&self, arguments: &[Value]) -> bool {
        let is_plain =
            |word: &&Value| ["-1", "-a", "-A", "-1A", "-A1"].contains(&word.text.as_str());
        match &arguments[arguments.iter().take_while(is_plain).count()..] {
            [] => places::is_vital(&self.scope.cwd),
            [folder] => places::is_vital(&self.path(folder)),
            _ => false,
        }
    }
}
