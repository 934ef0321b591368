//! Two faults of QuickJS that take a look at a script's syntax to mend.

use crate::host::HOST;
use rquickjs::function::This;
use rquickjs::{Array, Ctx, FromJs, Function, Object, Result, Value};
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use tree_sitter::{Node, Parser, Point, Tree};

fn parse(code: &str) -> Tree {
    let mut parser = Parser::new();
    let javascript = tree_sitter_javascript::LANGUAGE.into();
    parser.set_language(&javascript).expect("the grammar fits this version of the parser");
    parser.parse(code, None).expect("the parser has a language and no time limit")
}

/// When the body of a `for await` throws, the loop must wait for its iterator to clean up. QuickJS
/// does not, so a `catch` outside would run before a generator's `finally`. It does wait after a
/// `break`, so this turns the throw into one, and throws again after the loop. No line moves.
pub fn await_cleanup_after_throw(mut code: String) -> String {
    const BEFORE_LOOP: &str = "{let $thrown;try{";
    const BEFORE_BODY: &str = "try{";
    const AFTER_BODY: &str =
        "}catch($error){$thrown=[$error];break}}finally{if($thrown)throw $thrown[0]}}";

    let mut words = code.split("for").skip(1);
    if !words.any(|after_for| after_for.trim_start().starts_with("await")) {
        return code;
    }
    let tree = parse(&code);
    let (mut insertions, mut unvisited) = (Vec::new(), vec![(tree.root_node(), None)]);
    // `labelled` is where the labels of this statement begin. They must stay on the loop itself.
    while let Some((node, labelled)) = unvisited.pop() {
        let start = labelled.unwrap_or(node.start_byte());
        let children = Vec::from_iter(node.children(&mut node.walk()));
        if node.kind() == "for_in_statement"
            && !node.has_error()
            && children.iter().any(|child| child.kind() == "await")
            && let Some(body) = node.child_by_field_name("body")
        {
            let places = [start, body.start_byte(), end_of_code(body)];
            insertions.extend(places.into_iter().zip([BEFORE_LOOP, BEFORE_BODY, AFTER_BODY]));
        }
        let labelled = (node.kind() == "labeled_statement").then_some(start);
        unvisited.extend(children.into_iter().rev().map(|child| (child, labelled)));
    }
    // The sort is stable, so at one place an outer or earlier loop's text comes first.
    insertions.sort_by_key(|&(place, _)| place);
    insertions.into_iter().rev().for_each(|(place, text)| code.insert_str(place, text));
    code
}

/// Where `node` ends, leaving out any comments at its end.
fn end_of_code(mut node: Node) -> usize {
    while let Some(last) = node.children(&mut node.walk()).filter(|it| !it.is_extra()).last() {
        node = last;
    }
    node.end_byte()
}

/// Each file's code as QuickJS was given it. A page may have several scripts in one file.
#[derive(Default)]
pub struct CompiledCode(RefCell<HashMap<String, Vec<Code>>>);

struct Code {
    text: String,
    tree: OnceCell<Tree>,
}

impl CompiledCode {
    pub fn add(&self, file: &str, text: &str) {
        let code = Code { text: text.into(), tree: OnceCell::new() };
        self.0.borrow_mut().entry(file.into()).or_default().push(code);
    }

    fn callees_at(&self, file: &str, point: Point) -> Option<Vec<String>> {
        let files = self.0.borrow();
        files.get(file)?.iter().rev().map(|code| code.callees_at(point)).find(|it| !it.is_empty())
    }
}

impl Code {
    /// QuickJS places a call at the last name that it has evaluated, which may be in an argument.
    /// So these are all the calls that could be placed at `point`, innermost first.
    fn callees_at(&self, point: Point) -> Vec<String> {
        let tree = self.tree.get_or_init(|| parse(&self.text));
        let mut node = tree.root_node().descendant_for_point_range(point, point);
        let mut callees = Vec::new();
        let is_boundary = |kind: &str| kind.ends_with("statement") || kind.contains("function");
        while let Some(inner) =
            node.filter(|it| it.start_position() >= point || !is_boundary(it.kind()))
        {
            node = inner.parent();
            let Some(callee) = inner.child_by_field_name("function") else { continue };
            let name = callee.child_by_field_name("property").unwrap_or(callee);
            let text = |node: Node| &self.text[node.byte_range()];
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
    fn ask<'js, T: FromJs<'js>>(site: &Object<'js>, method: &str) -> Result<T> {
        site.get::<_, Function>(method)?.call((This(site.clone()),))
    }
    let Some(error) = thrown.as_exception() else { return Ok(()) };
    // The class comes first, because a script's own errors may have a getter for their message.
    let type_error: Object = ctx.globals().get("TypeError")?;
    if error.get_prototype() != type_error.get("prototype")?
        || error.message().as_deref() != Some("not a function")
    {
        return Ok(());
    }
    let site: Object = sites.get(0)?;
    let Some(file) = ask::<Option<String>>(&site, "getFileName")? else { return Ok(()) };
    let row = ask::<usize>(&site, "getLineNumber")?.saturating_sub(1);
    // QuickJS counts columns from 0 on the first line, and from 1 on the others.
    let column = ask::<usize>(&site, "getColumnNumber")?.saturating_sub(row.min(1));
    let point = Point::new(row, column);
    let Some(mut callees) = HOST.with(|host| host.code.callees_at(&file, point)) else {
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
