//! Changes to a script's text before QuickJS compiles it. No line moves, and `lib/main.js` takes
//! the changes out of a function's `toString` again.
//!
//! **Lines.** QuickJS notes no line for a declaration, an `if`, a loop or a `return`, so an error in one
//! would be blamed on the statement before. It notes one for the statement `0;`, which we put in front.
//!
//! **`for await`.** When its body throws, the loop must wait for its iterator to clean up. QuickJS
//! does not, so a `catch` outside would run before a generator's `finally`. It does wait after a
//! `break`, so we turn the throw into one, and throw again after the loop.
//!
//! **Hooks for a trace.** QuickJS does not say when a function awaits. So `await value` becomes
//! `await hook(value, line)`, and the body of a `for await` begins with a call too. `lib/trace.js`
//! has both hooks.

use crate::native::Native;
use crate::syntax::{is_function, parse};
use rquickjs::{Ctx, Function, Result};
use tree_sitter::Node;

const AWAIT: &str = "await";
pub const AWAIT_HOOK: &str = "$phaseloopAwait";
const LOOP_HOOK: &str = "$phaseloopLoop";

/// Each insertion stands between these.
const MARKS: [&str; 2] = [" /*$<*/", "/*>$*/"];

const STATEMENTS_WITH_NO_LINE: [&str; 9] = [
    "lexical_declaration",
    "variable_declaration",
    "export_statement",
    "if_statement",
    "for_statement",
    "for_in_statement",
    "while_statement",
    "switch_statement",
    "return_statement",
];

const BEFORE_LOOP: &str = "{let $thrown;try{";
const BEFORE_BODY: &str = "try{";
const AFTER_BODY: &str =
    "}catch($error){$thrown=[$error];break}}finally{if($thrown)throw $thrown[0]}}";

pub fn define(native: &Native) -> Result<()> {
    native.function("defineHooks", define_hooks)?;
    native.function("asWritten", |text: String| {
        let mut pieces = text.split(MARKS[0]);
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |kept, piece| kept + piece.split_once(MARKS[1]).map_or(piece, |it| it.1))
    })
}

/// A global `let` is seen by all code, and is no property of `globalThis`.
fn define_hooks<'js>(ctx: Ctx<'js>, on_await: Function<'js>, on_loop: Function<'js>) -> Result<()> {
    let names = format!("{AWAIT_HOOK}, {LOOP_HOOK}");
    let set: Function = ctx.eval(format!("let {names}; (...hooks) => void ([{names}] = hooks)"))?;
    set.call((on_await, on_loop))
}

/// What the walk knows of a node from those round it.
#[derive(Clone, Copy)]
struct Surroundings {
    /// Where the labels of this statement begin. They must stay on a loop itself.
    labelled: Option<usize>,
    /// Elsewhere `await` is an error, or an ordinary name.
    may_await: bool,
}

pub fn rewrite(code: &str, is_module: bool, with_hooks: bool) -> String {
    let tree = parse(&with_plain_awaits(code));
    let mut insertions = Vec::<(usize, String)>::new();
    let mut unvisited =
        vec![(tree.root_node(), Surroundings { labelled: None, may_await: is_module })];
    let mut closings = Vec::new();
    while let Some((node, outer)) = unvisited.pop() {
        let (start, line) =
            (outer.labelled.unwrap_or(node.start_byte()), node.start_position().row + 1);
        let children = Vec::from_iter(node.children(&mut node.walk()));
        if ["program", "statement_block", "switch_case", "switch_default"].contains(&node.kind())
            && !tree.root_node().has_error()
        {
            let statements =
                children.iter().filter(|it| STATEMENTS_WITH_NO_LINE.contains(&it.kind()));
            insertions.extend(statements.map(|it| (it.start_byte(), "0;".into())));
        }
        let has = |kind| children.iter().any(|child| child.kind() == kind);
        if node.kind() == "for_in_statement"
            && !node.has_error()
            && has(AWAIT)
            && let Some(body) = node.child_by_field_name("body")
        {
            insertions
                .extend([(start, BEFORE_LOOP.into()), (body.start_byte(), BEFORE_BODY.into())]);
            insertions
                .extend(with_hooks.then(|| (body.start_byte(), format!("{LOOP_HOOK}({line});"))));
            closings.push((end_of_code(body), AFTER_BODY.into()));
        } else if matches!(node.kind(), "await_expression" | "unary_expression")
            && code[node.start_byte()..].starts_with(AWAIT)
            && with_hooks
            && outer.may_await
            && !node.has_error()
        {
            insertions.push((node.start_byte() + AWAIT.len(), format!("{AWAIT_HOOK}(")));
            closings.push((end_of_code(node), format!(",{line})")));
        }
        let inner = Surroundings {
            labelled: (node.kind() == "labeled_statement").then_some(start),
            may_await: if is_function(node) { has("async") } else { outer.may_await },
        };
        unvisited.extend(children.into_iter().rev().map(|child| (child, inner)));
    }
    // The sort is stable. So at one place, inner nodes close first, and then outer ones open first.
    let mut all = Vec::from_iter(closings.into_iter().rev().chain(insertions));
    all.sort_by_key(|&(place, _)| place);
    let (mut rewritten, mut copied) = (String::new(), 0);
    for (place, text) in all {
        rewritten.extend([&code[copied..place], MARKS[0], &text, MARKS[1]]);
        copied = place;
    }
    rewritten + &code[copied..]
}

/// The grammar takes `await (a).b` for a call of a function named `await`, and `await [a]` for an index.
/// This puts `void` in their place, which binds as `await` does. No position moves.
fn with_plain_awaits(code: &str) -> String {
    let mut plain = code.to_owned();
    for (start, _) in code.match_indices(AWAIT) {
        let end = start + AWAIT.len();
        if code[end..].trim_start().starts_with(['(', '[', '`', '+', '-', '/'])
            && !code[..start].trim_end().ends_with("for")
        {
            plain.replace_range(start..end, "void ");
        }
    }
    plain
}

/// Where `node` ends, leaving out any comments at its end.
fn end_of_code(mut node: Node) -> usize {
    while let Some(last) = node.children(&mut node.walk()).filter(|it| !it.is_extra()).last() {
        node = last;
    }
    node.end_byte()
}
