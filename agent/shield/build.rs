//! Indexes the catalogue files, so that the agent parses an entry only when it meets the program.

use std::{collections::BTreeMap, env, error::Error, fs, path::Path};

use toml::{Table, Value};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=catalogue");
    let mut entries = Vec::new();
    let mut names = BTreeMap::new();
    let mut files: Vec<_> =
        fs::read_dir("catalogue")?.map(|file| Ok(file?.path())).collect::<std::io::Result<_>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "toml"));
    files.sort();
    for file in &files {
        let family: Table = toml::from_str(&fs::read_to_string(file)?)
            .map_err(|error| format!("{}: {error}", file.display()))?;
        for (program, entry) in family {
            let mut entry: Table = entry.try_into()?;
            entry.retain(|key, _| !matches!(key, "reads" | "asks" | "blocks" | "hostile"));
            let aliases = entry.remove("names");
            let aliases = aliases.as_ref().and_then(Value::as_str).unwrap_or_default();
            for name in aliases.split_whitespace().chain([program.as_str()]) {
                names.insert(name.to_owned(), entries.len());
            }
            entries.push(entry.to_string());
        }
    }
    let (globs, names): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|(name, _)| name.contains(['*', '?']));
    let index = format!(
        "static ENTRIES: &[&str] = &{entries:?};\n\
         static NAMES: &[(&str, usize)] = &{names:?};\n\
         static GLOBS: &[(&str, usize)] = &{globs:?};\n"
    );
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("index.rs"), index)?)
}
