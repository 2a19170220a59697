//! L2: the operator's rules.

use std::cmp::Reverse;

use flowlink_proto::policy::{Policy, Rule, RuleType};

use crate::SetupError;

pub struct Rules {
    host: Vec<Compiled>,
    control_plane: Vec<Compiled>,
}

struct Compiled {
    rule: Rule,
    /// The pattern up to its first wildcard, which rules out most commands cheaply.
    start: String,
    glob: glob::Pattern,
}

/// The ways in which one command may be written in a rule.
pub struct Spellings {
    /// Those that surely mean this command, for ALLOW rules too.
    pub exact: Vec<String>,
    /// Those that only DENY and ASK rules go by, such as the program's name alone.
    pub loose: Vec<String>,
}

impl Rules {
    pub fn new(policy: &Policy) -> Result<Self, SetupError> {
        Ok(Self { host: compile(&policy.host_rules)?, control_plane: compile(&policy.rules)? })
    }

    pub fn is_empty(&self) -> bool {
        self.host.is_empty() && self.control_plane.is_empty()
    }

    /// Whether a rule could match once the rest of a command that starts so is known.
    pub fn may_match(&self, start: &str) -> bool {
        self.host
            .iter()
            .chain(&self.control_plane)
            .any(|one| one.start.starts_with(start) || start.starts_with(&one.start))
    }

    pub fn deciding(&self, command: &Spellings) -> Option<&Rule> {
        let host = first_match(&self.host, command);
        let control_plane = first_match(&self.control_plane, command);
        let rank = |rule: &&Rule| match host {
            Some(host) if host.kind != RuleType::Allow => (0, rule.kind),
            _ => (rule.priority, rule.kind),
        };
        control_plane.into_iter().chain(host).max_by_key(rank)
    }
}

fn first_match<'a>(rules: &'a [Compiled], command: &Spellings) -> Option<&'a Rule> {
    let found = rules.iter().find(|one| {
        let matches = |text: &String| text.starts_with(&one.start) && one.glob.matches(text);
        command.exact.iter().any(matches)
            || (one.rule.kind != RuleType::Allow && command.loose.iter().any(matches))
    });
    found.map(|one| &one.rule)
}

fn compile(rules: &[Rule]) -> Result<Vec<Compiled>, SetupError> {
    let compile = |rule: &Rule| {
        let fault = |why: &str| SetupError(format!("rule `{}`: {why}", rule.pattern));
        let mut pattern = rule.pattern.split_whitespace().collect::<Vec<_>>().join(" ");
        if pattern.is_empty() {
            return Err(fault("the pattern is empty; write a glob such as `docker ps*`"));
        }
        if rule.run_as.is_some() && rule.kind != RuleType::Allow {
            return Err(fault("only an ALLOW rule takes `run_as`"));
        }
        while pattern.contains("**") {
            pattern = pattern.replace("**", "*");
        }
        let glob = glob::Pattern::new(&pattern).map_err(|error| fault(error.msg))?;
        pattern.truncate(pattern.find(['*', '?', '[']).unwrap_or(pattern.len()));
        Ok(Compiled { rule: rule.clone(), start: pattern, glob })
    };
    let mut compiled = rules.iter().map(compile).collect::<Result<Vec<_>, _>>()?;
    compiled.sort_by_key(|one| Reverse((one.rule.priority, one.rule.kind)));
    Ok(compiled)
}
