//! What a page needs of the host: an HTML parser, tasks and frames. The DOM itself is `lib/page/`.

use crate::host::{Callback, HOST};
use crate::native::Native;
use crate::schedule::spend_turn;
use phaseloop::browser::{self, AnimationFrame};
use rquickjs::Result;
use rquickjs::convert::List;
use scraper::{Html, Node};
use std::collections::HashMap;
use std::iter;

/// A node: its parent's index in the list, its name (a tag, `#text` or `#comment`), its text, and
/// its attributes.
type ParsedNode = List<(Option<usize>, String, String, Vec<Vec<String>>)>;

fn frames<R>(change: impl FnOnce(&mut HashMap<u64, AnimationFrame>) -> R) -> R {
    HOST.with(|host| change(&mut host.handles.frames.borrow_mut()))
}

pub fn define(native: &Native) -> Result<()> {
    native.function("parseDocument", |text: String| flatten(&Html::parse_document(&text)))?;
    native.function("parseFragment", |text: String| flatten(&Html::parse_fragment(&text)))?;

    // `next` gives each callback of the task in turn, and then nothing.
    native.function("queueTask", |next: Callback| {
        let callbacks =
            iter::from_fn(move || HOST.with(|host| host.ask::<Option<Callback>>(&next)));
        browser::queue_task(callbacks.map(|callback| {
            move || {
                spend_turn();
                callback.call(());
            }
        }));
    })?;

    native.function("requestFrame", |id, callback: Callback| {
        let frame = browser::request_animation_frame(move |time| {
            frames(|all| all.remove(&id));
            callback.call((time.as_secs_f64() * 1e3,));
        });
        frames(|all| drop(all.insert(id, frame)));
    })?;
    native.function("cancelFrame", |id| frames(|all| all.remove(&id)).map(|it| it.clear()))
}

/// The nodes in document order. A list, unlike a tree, needs no recursion however deep the page is.
fn flatten(html: &Html) -> Vec<ParsedNode> {
    let (mut nodes, mut indices) = (Vec::new(), HashMap::new());
    for node in html.tree.root().descendants() {
        let parent = node.parent().and_then(|parent| indices.get(&parent.id()).copied());
        let (name, text, attributes) = match node.value() {
            Node::Text(text) => ("#text", &**text, Vec::new()),
            Node::Comment(comment) => ("#comment", &**comment, Vec::new()),
            Node::Element(element) => {
                let pairs = element.attrs().map(|(name, value)| vec![name.into(), value.into()]);
                (element.name(), "", pairs.collect())
            }
            // The content of a `<template>` is no part of the page.
            Node::Fragment if parent.is_some() => ("#document-fragment", "", Vec::new()),
            _ => continue,
        };
        indices.insert(node.id(), nodes.len());
        nodes.push(List((parent, name.into(), text.into(), attributes)));
    }
    nodes
}
