//! Judges the command that `xargs` builds from its input.

use super::{Judged, entry::Call};
use crate::{
    value::{Content, Flow, Value},
    walk::Walk,
};

impl Walk<'_> {
    pub(super) fn xargs(&mut self, call: &Call, at: usize, judged: &mut Judged) {
        let template = &call.words[at..];
        let marker = ["-I", "-i"].into_iter().find(|flag| call.reading.has(flag));
        let marker =
            marker.map(|flag| call.reading.value_of(flag).map_or("{}", |marker| &marker.text));
        let origin = call.input.origin;
        let item = |text: &str| Value { origin, ..Value::computed(text) };
        let is_plain = !["-0", "-a", "-d"].iter().any(|flag| call.reading.has(flag));
        let items: Vec<_> = match &call.input.content {
            Content::Paths(paths) => paths.to_vec(),
            Content::Text(text) if is_plain && self.afford(text.len()) => match marker {
                Some(_) => text.lines().map(item).collect(),
                None => text
                    .split_whitespace()
                    .map(|word| item(word.trim_matches(['\'', '"'])))
                    .collect(),
            },
            _ => vec![item("\0")],
        };
        let mut inner = match marker {
            Some(marker) => self.for_each_item(template, marker, &items),
            None => self.judge(&[template, &items].concat(), &Flow::default()),
        };
        // The words that xargs adds have no place in the line.
        if inner.shims.iter().any(|&shim| shim >= template.len()) {
            inner.shim();
        }
        self.wrap(call, at, inner, judged);
    }

    /// Judges the command once for each item that takes the marker's place.
    pub(super) fn for_each_item(
        &mut self,
        template: &[Value],
        marker: &str,
        items: &[Value],
    ) -> Judged {
        let mut all = Judged::default();
        let size: usize = template.iter().map(|word| word.text.len() + 8).sum();
        let unknown = [Value::unknown()];
        let cost = items
            .iter()
            .fold(0_usize, |cost, item| cost.saturating_add(size * (1 + item.text.len() / 8)));
        let items = if !items.is_empty() && self.afford(cost) { items } else { &unknown };
        for item in items {
            let fill = |word: &Value| {
                if word.text.contains(marker) && !marker.is_empty() {
                    item.part(&word.text.replace(marker, &item.text))
                } else {
                    word.clone()
                }
            };
            let one = self.judge(&template.iter().map(fill).collect::<Vec<_>>(), &Flow::default());
            all.output = Flow::unknown(all.output.origin.max(one.output.origin));
            if !one.shims.is_empty() {
                all.shim();
            }
        }
        all
    }
}
