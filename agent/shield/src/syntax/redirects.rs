//! Reads redirections and here-documents.

use tree_sitter::Node as Syntax;

use super::{Node, Part, Reader, Redirect, Redirection, Word, statements::children, words::Cursor};

impl Reader<'_> {
    /// Adds a redirection to a statement. The grammar files the rest of a here-document's line
    /// under the here-document, so that is handed back.
    pub(super) fn redirected<'t>(
        &mut self,
        statement: Option<Node>,
        node: Syntax<'t>,
    ) -> (Node, Vec<Syntax<'t>>) {
        let mut statement = match statement {
            None => Node::Command { words: Vec::new(), redirects: Vec::new() },
            Some(node @ (Node::Command { .. } | Node::Redirected { .. })) => node,
            Some(body) => Node::Redirected { body: Box::new(body), redirects: Vec::new() },
        };
        let following = match &mut statement {
            Node::Command { words, redirects } => self.redirect(node, redirects, words),
            Node::Redirected { redirects, .. } => self.redirect(node, redirects, &mut Vec::new()),
            _ => Vec::new(),
        };
        (statement, following)
    }

    /// Words after the target are further arguments of the command, and go to `words`.
    pub(super) fn redirect<'t>(
        &mut self,
        node: Syntax<'t>,
        redirects: &mut Vec<Redirect>,
        words: &mut Vec<Word>,
    ) -> Vec<Syntax<'t>> {
        if node.kind() == "heredoc_redirect" {
            return self.here_document(node, redirects, words);
        }
        let Some(operator) = children(node).into_iter().find(|child| !child.is_named()) else {
            return Vec::new();
        };
        let after = Cursor::new(operator.end_byte()..node.end_byte(), Some(node));
        let mut after = self.runs(after).into_iter().flatten();
        let kind = match operator.kind() {
            "<" => Some(Redirection::Read),
            "<<<" => Some(Redirection::Text),
            ">>" | "&>>" => Some(Redirection::Append),
            ">&" | "<&" => Some(Redirection::Duplicate),
            ">&-" | "<&-" => None,
            _ => Some(Redirection::Write),
        };
        if let Some((kind, target)) = kind.and_then(|kind| Some((kind, after.next()?))) {
            redirects.push(Redirect { kind, target });
        }
        words.extend(after);
        Vec::new()
    }

    fn here_document<'t>(
        &mut self,
        node: Syntax<'t>,
        redirects: &mut Vec<Redirect>,
        words: &mut Vec<Word>,
    ) -> Vec<Syntax<'t>> {
        let arguments: Vec<_> = node.children_by_field_name("argument", &mut node.walk()).collect();
        for &argument in &arguments {
            words.extend(self.words_of(argument, node));
        }
        let mut is_quoted = false;
        let mut following = Vec::new();
        for child in children(node) {
            let text = self.text.get(child.byte_range()).unwrap_or_default();
            match child.kind() {
                "heredoc_start" => is_quoted = text.contains(['\'', '"', '\\']),
                "heredoc_body" => {
                    let parts = if is_quoted {
                        vec![Part::Quoted(text.to_owned())]
                    } else {
                        self.interpolated(&mut Cursor::new(child.byte_range(), Some(child)), false)
                    };
                    let span = self.span(child.byte_range());
                    let target = Word { parts, span };
                    redirects.push(Redirect { kind: Redirection::Text, target });
                }
                "heredoc_end" | "file_descriptor" => {}
                _ if arguments.is_empty() => following.push(child),
                _ => {}
            }
        }
        following
    }
}
