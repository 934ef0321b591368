//! A turn that holds its loop for too long: its report, and the log that the page shows afterwards.

use super::running::Running;
use super::symbols::{Frame, Stack};
use crate::Phase;
use crate::inspect::origin::Bracketed;
use crate::inspect::terms::millis;
use std::collections::VecDeque;
use std::fmt;
use std::panic::Location;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// The log keeps this many of the latest stalls.
const MAX_LOGGED: usize = 100;

/// A turn that has held its loop for longer than the
/// [limit](super::MonitorBuilder::stall_limit). It prints as one line.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stall {
    /// The loop's number, as in the monitor's answers.
    pub loop_number: usize,
    /// How long the loop had been held when the stall was found.
    pub held: Duration,
    /// The phase that it is in.
    pub phase: Phase,
    /// The call that made the running callback, such as `"set_timeout"`. If no callback runs, it is
    /// `"a tokio task"` or `"code outside any callback"`.
    pub name: &'static str,
    /// Where that call stands, if there is one. The line that is running is the [`place`](Stall::place).
    pub location: Option<&'static Location<'static>>,
    /// How long that code has run. It is far less than `held` when many short callbacks hold the
    /// loop together, as an endless chain of ticks does.
    pub running_for: Duration,
    label: Option<Arc<str>>,
    within: Option<Arc<str>>,
    pub(super) hold: SharedHold,
}

/// Where a held loop's thread was.
#[derive(Debug)]
pub(super) struct Hold {
    /// The stack, or why there is none.
    pub stack: Result<Stack, String>,
    /// The system call in which it waited.
    pub blocked_in: Option<&'static str>,
}

/// Set when the stall's stack has its names, which is before the stall is reported.
pub(super) type SharedHold = Arc<OnceLock<Hold>>;

impl Stall {
    pub(super) fn new(loop_number: usize, running: &Running, now: Duration) -> Self {
        let origin = running.code.origin();
        Stall {
            loop_number,
            held: now.saturating_sub(running.awake_since),
            phase: running.phase,
            name: running.code.name(),
            location: origin.and_then(|origin| origin.place.location()),
            running_for: now.saturating_sub(running.since),
            label: origin.and_then(|origin| origin.label.clone()),
            within: running.within.clone(),
            hold: SharedHold::default(),
        }
    }

    /// The label of the running callback, such as `GET /report`.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    /// The program's innermost line, as `file.rs:LINE`. It is `None` if no stack could be taken, if
    /// the build has no line tables, or if only libraries were running.
    pub fn place(&self) -> Option<&str> {
        self.line()?.place.as_deref()
    }

    /// The system call in which the loop's thread waited, such as `"recvfrom"`. Only Linux tells.
    pub fn blocked_in(&self) -> Option<&str> {
        self.hold.get()?.blocked_in
    }

    fn line(&self) -> Option<&Frame> {
        self.hold.get()?.stack.as_ref().ok()?.line()
    }
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "loop {} has been held for {:.0} ms", self.loop_number, millis(self.held))?;
        match (self.line(), self.hold.get().map(|hold| &hold.stack)) {
            (Some(line), _) => write!(f, " by {line},")?,
            (None, Some(Err(why))) => write!(f, " at an unknown line ({why}),")?,
            (None, Some(Ok(stack))) if !stack.has_lines => {
                write!(f, " at an unknown line (this build has no line tables),")?
            }
            (None, _) => write!(f, " with no line of the program's on its stack,")?,
        }
        self.blocked_in().iter().try_for_each(|call| write!(f, " blocked in {call},"))?;
        write!(f, " in the {} phase: {}", self.phase, self.name)?;
        self.location.iter().try_for_each(|it| write!(f, " at {}:{}", it.file(), it.line()))?;
        let (label, within) = (Bracketed(self.label()), Bracketed(self.within.as_deref()));
        let link = if self.within.is_some() { " in" } else { "" };
        write!(f, "{label}{link}{within} has run for {:.0} ms", millis(self.running_for))
    }
}

/// One loop's latest stalls, oldest first. Only the last can still be going on.
#[derive(Default)]
pub(super) struct StallLog {
    stalls: VecDeque<Logged>,
    /// How many there have ever been.
    pub count: u64,
    pub is_open: bool,
}

#[derive(Clone)]
pub(super) struct Logged {
    pub running: Running,
    pub began: Duration,
    pub ended: Option<Duration>,
    pub hold: SharedHold,
}

impl StallLog {
    pub fn open(&mut self, running: Running, began: Duration, hold: SharedHold) {
        self.close(began);
        if self.stalls.len() == MAX_LOGGED {
            self.stalls.pop_front();
        }
        self.stalls.push_back(Logged { running, began, ended: None, hold });
        (self.count, self.is_open) = (self.count + 1, true);
    }

    #[cold]
    pub fn close(&mut self, now: Duration) {
        if let Some(last) = self.stalls.back_mut() {
            last.ended.get_or_insert(now);
        }
        self.is_open = false;
    }

    /// When the code that the latest stall was blamed on began.
    pub fn last_blamed(&self) -> Option<Duration> {
        self.stalls.back().map(|last| last.running.since.max(last.running.awake_since))
    }

    pub fn latest_first(&self) -> Vec<Logged> {
        self.stalls.iter().rev().cloned().collect()
    }
}
