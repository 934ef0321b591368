//! Finds the call that a stack frame is making.
//!
//! QuickJS gives a frame the position of the last thing that it evaluated, which for
//! `setTimeout(() => { ... }, delay)` is `delay`. A reader looks for the line where the call opens.

use tree_sitter::{Node, Parser, Point, Tree};

/// The syntax of one script.
pub struct Syntax {
    text: String,
    tree: Tree,
}

/// A call in a script.
pub struct Call {
    /// The line of its opening bracket, from 1.
    pub line: u32,
    /// What it calls, as written: `console.log`, or only `then` at the end of a longer expression.
    pub callee: String,
}

impl Syntax {
    pub fn parse(text: &str) -> Self {
        let mut parser = Parser::new();
        let javascript = tree_sitter_javascript::LANGUAGE.into();
        parser.set_language(&javascript).expect("the grammar fits this version of the parser");
        let tree = parser.parse(text, None).expect("the parser has a language and no time limit");
        Syntax { text: text.into(), tree }
    }

    /// Of the calls around the position, the innermost that names `function`. If none
    /// does, as when the function has an alias, the outermost.
    pub fn call_at(&self, line: u32, column: u32, function: Option<&str>) -> Option<Call> {
        // QuickJS counts columns from 1, but on the first line from 0.
        let point = Point::new(line as usize - 1, column as usize - usize::from(line > 1));
        // Walked down from the root, because a node finds its parent only by doing the same.
        let (mut cursor, mut calls) = (self.tree.walk(), Vec::new());
        loop {
            let node = cursor.node();
            // A call outside the frame's function is another frame's.
            if is_function(node) && node.start_position() < point {
                calls.clear();
            }
            calls.extend(self.call_around(node, point));
            if cursor.goto_first_child_for_point(point).is_none()
                || cursor.node().start_position() > point
            {
                break;
            }
        }
        // The console's methods are anonymous.
        let names_it = |call: &Call| match function {
            Some(function) => call.callee.rsplit('.').next() == Some(function),
            None => call.callee.starts_with("console."),
        };
        let index = calls.iter().rposition(names_it).unwrap_or(0);
        calls.into_iter().nth(index)
    }

    /// `node` as a call, if `point` is in its arguments or on its name. QuickJS gives a literal the
    /// position of the last word before it.
    fn call_around(&self, node: Node, point: Point) -> Option<Call> {
        let arguments = node.child_by_field_name("arguments")?;
        let callee =
            node.child_by_field_name("function").or(node.child_by_field_name("constructor"))?;
        let name = callee.child_by_field_name("property").unwrap_or(callee);
        let start = if name.child_count() == 0 { name } else { arguments }.start_position();
        if !(start..arguments.end_position()).contains(&point) {
            return None;
        }
        let is_path =
            |text: &&str| text.chars().all(|it| it.is_alphanumeric() || "._$".contains(it));
        let mut texts = [callee, name].into_iter().filter_map(|it| self.text.get(it.byte_range()));
        let line = u32::try_from(arguments.start_position().row + 1).ok()?;
        Some(Call { line, callee: texts.find(is_path).unwrap_or_default().into() })
    }
}

fn is_function(node: Node) -> bool {
    node.kind().contains("function") || node.kind() == "method_definition"
}
