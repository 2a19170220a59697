//! L1: text that a person could not review.

use flowlink_proto::{limits::COMMAND_BYTES, text::is_deceptive};

pub fn check(line: &str) -> Option<String> {
    if line.len() > COMMAND_BYTES {
        return Some(format!(
            "the command is {} bytes, and the limit is {COMMAND_BYTES}",
            line.len()
        ));
    }
    Some(match line.chars().find(|&c| is_deceptive(c))? {
        '\r' => "a carriage return; end lines with a plain newline, or write $'\\r'".to_owned(),
        c => format!(
            "a control or invisible character, U+{0:04X}; write $'\\U{0:08X}' if it is meant",
            u32::from(c)
        ),
    })
}
