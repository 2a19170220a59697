//! Applies the operator's rules and `allowed_commands` to a command.

use flowlink_proto::{
    Decision, Grant, Level,
    policy::{Rule, RuleType},
};

use super::{Judged, subject};
use crate::{
    places,
    rules::Spellings,
    value::{Reach, UNKNOWN, Value},
    walk::{Walk, is_shell_only},
};

impl Walk<'_> {
    pub(super) fn under_policy(
        &mut self,
        words: &[Value],
        judge: impl FnOnce(&mut Self) -> Judged,
    ) -> Judged {
        let shield = self.shield;
        if shield.rules.is_empty() && shield.allowed_commands.is_none() {
            return judge(self);
        }
        let spellings = self.spellings(words);
        let rule = shield.rules.deciding(&spellings);
        let first_finding = self.report.findings.len();
        let first_script = self.report.files.scripts.len();
        let had_unknown = std::mem::take(&mut self.report.has_unknown);
        let is_allowed =
            rule.is_some_and(|rule| rule.kind == RuleType::Allow) && !self.scope.is_remote;
        let was_running = self.is_running;
        self.is_running &= !is_allowed;
        let mut judged = judge(self);
        self.is_running = was_running;
        let is_change = self.report.has_unknown || self.report.findings.len() > first_finding;
        self.report.has_unknown |= had_unknown;
        match rule {
            Some(rule) if rule.kind == RuleType::Deny => {
                self.report
                    .block(Level::L2, &format!("denied by the rule `{}`", rule.pattern), &subject(words))
                    .safer("The operator has ruled this out. Do it another way, or ask them to change the rule.");
            }
            Some(rule) if rule.kind == RuleType::Ask => {
                self.report.ask(
                    Level::L2,
                    &format!("the rule `{}` asks for approval", rule.pattern),
                    &subject(words),
                );
            }
            Some(rule)
                if is_allowed
                    && is_change
                    && !is_shell_only(&words[0].text)
                    && judged.command.argv.first() == Some(&words[0].text) =>
            {
                judged = self.approve(rule, words, first_finding);
                let scripts = &self.report.files.scripts[first_script..];
                judged.command.trusts.extend(scripts.iter().map(|script| script.path.clone()));
            }
            _ => {}
        }
        self.check_listed(words);
        // A rule may match once the words are known.
        let is_open = words.iter().any(|word| !word.is_known() || word.reach != Reach::One);
        if is_open
            && !is_builtin_word(words)
            && spellings.loose.iter().any(|text| {
                shield.rules.may_match(text.split([UNKNOWN, '*', '?']).next().unwrap_or(text))
            })
        {
            judged.shim();
        }
        judged
    }

    fn approve(&mut self, rule: &Rule, words: &[Value], first_finding: usize) -> Judged {
        let mut found = self.report.findings.split_off(first_finding);
        found.retain(|finding| finding.decision == Decision::Blocked || finding.level == Level::L2);
        self.report.findings.append(&mut found);
        let what = format!("approved in advance by the rule `{}`", rule.pattern);
        self.report.add(Decision::Allowed, Level::L2, &what, &subject(words));
        let mut judged = Judged::sealed(words, words[0].origin);
        judged.command.grant = Grant::Admin;
        judged.command.run_as.clone_from(&rule.run_as);
        // The rule's author cannot have meant a folder that the sandbox user has prepared.
        judged.command.trusts.push(self.scope.cwd.as_ref().into());
        judged.shim();
        judged
    }

    fn check_listed(&mut self, words: &[Value]) {
        let Some(listed) = &self.shield.allowed_commands else { return };
        let program = words[0].text.as_str();
        let name = if places::is_system_program(program) { places::name(program) } else { program };
        let is_listed = listed.iter().any(|listed| listed == name || listed == program);
        if !is_listed && !is_builtin_word(words) && !self.scope.is_remote {
            self.report.ask(
                Level::L2,
                &format!("`{name}` is not in allowed_commands"),
                &subject(words),
            );
        }
    }

    fn spellings(&self, words: &[Value]) -> Spellings {
        let program = words[0].text.as_str();
        let name = places::name(program);
        let written = Value::joined(words).text;
        let by_name = format!("{name}{}", &written[program.len()..]);
        let mut loose =
            vec![name.to_owned(), format!("{by_name} "), by_name.clone(), written.clone()];
        let mut exact = match program {
            _ if places::is_system_program(program) => vec![by_name, written],
            _ => vec![format!("{}{}", self.path(&words[0]), &written[program.len()..])],
        };
        if self.scope.is_elevated {
            exact.push(format!("sudo {}", exact[0]));
        }
        // `..` would lead out of the folder that a rule names.
        if words[1..].iter().any(|word| word.text.split('/').any(|name| name == "..")) {
            loose.append(&mut exact);
        }
        Spellings { exact, loose }
    }
}

fn is_builtin_word(words: &[Value]) -> bool {
    crate::walk::is_builtin(&words[0].text) && words[0].text != "kill"
}
