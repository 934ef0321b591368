//! The rules of `docs/ordering.md`, written out as plainly and slowly as they read.

use crate::ordering::{FUEL, INTERVAL_RUNS, Op, Ops, Trace};
use std::collections::{HashMap, VecDeque};

enum Job {
    Run(Ops),
    /// A promise job that only queues the next, so many more times.
    Hop(u8, Ops),
}

struct Handle {
    body: Ops,
    /// `None` for an immediate.
    delay: Option<u64>,
    start: u64,
    /// `None` for a timeout.
    runs_left: Option<u8>,
    revivable: bool,
    begun: bool,
    referenced: bool,
    cleared: bool,
}

struct List {
    delay: u64,
    expiry: u64,
    rank: u64,
    timers: Vec<usize>,
}

#[derive(Default)]
pub struct Model {
    drains_each: bool,
    trace: Trace,
    now: u64,
    seen: u64,
    alarm: Option<u64>,
    ranks: u64,
    handles: Vec<Handle>,
    names: HashMap<u8, usize>,
    running: Option<usize>,
    lists: Vec<List>,
    immediates: VecDeque<usize>,
    io: VecDeque<Ops>,
    ticks: VecDeque<Ops>,
    microtasks: VecDeque<Job>,
}

pub fn predict(main: &Ops, drains_each: bool) -> Trace {
    let mut model = Model { drains_each, ..Model::default() };
    model.call(main);
    model.drain();
    if model.is_alive() {
        model.timers();
        loop {
            model.poll();
            model.check();
            model.timers();
            if !model.is_alive() {
                break;
            }
        }
    }
    model.trace
}

impl Model {
    fn call(&mut self, body: &Ops) {
        self.trace.push((body.label, self.now));
        if self.trace.len() < FUEL {
            body.ops.iter().for_each(|op| self.op(op));
        }
    }

    fn op(&mut self, op: &Op) {
        match op {
            Op::Timeout { name, delay, revivable, body } => {
                self.add(*name, Some(*delay), None, *revivable, body)
            }
            Op::Interval { name, delay, body } => {
                self.add(*name, Some(*delay), Some(INTERVAL_RUNS), true, body)
            }
            Op::Immediate { name, body } => self.add(*name, None, None, false, body),
            Op::Tick(body) => self.ticks.push_back(body.clone()),
            Op::Microtask(body) => self.microtasks.push_back(Job::Run(body.clone())),
            // A plain link is one job; one that returns a promise, and `finally`, are three.
            Op::Chain { plain, adopting, body } => {
                self.microtasks.push_back(Job::Hop(plain + 3 * adopting, body.clone()))
            }
            Op::Io(body) => self.io.push_back(body.clone()),
            Op::Busy(span) => self.now += span,
            Op::Clear(name) | Op::Refresh(name) | Op::SetRef(name, _) => {
                let Some(&id) = self.names.get(name) else { return };
                match op {
                    Op::Clear(_) => self.clear(id),
                    Op::SetRef(_, referenced) => self.handles[id].referenced = *referenced,
                    _ => self.refresh(id),
                }
            }
        }
    }

    fn add(
        &mut self,
        name: u8,
        delay: Option<u64>,
        runs_left: Option<u8>,
        revivable: bool,
        body: &Ops,
    ) {
        let (id, delay, body) = (self.handles.len(), delay.map(|delay| delay.max(1)), body.clone());
        self.handles.push(Handle {
            body,
            delay,
            start: 0,
            runs_left,
            revivable,
            begun: false,
            referenced: true,
            cleared: false,
        });
        self.names.insert(name, id);
        if delay.is_some() { self.refresh(id) } else { self.immediates.push_back(id) }
    }

    fn read(&mut self) -> u64 {
        self.seen = self.now;
        self.now
    }

    fn refresh(&mut self, id: usize) {
        let timer = &self.handles[id];
        if timer.delay.is_some() && !timer.cleared && (timer.revivable || !timer.begun) {
            let start = self.read();
            self.insert(id, start);
        }
    }

    fn insert(&mut self, id: usize, start: u64) {
        let delay = self.handles[id].delay.unwrap();
        self.handles[id].start = start;
        if !self.lists.iter().any(|list| list.delay == delay) {
            self.ranks += 1;
            self.lists.push(List {
                delay,
                expiry: start + delay,
                rank: self.ranks,
                timers: Vec::new(),
            });
            self.alarm = Some(self.alarm.unwrap_or(u64::MAX).min(start + delay));
        }
        self.take_out(id);
        self.lists.iter_mut().find(|list| list.delay == delay).unwrap().timers.push(id);
    }

    fn take_out(&mut self, id: usize) -> bool {
        let was_waiting = self.lists.iter().any(|list| list.timers.contains(&id));
        self.lists.iter_mut().for_each(|list| list.timers.retain(|&timer| timer != id));
        was_waiting
    }

    fn clear(&mut self, id: usize) {
        if std::mem::replace(&mut self.handles[id].cleared, true) {
            return;
        }
        if (self.take_out(id) || self.running == Some(id)) && self.handles[id].referenced {
            let delay = self.handles[id].delay;
            self.lists.retain(|list| Some(list.delay) != delay || !list.timers.is_empty());
        }
    }

    fn drain(&mut self) {
        while !(self.ticks.is_empty() && self.microtasks.is_empty()) {
            while let Some(body) = self.ticks.pop_front() {
                self.call(&body);
            }
            while let Some(job) = self.microtasks.pop_front() {
                match job {
                    Job::Run(body) | Job::Hop(0, body) => self.call(&body),
                    Job::Hop(left, body) => self.microtasks.push_back(Job::Hop(left - 1, body)),
                }
            }
        }
    }

    fn starred_drain(&mut self) {
        if self.drains_each {
            self.drain();
        }
    }

    fn holds(&self, id: &usize) -> bool {
        self.handles[*id].referenced && !self.handles[*id].cleared
    }

    fn has_timer(&self) -> bool {
        self.lists.iter().flat_map(|list| &list.timers).any(|id| self.holds(id))
    }

    fn has_work_now(&self) -> bool {
        !self.io.is_empty() || self.immediates.iter().any(|id| self.holds(id))
    }

    fn is_alive(&self) -> bool {
        self.has_timer() || self.has_work_now()
    }

    fn poll(&mut self) {
        if !self.has_work_now() && self.has_timer() {
            self.now = self.now.max(self.alarm.unwrap());
        }
        for body in std::mem::take(&mut self.io) {
            self.call(&body);
            self.starred_drain();
        }
        self.drain();
    }

    fn check(&mut self) {
        for id in std::mem::take(&mut self.immediates) {
            if !self.handles[id].cleared {
                self.call(&self.handles[id].body.clone());
                self.starred_drain();
            }
        }
        self.drain();
    }

    fn timers(&mut self) {
        if self.alarm.is_none_or(|alarm| alarm > self.now) {
            return;
        }
        let now = self.read();
        self.alarm = None;
        let first = |model: &Model| model.lists.iter().map(|list| (list.expiry, list.rank)).min();
        while let Some((_, rank)) = first(self).filter(|&(expiry, _)| expiry <= now) {
            self.starred_drain();
            self.run_list(rank, now);
        }
        if let Some((expiry, _)) = first(self) {
            self.alarm = Some(expiry.max(self.seen + 1));
        }
        self.drain();
    }

    fn run_list(&mut self, rank: u64, now: u64) {
        while let Some(list) = self.lists.iter_mut().find(|list| list.rank == rank) {
            let Some(&id) = list.timers.first() else {
                return self.lists.retain(|list| list.rank != rank);
            };
            let due = self.handles[id].start + list.delay;
            if due > now {
                self.ranks += 1;
                (list.expiry, list.rank) = (due, self.ranks);
                return;
            }
            self.starred_drain();
            self.take_out(id);
            if !self.handles[id].cleared {
                self.fire(id);
            }
        }
    }

    fn fire(&mut self, id: usize) {
        let began = self.handles[id].runs_left.map(|_| self.read());
        (self.running, self.handles[id].begun) = (Some(id), true);
        self.call(&self.handles[id].body.clone());
        self.handles[id].runs_left = self.handles[id].runs_left.map(|left| left - 1);
        if self.handles[id].runs_left == Some(0) {
            self.clear(id);
        }
        self.running = None;
        if let Some(began) = began.filter(|_| !self.handles[id].cleared) {
            self.insert(id, began);
        }
    }
}
