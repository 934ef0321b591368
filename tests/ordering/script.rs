//! Plays a case of the corpus through the public API, on the virtual clock.

use phaseloop::browser::{Element, MessagePort, message_channel};
use phaseloop::events::EventEmitter;
use phaseloop::{
    AggregateError, Builder, Clock, Immediate, Profile, Promise, Reason, Resolver, Timer, fs, time,
};
use serde_json::Value;
use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

/// Cases are leaked, so that callbacks can point into them.
type Op = &'static Value;
type Deferred = (Promise<String>, Resolver<String>);
type Lines = Vec<(String, Duration)>;

#[derive(Clone)]
enum Handle {
    Timer(Timer),
    Immediate(Immediate),
}

#[derive(Default)]
struct State {
    lines: RefCell<Lines>,
    /// The ids that some `refresh` op names: their timeouts must be able to fire again.
    refreshed: HashSet<String>,
    handles: RefCell<HashMap<String, Handle>>,
    deferred: RefCell<HashMap<String, Deferred>>,
    events: RefCell<HashMap<String, EventEmitter<()>>>,
    on_unhandled: RefCell<Option<Op>>,
    channel: OnceCell<(MessagePort<Op>, MessagePort<Op>)>,
    /// The outer element and its child.
    page: OnceCell<(Element, Element)>,
}

#[derive(Clone)]
struct Script(Rc<State>);

pub fn list(v: Op) -> &'static [Value] {
    v.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(v: &Value) -> String {
    match v {
        Value::Null => String::new(),
        Value::String(s) => s.clone(),
        other => other.to_string(),
    }
}

pub fn ms(v: &Value) -> Duration {
    Duration::from_millis(v.as_u64().expect("whole milliseconds"))
}

fn bracket(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(","))
}

/// Every op at or below `v`.
fn all_ops(v: Op, out: &mut Vec<Op>) {
    match v {
        Value::Array(items) => items.iter().for_each(|x| all_ops(x, out)),
        Value::Object(fields) => {
            out.extend(fields.contains_key("op").then_some(v));
            fields.values().for_each(|x| all_ops(x, out));
        }
        _ => {}
    }
}

impl Script {
    fn print(&self, line: String) {
        self.0.lines.borrow_mut().push((line, time::elapsed()));
    }

    fn run(&self, ops: Op) {
        list(ops).iter().for_each(|op| self.op(op));
    }

    fn body(&self, op: Op) -> impl Fn() + 'static {
        let script = self.clone();
        move || script.run(&op["do"])
    }

    fn keep(&self, op: Op, handle: Handle) {
        if !op["id"].is_null() {
            let _older = self.0.handles.borrow_mut().insert(text(&op["id"]), handle);
        }
    }

    fn deferred(&self, op: Op) -> Deferred {
        self.0
            .deferred
            .borrow_mut()
            .entry(text(&op["id"]))
            .or_insert_with(Promise::with_resolvers)
            .clone()
    }

    fn event(&self, op: Op) -> EventEmitter<()> {
        self.0.events.borrow_mut().entry(text(&op["event"])).or_default().clone()
    }

    fn element(&self, name: &str) -> &Element {
        let (outer, inner) = self.0.page.get_or_init(|| {
            let outer = Element::new();
            let inner = outer.add_child();
            (outer, inner)
        });
        if name == "inner" { inner } else { outer }
    }

    fn op(&self, op: Op) {
        let Some(name) = op["op"].as_str() else { return self.print(text(op)) };
        let body = self.body(op);
        match name {
            "timeout" if self.0.refreshed.contains(&text(&op["id"])) => {
                self.keep(op, Handle::Timer(Timer::new(ms(&op["ms"]), move |_| body())));
            }
            "timeout" => self.keep(op, Handle::Timer(phaseloop::set_timeout(ms(&op["ms"]), body))),
            "interval" => {
                let mut left = op["times"].as_u64().expect("times");
                let timer = phaseloop::set_interval(ms(&op["ms"]), move |timer| {
                    body();
                    left -= 1;
                    if left == 0 {
                        timer.clear();
                    }
                });
                self.keep(op, Handle::Timer(timer));
            }
            "immediate" => self.keep(op, Handle::Immediate(phaseloop::set_immediate(body))),
            "microtask" => phaseloop::queue_microtask(body),
            "tick" => phaseloop::next_tick(body),
            "io" => {
                fs::metadata(".").on_done(move |_| body());
            }
            "busy" => time::busy(ms(&op["ms"])),
            "clear" | "ref" | "unref" | "refresh" => self.handle_op(name, op),
            "resolve" => {
                self.deferred(op).1.resolve(text(&op["value"]));
            }
            "reject" => {
                self.deferred(op).1.reject(Reason::msg(text(&op["value"])));
            }
            "on" if op["once"] == true => {
                self.event(op).once(move |_| body());
            }
            "on" => {
                self.event(op).on(move |_| body());
            }
            "emit" => {
                self.event(op).emit(&());
            }
            "on_unhandled" => *self.0.on_unhandled.borrow_mut() = Some(op),
            "before_exit" => {
                let mut body = Some(body);
                phaseloop::on_before_exit(move || body.take().into_iter().for_each(|f| f()));
            }
            "post" => {
                self.0.channel.get_or_init(message_channel).0.post(op);
            }
            "receive" => {
                let script = self.clone();
                self.0
                    .channel
                    .get_or_init(message_channel)
                    .1
                    .on_message(move |sent: Op| script.run(&sent["do"]));
            }
            "listen" => {
                self.element(&text(&op["target"])).on("click", move |_| body());
            }
            "dispatch" => {
                self.element(&text(&op["target"])).dispatch("click");
            }
            "observe" => {
                self.element("outer").observe_attributes(move |_| body());
            }
            "set_attribute" => self.element("outer").set_attribute("data-x", "1"),
            _ => drop(self.promise(op)),
        }
    }

    fn handle_op(&self, name: &str, op: Op) {
        let handle = self.0.handles.borrow().get(&text(&op["id"])).cloned();
        match (handle, name) {
            (None, _) | (Some(Handle::Immediate(_)), "refresh") => {}
            (Some(Handle::Timer(t)), "refresh") => {
                t.refresh();
            }
            (Some(Handle::Timer(t)), "clear") => {
                t.clear();
            }
            (Some(Handle::Immediate(i)), "clear") => {
                i.clear();
            }
            (Some(Handle::Timer(t)), _) => {
                t.set_ref(name == "ref");
            }
            (Some(Handle::Immediate(i)), _) => {
                i.set_ref(name == "ref");
            }
        }
    }

    fn promise(&self, op: Op) -> Promise<String> {
        let of = || list(&op["of"]).iter().map(|p| self.promise(p)).collect::<Vec<_>>();
        let head = match op["op"].as_str().expect("a promise op") {
            "resolved" => Promise::resolve(text(&op["value"])),
            "rejected" => Promise::reject(Reason::msg(text(&op["value"]))),
            "deferred" => self.deferred(op).0,
            "race" => Promise::race(of()),
            "all" => Promise::all(of()).then(|values| bracket(values.into_iter())),
            "all_settled" => Promise::all_settled(of()).then(|results| {
                bracket(
                    results
                        .into_iter()
                        .map(|r| r.map_or_else(|e| format!("-{e}"), |v| format!("+{v}"))),
                )
            }),
            "any" => Promise::any(of()).try_catch(|reason| {
                let all = reason
                    .downcast_ref::<AggregateError>()
                    .expect("`any` rejects with an AggregateError");
                Err(Reason::msg(bracket(all.reasons().iter().map(Reason::to_string))))
            }),
            other => panic!("unknown op {other}"),
        };
        list(&op["chain"]).iter().fold(head, |promise, link| self.link(promise, link))
    }

    fn link(&self, promise: Promise<String>, link: Op) -> Promise<String> {
        let (script, next) = (self.clone(), self.clone());
        let handler = move |value: Option<String>| {
            if let Some(label) = link["label"].as_str() {
                script.print(value.map_or(label.to_string(), |v| format!("{label}:{v}")));
            }
            script.run(&link["do"]);
            text(&link["label"])
        };
        let adopt = move |_label: String| next.promise(&link["adopt"]);
        match (link["on"].as_str().expect("on"), !link["adopt"].is_null(), link["throw"] == true) {
            ("finally", ..) => promise.finally(move || drop(handler(None))),
            ("then", true, _) => promise.and_then(move |v| adopt(handler(Some(v)))),
            ("then", _, true) => promise.try_then(move |v| Err(Reason::msg(handler(Some(v))))),
            ("then", ..) => promise.then(move |v| handler(Some(v))),
            ("catch", true, _) => promise.or_else(move |e| adopt(handler(Some(e.to_string())))),
            ("catch", _, true) => {
                promise.try_catch(move |e| Err(Reason::msg(handler(Some(e.to_string())))))
            }
            ("catch", ..) => promise.catch(move |e| handler(Some(e.to_string()))),
            (other, ..) => panic!("unknown link {other}"),
        }
    }
}

/// What the case prints, and when.
pub fn play(case: Op, builder: Builder) -> Result<Lines, String> {
    let mut ops = Vec::new();
    all_ops(&case["main"], &mut ops);
    let profile = match case["profile"].as_str() {
        Some("node") => Profile::Node,
        Some("phase_boundary") => Profile::PhaseBoundary,
        Some("browser") => Profile::Browser,
        other => return Err(format!("unknown profile {other:?}")),
    };
    let refreshed =
        ops.iter().filter(|op| op["op"] == "refresh").map(|op| text(&op["id"])).collect();
    let script = Script(Rc::new(State { refreshed, ..State::default() }));
    let mut runtime =
        builder.profile(profile).clock(Clock::Virtual).build().map_err(|e| e.to_string())?;
    let main = || {
        // The corpus drops a report that has no hook, where the crate would fail the run.
        let hooked = script.clone();
        phaseloop::on_unhandled_rejection(move |reason| {
            let Some(op) = *hooked.0.on_unhandled.borrow() else { return };
            hooked.print(format!("unhandled:{reason}"));
            hooked.run(&op["do"]);
        });
        script.run(&case["main"]);
    };
    runtime.run(main).map_err(|e| format!("run failed: {e}"))?;
    if let Some(target) = case["click"].as_str() {
        runtime
            .run(|| script.element(target).dispatch_from_user("click"))
            .map_err(|e| format!("click failed: {e}"))?;
    }
    Ok(script.0.lines.take())
}
