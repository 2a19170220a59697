//! Reads statements from the grammar's tree.

use std::rc::Rc;

use tree_sitter::Node as Syntax;

use super::{Node, Part, Reader, Word, words::Cursor};

pub fn children(node: Syntax) -> Vec<Syntax> {
    node.children(&mut node.walk()).collect()
}

fn is_word(node: Syntax) -> bool {
    let kind = node.kind();
    matches!(kind, "word" | "number" | "concatenation" | "command_name" | "extglob_pattern")
        || ["string", "expansion", "_substitution", "_expression"]
            .iter()
            .any(|end| kind.ends_with(end))
}

impl Reader<'_> {
    pub(super) fn statements(&mut self, parent: Syntax) -> Vec<Node> {
        let mut nodes = Vec::new();
        for run in children(parent).chunk_by(|&a, &b| is_word(a) && is_word(b)) {
            let first = run[0];
            if is_word(first) {
                let range = first.start_byte()..run[run.len() - 1].end_byte();
                let runs = self.runs(Cursor::new(range, Some(parent))).into_iter();
                // Words that the grammar could not place may still be a command to bash.
                nodes.extend(runs.map(|words| {
                    if parent.is_error() {
                        Node::Command { words, redirects: Vec::new() }
                    } else {
                        Node::Words(words)
                    }
                }));
            } else if first.kind() == "&" {
                let last = nodes.pop();
                nodes.extend(last.map(|node| Node::Background(Box::new(node))));
            } else if first.is_named() && first.kind() != "comment" {
                nodes.push(self.statement(first));
            }
        }
        nodes
    }

    fn body(&mut self, parent: Syntax) -> Vec<Node> {
        self.deeper(|reader| reader.statements(parent))
    }

    pub(super) fn statement(&mut self, node: Syntax) -> Node {
        match node.kind() {
            "command" | "declaration_command" | "unset_command" | "variable_assignments" => {
                self.command(node, &children(node))
            }
            "variable_assignment" | "file_redirect" | "herestring_redirect" => {
                self.command(node, &[node])
            }
            "list" | "pipeline" | "redirected_statement" => self.chain(node),
            "subshell" => Node::Subshell(self.body(node)),
            "test_command" => Node::Words(self.words_of(node, node)),
            "compound_statement" if node.child(0).is_some_and(|open| open.kind() == "((") => {
                let mut cursor = Cursor::new(node.byte_range(), Some(node));
                let parts = vec![Part::Opaque(self.interpolated(&mut cursor, false))];
                Node::Words(vec![Word { parts, span: self.span(node.byte_range()) }])
            }
            "compound_statement" | "negated_command" => Node::Sequence(self.body(node)),
            "do_group" | "elif_clause" | "else_clause" => Node::Branch(self.statements(node)),
            "for_statement" => self.for_loop(node),
            "function_definition" => self.function(node),
            _ => {
                self.notes.forks_forever |= self.forks_forever(node);
                Node::Branch(self.body(node))
            }
        }
    }

    fn forks_forever(&self, node: Syntax) -> bool {
        let is_endless = match node.kind() {
            "while_statement" => ["true", ":", "[ 1 ]"].contains(&&*self.field(node, "condition")),
            "c_style_for_statement" => node.child_by_field_name("condition").is_none(),
            _ => false,
        };
        let Some(body) = node.child_by_field_name("body").filter(|_| is_endless) else {
            return false;
        };
        let pieces = children(body);
        let jobs = pieces.iter().filter(|piece| piece.kind() == "&").count();
        jobs > 0 && jobs == body.named_child_count()
    }

    pub(super) fn words_of(&mut self, node: Syntax, around: Syntax) -> Vec<Word> {
        self.runs(Cursor::new(node.byte_range(), Some(around))).into_iter().flatten().collect()
    }

    fn command(&mut self, node: Syntax, pieces: &[Syntax]) -> Node {
        let stands_apart =
            |piece: &Syntax| piece.kind().ends_with("_redirect") || piece.kind() == "subshell";
        let (mut nodes, mut words, mut redirects) = (Vec::new(), Vec::new(), Vec::new());
        for run in pieces.chunk_by(|a, b| !stands_apart(a) && !stands_apart(b)) {
            if run[0].kind() == "subshell" {
                nodes.push(self.statement(run[0]));
            } else if stands_apart(&run[0]) {
                self.redirect(run[0], &mut redirects, &mut words);
            } else {
                let range = run[0].start_byte()..run[run.len() - 1].end_byte();
                for (index, line) in
                    self.runs(Cursor::new(range, Some(node))).into_iter().enumerate()
                {
                    // The grammar joins two lines if the second starts with a backslash.
                    if index > 0 {
                        let (words, redirects) =
                            (std::mem::take(&mut words), std::mem::take(&mut redirects));
                        nodes.push(Node::Command { words, redirects });
                    }
                    words.extend(line);
                }
            }
        }
        let last = Node::Command { words, redirects };
        if nodes.is_empty() {
            return last;
        }
        nodes.push(last);
        Node::Sequence(nodes)
    }

    /// Flattens lists and pipelines, which the grammar nests once for each link.
    fn chain(&mut self, node: Syntax) -> Node {
        let mut pipelines: Vec<Vec<Node>> = Vec::new();
        let mut is_piped = false;

        let mut pending = vec![node];
        while let Some(piece) = pending.pop() {
            match piece.kind() {
                "list" | "pipeline" | "redirected_statement" => {
                    if piece.child(0).is_some_and(|first| first.kind().ends_with("_redirect")) {
                        pipelines.push(Vec::new());
                    }
                    pending.extend(children(piece).into_iter().rev());
                }
                "|" | "|&" => is_piped = true,

                kind if kind.ends_with("_redirect") => {
                    if let Some(stages) = pipelines.last_mut() {
                        let (stage, following) = self.redirected(stages.pop(), piece);
                        stages.push(stage);
                        pending.extend(following.into_iter().rev());
                    }
                }
                _ if !piece.is_named() || piece.kind() == "comment" => {}
                _ => {
                    let stage = self.statement(piece);
                    match pipelines.last_mut().filter(|_| std::mem::take(&mut is_piped)) {
                        Some(stages) => stages.push(stage),
                        None => pipelines.push(vec![stage]),
                    }
                }
            }
        }
        let links = pipelines.into_iter().map(|mut stages| match stages.len() {
            1 => stages.remove(0),
            _ => Node::Pipeline(stages),
        });
        let mut links: Vec<_> = links.collect();
        if links.len() == 1 {
            return links.remove(0);
        }
        let conditional = links.split_off(links.len().min(1));
        links.push(Node::Branch(conditional));
        Node::Sequence(links)
    }

    fn for_loop(&mut self, node: Syntax) -> Node {
        let values: Vec<_> = node.children_by_field_name("value", &mut node.walk()).collect();
        let range = values.first().zip(values.last()).map(|(a, z)| a.start_byte()..z.end_byte());
        let all_arguments = Part::Variable { name: "@".into(), is_quoted: true, default: None };
        let words = match range {
            Some(range) => {
                self.runs(Cursor::new(range, Some(node))).into_iter().flatten().collect()
            }
            None => vec![Word { parts: vec![all_arguments], span: 0..0 }],
        };
        let body = node.child_by_field_name("body").map(|body| self.body(body));
        Node::For { variable: self.field(node, "variable"), words, body: body.unwrap_or_default() }
    }

    fn function(&mut self, node: Syntax) -> Node {
        let name = self.field(node, "name");
        self.notes.functions.insert(name.clone());
        Node::Function { name, body: Rc::new(Node::Sequence(self.body(node))) }
    }

    fn field(&self, node: Syntax, name: &str) -> String {
        let text =
            node.child_by_field_name(name).and_then(|field| self.text.get(field.byte_range()));
        text.unwrap_or_default().to_owned()
    }
}
