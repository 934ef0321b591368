//! What the recorder's own calls add to a recording.

use super::{BYTES_PER_EVENT, Live, Recording};
use crate::inspect::origin::{Origin, Place};
use crate::inspect::trace::{Label, Point, Queued, Step, Wait};
use crate::observe::Kind;
use std::sync::Arc;

impl Recording {
    pub fn add_source(&mut self, file: String, text: String) {
        self.trace.sources.insert(file, text);
    }

    pub fn write(&mut self, text: &str, ends_line: bool) {
        if !self.admit(1 + text.len() / BYTES_PER_EVENT) {
            return;
        }
        let running = self.innermost();
        if let Some(callback) = running {
            let logs = &mut self.trace.callbacks[callback].logs;
            match logs.last_mut().filter(|_| self.open_line == running) {
                Some(line) => line.push_str(text),
                None => logs.push(text.into()),
            }
        }
        self.open_line = running.filter(|_| !ends_line);
        let piece = [text, if ends_line { "\n" } else { "" }].concat();
        self.trace.output.push((self.trace.steps.len(), piece));
    }

    pub fn label_next(&mut self, label: Label) {
        self.next_label = Some(label);
    }

    pub fn label_running(&mut self, mut label: Label) {
        let Some(index) = self.innermost() else { return };
        if label.is_hidden {
            // A wait that ends as it begins is in no queue at any step.
            if let Some(wait) = self.take_back_running() {
                wait.until = Some(wait.from);
            }
            return;
        }
        if let Some(note) = label.note.take() {
            self.trace.callbacks[index].note = self.intern_stack(vec![Label::default().note(note)]);
        }
        let origin = Origin::clone(&self.trace.callbacks[index].origin).relabelled(label);
        let Some(origin) = self.intern_origin(origin) else { return };
        let callback = &mut self.trace.callbacks[index];
        if let Some(wait) = callback.wait {
            self.trace.waits[wait].origin = origin.clone();
        }
        callback.origin = origin;
    }

    pub fn label_entry(&mut self, function: Label) {
        if let Some(index) = self.innermost() {
            self.trace.callbacks[index].entry = self.intern_stack(vec![function]);
        }
    }

    pub fn skip_running(&mut self) {
        if let Some(wait) = self.take_back_running() {
            wait.until = None;
        }
    }

    /// Takes the running callback back out of the trace, unless something refers to it already.
    /// Returns the wait that it had ended.
    fn take_back_running(&mut self) -> Option<&mut Wait> {
        let (running, trace) = (self.running.last_mut()?, &mut self.trace);
        let index = running.callback?;
        let is_newest =
            trace.steps.last().is_some_and(|it| it.callback == index && it.stack.is_none());
        if !is_newest || running.has_scheduled || !trace.callbacks[index].logs.is_empty() {
            return None;
        }
        running.callback = None;
        trace.steps.pop();
        trace.waits.get_mut(trace.callbacks.pop()?.wait?)
    }

    /// `None` if the trace is full, or the stack is new and does not fit.
    fn intern_stack(&mut self, stack: Vec<Label>) -> Option<Arc<[Label]>> {
        if let Some(known) = self.stacks.get(&stack[..]).filter(|_| !self.is_full()) {
            return Some(known.clone());
        }
        let size = stack.iter().map(|frame| size_of::<Label>() + frame.size()).sum::<usize>();
        self.admit(size.div_ceil(BYTES_PER_EVENT)).then(|| {
            let stack = Arc::<[Label]>::from(stack);
            self.stacks.insert(stack.clone());
            stack
        })
    }

    pub fn add_call(&mut self, stack: Vec<Label>) {
        let stack = self.intern_stack(stack);
        if stack.is_some()
            && self.admit(1)
            && let Some(running) = self.running.last_mut()
            && let Some(callback) = running.callback
        {
            running.is_in_step = true;
            self.trace.steps.push(Step { callback, at: self.now.at, stack });
        }
    }

    pub fn end_step(&mut self) {
        // A label that no work has taken was meant for this step's.
        self.next_label = None;
        if let Some(running) = self.running.last_mut() {
            running.is_in_step = false;
        }
    }

    pub fn point(&mut self) -> Point {
        self.join(false)
    }

    pub fn add_late_call(&mut self, point: Point, stack: Vec<Label>) {
        let Some(cause) = point.cause else { return };
        let stack = self.intern_stack(stack);
        if stack.is_some() && self.admit(1) {
            let step = Step { callback: cause.callback, at: cause.moment.at, stack };
            self.trace.late_steps.push((point.when, step));
        }
    }

    pub fn finish(&mut self, reason: Label) {
        self.trace.ending.get_or_insert(reason);
    }

    pub fn queue(&mut self, kind: Kind, label: Label, since: Point) -> Queued {
        let origin = Origin { kind, name: "job", place: Place::Unknown, label: None };
        self.add_wait(origin.relabelled(label), since)
    }

    /// Work that has waited where the running callback did.
    pub fn queue_with_running(&mut self, label: Label) -> Queued {
        match self.running.last().and_then(|running| running.work.clone()) {
            Some(Live { origin, cause, joined, .. }) => {
                let (when, order) = joined.unwrap_or((self.next_step(), self.joins));
                self.add_wait(
                    Origin::clone(&origin).relabelled(label),
                    Point { when, order, cause },
                )
            }
            None => Queued { wait: None, cause: None },
        }
    }

    fn add_wait(&mut self, origin: Origin, Point { when, order, cause }: Point) -> Queued {
        let wait = self.intern_origin(origin).filter(|_| self.admit(1)).map(|origin| {
            self.trace.waits.push(Wait { origin, from: when, until: None, order, due: None });
            self.trace.waits.len() - 1
        });
        Queued { wait, cause }
    }

    pub fn begin_queued(&mut self, Queued { wait, cause }: Queued) {
        let work = wait.and_then(|wait| self.trace.waits.get(wait)).map(|waited| Live {
            origin: waited.origin.clone(),
            is_hidden: false,
            cause,
            joined: Some((waited.from, waited.order)),
            wait,
        });
        self.begin_callback(work);
    }

    pub fn end_queued(&mut self) {
        let was_hidden = self.running.last().filter(|running| running.callback.is_none());
        let wait = was_hidden.and_then(|running| running.work.as_ref()?.wait);
        // A hidden job uses no capacity, since a host may run one after every batch, to find its end.
        if !self.is_full()
            && wait.is_some_and(|wait| wait + 1 == self.trace.waits.len())
            && self.trace.waits.pop_if(|wait| wait.until.is_some()).is_some()
        {
            self.capacity_left += 2;
        }
        self.end_callback();
    }
}
