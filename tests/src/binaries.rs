//! Builds the programs that the tests run.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use serde_json::Value;

use crate::{Scratch, run};

/// Cargo builds no other package's binaries for a test, so the first test that needs one asks for
/// them. `FLOWLINK_BIN_DIR` names ready ones instead: a release build, or an installed package.
static FOLDER: LazyLock<PathBuf> =
    LazyLock::new(|| env::var_os("FLOWLINK_BIN_DIR").map_or_else(build, PathBuf::from));

/// The path of `flowlink` or `flowlink-agent`, as built from the source as it is now.
pub fn binary(name: &str) -> PathBuf {
    FOLDER.join(name)
}

/// The root of the workspace.
pub const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// A program that compiles the workspace, run from its root.
pub fn builder(program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(CHECKOUT);
    // Cargo sets these for a test. Build scripts that watch them would run again, and so would
    // the compiler for all that depends on them.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

fn build() -> PathBuf {
    let mut cargo = builder(env!("CARGO"));
    cargo.args(["build", "--workspace", "--bins", "--message-format=json-render-diagnostics"]);
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    let built = run(&mut cargo);
    let messages = built.success().lines().filter_map(|line| line.parse::<Value>().ok());
    let mut folders = messages.filter_map(|message| {
        Some(Path::new(message["executable"].as_str()?).parent()?.to_owned())
    });
    folders.next().expect("the workspace has binaries")
}

/// Compiles a C program into `folder`, and gives its path.
pub fn compile(folder: &Scratch, name: &str, sources: &[(&str, &str)]) -> String {
    let mut cc = Command::new("cc");
    cc.args(["-D_GNU_SOURCE", "-Wall", "-Wextra", "-o", &folder.path(name)]);
    for (file, source) in sources {
        let path = folder.write(file, source);
        if Path::new(file).extension().is_some_and(|extension| extension == "c") {
            cc.arg(path);
        }
    }
    run(cc.arg("-lrt")).success();
    folder.chmod(name, 0o755);
    folder.path(name)
}
