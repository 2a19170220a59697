//! Writes `docs/tools.md` from the declarations, and checks that it has not drifted.

use std::{env, fmt::Write, fs};

use serde_json::Value;

use super::{Declaration, TOOLS};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/tools.md");
const INTRODUCTION: &str = include_str!("reference.md");

fn kind(schema: &Value) -> String {
    let (choices, mark) = schema.get("enum").map_or((&schema["type"], ""), |values| (values, "`"));
    let choices = choices.as_array().map_or(std::slice::from_ref(choices), Vec::as_slice);
    let names = choices.iter().filter_map(Value::as_str).map(|name| format!("{mark}{name}{mark}"));
    names.collect::<Vec<_>>().join(", ")
}

fn section(tool: &Declaration) -> String {
    let Declaration { name, description, scope, .. } = tool;
    let mut text = format!("\n## {name}\n\n{description}\n\nScope: `{scope}`\n\n");
    text.push_str("| Argument | Type | Required | Meaning |\n|---|---|---|---|\n");
    for (argument, schema) in tool.schema["properties"].as_object().unwrap() {
        let required = if tool.needs(argument) { "yes" } else { "" };
        let meaning = schema["description"].as_str().unwrap_or_default();
        writeln!(text, "| `{argument}` | {} | {required} | {meaning} |", kind(schema)).unwrap();
    }
    text
}

#[test]
fn the_reference_page_matches_the_declarations() {
    let page = INTRODUCTION.to_owned() + &TOOLS.iter().map(section).collect::<String>();
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    let is_current = fs::read_to_string(PAGE).unwrap() == page;
    assert!(is_current, "docs/tools.md is stale: run `UPDATE_DOCS=1 cargo test -p flowlink --lib`");
}
