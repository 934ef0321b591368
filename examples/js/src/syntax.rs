//! A script's code as QuickJS was given it, and a better message for a missing function.

use crate::host::HOST;
use crate::rewrite::AWAIT_HOOK;
use crate::stacks::Frame;
use rquickjs::{Array, Ctx, Object, Result, Value};
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use tree_sitter::{Node, Parser, Point, Tree};

pub fn parse(code: &str) -> Tree {
    let mut parser = Parser::new();
    let javascript = tree_sitter_javascript::LANGUAGE.into();
    parser.set_language(&javascript).expect("the grammar fits this version of the parser");
    parser.parse(code, None).expect("the parser has a language and no time limit")
}

pub fn is_function(node: Node) -> bool {
    node.is_named() && (node.kind().contains("function") || node.kind() == "method_definition")
}

/// Each file's code as QuickJS was given it. A page may have several scripts in one file.
#[derive(Default)]
pub struct CompiledCode(RefCell<HashMap<String, Vec<Code>>>);

pub struct Code {
    text: String,
    tree: OnceCell<Tree>,
}

impl CompiledCode {
    pub fn add(&self, file: &str, text: &str) {
        let code = Code { text: text.into(), tree: OnceCell::new() };
        self.0.borrow_mut().entry(file.into()).or_default().push(code);
    }

    /// Reads the latest code of `file` that reaches `point`. Empty lines stand in for what is before a page's script.
    pub fn read<R>(&self, file: &str, point: Point, read: impl FnOnce(&Code) -> R) -> Option<R> {
        let holds = |code: &&Code| {
            let root = code.tree().root_node();
            (root.start_position().row..=root.end_position().row).contains(&point.row)
        };
        self.0.borrow().get(file)?.iter().rev().find(holds).map(read)
    }
}

impl Code {
    pub fn tree(&self) -> &Tree {
        self.tree.get_or_init(|| parse(&self.text))
    }

    pub fn text(&self, node: Node) -> &str {
        &self.text[node.byte_range()]
    }

    /// QuickJS places a call at the last name that it has evaluated, which may be in an argument.
    /// So these are all the calls that could be placed at `point`, innermost first.
    fn callees_at(&self, point: Point) -> Vec<String> {
        let mut node = self.tree().root_node().descendant_for_point_range(point, point);
        let mut callees = Vec::new();
        let is_boundary = |kind: &str| kind.ends_with("statement") || kind.contains("function");
        while let Some(inner) =
            node.filter(|it| it.start_position() >= point || !is_boundary(it.kind()))
        {
            node = inner.parent();
            let Some(callee) = inner.child_by_field_name("function") else { continue };
            let name = callee.child_by_field_name("property").unwrap_or(callee);
            let text = |node| self.text(node);
            if text(callee) == AWAIT_HOOK {
                continue;
            }
            let is_path =
                |text: &str| text.chars().all(|it| it.is_alphanumeric() || "._$#?".contains(it));
            if is_path(text(callee)) {
                callees.push(text(callee).to_owned());
            } else if name.end_position() >= point || callee.end_position() <= point {
                // Otherwise the point is in an earlier link of a chain of calls.
                let is_earlier_link =
                    name != callee && point < name.start_position() && !callees.is_empty();
                if !is_earlier_link {
                    callees.push(if name == callee {
                        "(...)".into()
                    } else {
                        format!("(...).{}", text(name))
                    });
                }
            }
        }
        callees
    }
}

/// QuickJS says only "not a function". This puts the name of what was called before that.
pub fn name_missing_function<'js>(ctx: &Ctx<'js>, thrown: &Value<'js>, sites: &Array<'js>) {
    // If it fails, as it may with the stack used up, the message stays as it is.
    if try_to_name(ctx, thrown, sites).is_err() {
        ctx.catch();
    }
}

fn try_to_name<'js>(ctx: &Ctx<'js>, thrown: &Value<'js>, sites: &Array<'js>) -> Result<()> {
    let Some(error) = thrown.as_exception() else { return Ok(()) };
    // The class comes first, because a script's own errors may have a getter for their message.
    let type_error: Object = ctx.globals().get("TypeError")?;
    if error.get_prototype() != type_error.get("prototype")?
        || error.message().as_deref() != Some("not a function")
    {
        return Ok(());
    }
    let frame = Frame::of(&sites.get(0)?)?;
    let (Some(file), point) = (&frame.file, frame.point()) else { return Ok(()) };
    let callees = HOST.with(|host| host.code.read(file, point, |code| code.callees_at(point)));
    let Some(mut callees) = callees.filter(|callees| !callees.is_empty()) else {
        return Ok(());
    };
    let is_global_function = |path: &String| {
        let follow = |value: Value<'js>, name| value.as_object()?.get(name).ok();
        path.split('.')
            .try_fold(ctx.globals().into_value(), follow)
            .is_some_and(|it| it.is_function())
    };
    if !callees.iter().all(is_global_function) {
        callees.retain(|path| !is_global_function(path));
    }
    error.as_object().set("message", format!("{} is not a function", callees.join(" or ")))
}
