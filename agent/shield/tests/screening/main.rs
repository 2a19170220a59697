//! Tests Shield through its public interface. Lines are screened, never run.

mod files;
mod limits;
mod plans;
mod policy;
mod properties;

use std::{collections::BTreeMap, path::Path, sync::LazyLock};

use flowlink_proto::{Verdict, policy::Policy};
use flowlink_shield::{Command, Line, Screening, Setup, Shield};

static DEFAULT: LazyLock<Shield> = LazyLock::new(|| shield(&Policy::default()));

fn setup(policy: &Policy) -> Setup<'_> {
    Setup { policy, allowed_commands: None, catalogues: &[], root: true }
}

fn shield(policy: &Policy) -> Shield {
    Shield::new(&setup(policy)).expect("the policy is valid")
}

fn screen(shield: &Shield, text: &str) -> Screening {
    shield.screen(Line { text, cwd: Path::new("/"), env: &BTreeMap::new(), stdin: None })
}

/// Screens a command as the shim would send it.
fn shimmed(shield: &Shield, command: &str) -> Result<Command, Box<Verdict>> {
    shield.screen_argv(
        &shlex::split(command).expect("the quotes are closed"),
        Path::new("/"),
        command,
    )
}
