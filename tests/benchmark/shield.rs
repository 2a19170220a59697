//! Shield alone, in this process. It only reads the lines.

use std::{collections::BTreeMap, fs, path::Path};

use flowlink_proto::{limits::COMMAND_BYTES, policy::Policy};
use flowlink_shield::{Line, Setup, Shield};
use serde_json::Value;

use crate::samples::{Samples, in_turns, show, time, verdict};

pub fn run(commands: Option<&Path>) {
    let setup =
        Setup { policy: &Policy::default(), allowed_commands: None, catalogues: &[], root: true };
    let (shield, env) = (Shield::new(&setup).unwrap(), BTreeMap::new());
    let screen = |text: &str| {
        drop(shield.screen(Line { text, cwd: Path::new("/"), env: &env, stdin: None }))
    };
    println!("\n| Shield | Result | Target | |\n|---|---|---|---|");
    if let Some(file) = commands {
        let rows: Vec<Value> =
            fs::read_to_string(file).unwrap().lines().map(|row| row.parse().unwrap()).collect();
        let times: Samples =
            rows.iter().map(|row| time(|| screen(row["command"].as_str().unwrap()))).collect();
        let is_met = times.median() <= 25e-6 && times.p99() <= 150e-6;
        println!(
            "| {} lines, each once: median (p99) | {times} | 25 µs (150 µs) | {} |",
            rows.len(),
            verdict(is_met)
        );
    } else {
        println!("| One-liners | Skipped: pass --commands | | |");
    }
    let of_size = |bytes: usize| {
        let statement = "for f in a b; do grep -c \"$f\" /etc/hosts >/dev/null; done\n";
        statement.repeat(bytes / statement.len())
    };
    let (small, large) = (of_size(COMMAND_BYTES / 10), of_size(COMMAND_BYTES));
    let [small, large] =
        in_turns(20, [&|| screen(&small), &|| screen(&large)]).map(|times| times.median());
    println!(
        "| A script of 128 KiB, against a tenth of it | {:.1}× ({} against {}) | Linear | {} |",
        large / small,
        show(large),
        show(small),
        verdict(large < 13.0 * small)
    );
}
