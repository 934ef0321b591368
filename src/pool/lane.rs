//! A limit on how many workers one kind of job may occupy.

use super::{Order, Report};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

/// Jobs that begin in order, at most `width` at a time. A lane of width one also ends them in order.
pub(crate) struct Lane {
    width: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<(Order, Report)>,
    runners: usize,
}

/// The duty to work through a lane until it is empty.
pub(crate) struct Runner(Arc<Lane>);

impl Lane {
    pub fn new(width: usize) -> Arc<Self> {
        Arc::new(Lane { width, state: Mutex::default() })
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Queues `order`, and asks for one more worker if the lane has room for it.
    pub(super) fn join(self: &Arc<Self>, order: Order, report: Report) -> Option<Runner> {
        let mut state = self.state();
        state.waiting.push_back((order, report));
        (state.runners < self.width).then(|| {
            state.runners += 1;
            Runner(self.clone())
        })
    }

    /// The next job, or else the runner's leave to go: one step, so that no job is left behind.
    fn next(&self) -> Option<(Order, Report)> {
        let mut state = self.state();
        let next = state.waiting.pop_front();
        state.runners -= usize::from(next.is_none());
        next
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }
}

impl Runner {
    pub(super) fn work_through(self, handle: impl Fn(Order, &Report)) {
        while let Some((order, report)) = self.0.next() {
            handle(order, &report);
        }
    }
}
