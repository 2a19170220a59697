//! Brace expansion: `a{b,c}` and `{1..3}`.

/// Past this many words, the braces that are left stay as they are.
const MOST: usize = 256;

/// Expands `text`, in which the braces and commas that were quoted have been masked.
pub fn expand(text: &str) -> Vec<String> {
    let mut done = Vec::new();
    let mut pending = vec![text.to_owned()];
    while let Some(text) = pending.pop() {
        match first_group(&text).filter(|_| done.len() + pending.len() < MOST) {
            Some((before, choices, after)) => {
                pending
                    .extend(choices.iter().rev().map(|choice| format!("{before}{choice}{after}")));
            }
            None => done.push(text),
        }
    }
    done
}

fn first_group(text: &str) -> Option<(&str, Vec<String>, &str)> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    for (at, byte) in text.bytes().enumerate() {
        match (byte, open.last_mut()) {
            (b'{', _) => open.push(vec![at]),
            (b',', Some(marks)) => marks.push(at),
            (b'}', Some(marks)) => {
                marks.push(at);
                let pieces = marks.windows(2).map(|pair| &text[pair[0] + 1..pair[1]]);
                let choices = match marks.len() {
                    2 => sequence(&text[marks[0] + 1..at]),
                    _ => Some(pieces.map(str::to_owned).collect()),
                };
                if let Some(choices) = choices {
                    return Some((&text[..marks[0]], choices, &text[at + 1..]));
                }
                open.pop();
            }
            _ => {}
        }
    }
    None
}

fn sequence(text: &str) -> Option<Vec<String>> {
    let (first, last) = text.split_once("..")?;
    if let (&[first], &[last]) = (first.as_bytes(), last.as_bytes()) {
        let items = (first.min(last)..=first.max(last)).map(|byte| char::from(byte).to_string());
        return (first.is_ascii_alphanumeric() && last.is_ascii_alphanumeric())
            .then(|| items.collect());
    }
    let is_padded = first.len() > 1 && first.starts_with('0');
    let first = first.parse::<i32>().ok()?;
    Some(match last.parse::<i32>() {
        Ok(last) if !is_padded && first <= last && first.abs_diff(last) < 32 => {
            (first..=last).map(|number| number.to_string()).collect()
        }
        _ => vec![crate::value::UNKNOWN.into()],
    })
}
