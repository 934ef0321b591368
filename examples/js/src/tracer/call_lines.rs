//! Finds the call that a stack frame is making.
//!
//! QuickJS gives a frame the line of the last thing that it evaluated, which for
//! `setTimeout(() => { ... }, delay)` is that of `delay`. A reader looks for the line where the call
//! opens. So the candidates are the calls of the frame's function that have a word on QuickJS's line.
//! If the callee's name does not tell them apart, and they open on different lines, the line is
//! unknown. QuickJS's columns are of no use here: a bracket or a number gets that of an earlier word.

use crate::rewrite::AWAIT_HOOK;
use crate::syntax::{Code, is_function};
use tree_sitter::Node;

/// Functions that the engine calls by itself, as in a `for` loop. It notes no line for that.
const IMPLICIT: [&str; 9] = [
    "next",
    "return",
    "throw",
    "toString",
    "valueOf",
    "concat",
    "has",
    "ownKeys",
    "deleteProperty",
];

/// What is known of a frame. Rows count from 0.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Clues {
    pub row: usize,
    /// Where the frame's function begins.
    pub function_row: usize,
    /// The name of the function that it has called, which may be empty. With none, the engine has thrown.
    pub callee: Option<String>,
}

#[derive(Clone, Default)]
pub struct Call {
    /// The line of its opening bracket, from 1.
    pub line: Option<u32>,
    /// What it calls, as written: `console.log`, or only `then` at the end of a longer expression.
    pub written: Option<String>,
}

pub fn call_at(code: &Code, clues: &Clues) -> Call {
    let (nodes, callee) = (nodes_at(code, clues), clues.callee.as_deref());
    let calls = Vec::from_iter(nodes.iter().filter_map(|node| as_call(code, *node, clues.row)));
    let is_named =
        |(_, written): &&(usize, &str)| !written.is_empty() && written.rsplit('.').next() == callee;
    let named = Vec::from_iter(calls.iter().filter(is_named));
    let call_rows = calls.iter().map(|(row, _)| *row);
    let others = nodes.iter().copied().filter(|node| has_word_on(*node, clues.row));
    let row = match callee.map(|name| name.split_once(' ').unwrap_or((name, ""))) {
        _ if !named.is_empty() => sole(named.iter().map(|(row, _)| *row)),
        None => {
            sole(call_rows.chain(others.filter_map(property_of).map(row_of)).chain([clues.row]))
        }
        Some(("get", name)) => {
            sole(others.filter_map(property_of).filter(|it| code.text(*it) == name).map(row_of))
        }
        // The library's setters have no names of their own.
        Some(("set", name)) => sole(others.filter_map(|node| {
            let property = property_of(node.child_by_field_name("left")?)?;
            let sign = node.child(1).filter(|_| node.kind().ends_with("assignment_expression"));
            sign.filter(|_| name.is_empty() || code.text(property) == name).map(row_of)
        })),
        Some((name, _)) if IMPLICIT.contains(&name) || name.starts_with("[Symbol.") => None,
        // It was called by another name, as a callback is.
        Some(_) => sole(call_rows),
    };
    let written =
        sole(named.iter().map(|(_, written)| *written)).or(callee.filter(|_| !named.is_empty()));
    Call {
        line: row.and_then(|row| u32::try_from(row + 1).ok()),
        written: written.map(String::from),
    }
}

fn row_of(node: Node) -> usize {
    node.start_position().row
}

fn spans(node: Node, row: usize) -> bool {
    (row_of(node)..=node.end_position().row).contains(&row)
}

fn property_of(node: Node) -> Option<Node> {
    node.child_by_field_name("property")
}

/// The value that all of them have.
fn sole<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}

/// The expressions of the frame's own function that span its row.
fn nodes_at<'a>(code: &'a Code, clues: &Clues) -> Vec<Node<'a>> {
    let (mut found, mut unvisited) = (Vec::new(), vec![(code.tree().root_node(), 0)]);
    while let Some((node, function_row)) = unvisited.pop() {
        if function_row == clues.function_row && node.kind().ends_with("expression") {
            found.push(node);
        }
        let function_row = if is_function(node) { row_of(node) } else { function_row };
        let mut cursor = node.walk();
        let children = node.children(&mut cursor).filter(|child| spans(*child, clues.row));
        unvisited.extend(children.map(|child| (child, function_row)));
    }
    found
}

/// The body of a function does not count, since it is not evaluated here.
fn has_word_on(node: Node, row: usize) -> bool {
    if is_function(node) {
        return row_of(node) == row;
    }
    spans(node, row)
        && (node.child_count() == 0
            || node.children(&mut node.walk()).any(|it| has_word_on(it, row)))
}

/// The row and the callee of `node`, if it is a call that could have its last word on `row`.
fn as_call<'a>(code: &'a Code, node: Node, row: usize) -> Option<(usize, &'a str)> {
    let arguments = node.child_by_field_name("arguments")?;
    let callee = node.child_by_field_name("function").or(node.child_by_field_name("constructor"))?;
    let mut words = Vec::from_iter(arguments.children(&mut arguments.walk()));
    // The closing bracket counts only if there is nothing before it.
    words.pop_if(|_| arguments.named_child_count() > 0);
    words.extend((node.kind() == "new_expression").then_some(callee));
    if code.text(callee) == AWAIT_HOOK || !words.into_iter().any(|word| has_word_on(word, row)) {
        return None;
    }
    let is_path = |text: &&str| text.chars().all(|it| it.is_alphanumeric() || "._$#".contains(it));
    let written = [Some(callee), property_of(callee)]
        .into_iter()
        .flatten()
        .map(|it| code.text(it))
        .find(is_path);
    Some((row_of(arguments), written.unwrap_or_default()))
}
