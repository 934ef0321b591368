//! The loop's ticks, timers, immediates and clock. JavaScript knows each handle by a number.

use crate::host::{Callback, HOST, Pace};
use crate::native::Native;
use phaseloop::{Immediate, Timer, next_tick, on_before_exit, set_immediate, set_interval, time};
use rquickjs::Result;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

/// How often a script may find the virtual clock at one instant before it counts as busy-waiting,
/// and then how often in each further millisecond of the wait.
const LOOKS_BEFORE_WAIT: u32 = 1000;
const LOOKS_PER_MILLISECOND: u32 = 100;

#[derive(Default)]
pub struct Handles {
    timers: RefCell<HashMap<u64, Timer>>,
    immediates: RefCell<HashMap<u64, Immediate>>,
    /// The instant last seen, and how many more looks it lasts.
    stall: Cell<Option<(Duration, u32)>>,
}

fn timers<R>(change: impl FnOnce(&mut HashMap<u64, Timer>) -> R) -> R {
    HOST.with(|host| change(&mut host.handles.timers.borrow_mut()))
}

fn immediates<R>(change: impl FnOnce(&mut HashMap<u64, Immediate>) -> R) -> R {
    HOST.with(|host| change(&mut host.handles.immediates.borrow_mut()))
}

pub fn define(native: &Native) -> Result<()> {
    native.function("now", || look_at_clock().as_nanos() as f64 / 1e6)?;
    native.function("onBeforeExit", |hook: Callback| on_before_exit(move || hook.call(())))?;
    native.function("nextTick", |callback: Callback| next_tick(move || callback.call(())))?;

    native.function("setTimer", |id, ms, repeats: bool, callback: Callback| {
        let (delay, call) = (Duration::from_millis(ms), move |_: &Timer| callback.call(()));
        let timer = if repeats { set_interval(delay, call) } else { Timer::new(delay, call) };
        timers(|all| drop(all.insert(id, timer)));
    })?;
    native.function("releaseTimer", |id| timers(|all| drop(all.remove(&id))))?;
    native.function("clearTimer", |id| timers(|all| all.remove(&id).map(|it| it.clear())))?;
    native.function("refreshTimer", |id| timers(|all| all.get(&id).map(Timer::refresh)))?;
    native.function("setTimerRef", |id, on| timers(|all| all.get(&id).map(|it| it.set_ref(on))))?;

    native.function("setImmediate", |id, callback: Callback| {
        let immediate = set_immediate(move || {
            immediates(|all| all.remove(&id));
            spend_turn();
            callback.call(());
        });
        immediates(|all| drop(all.insert(id, immediate)));
    })?;
    native
        .function("clearImmediate", |id| immediates(|all| all.remove(&id).map(|it| it.clear())))?;
    native.function("immediateHasRef", |id| {
        immediates(|all| all.get(&id).is_some_and(Immediate::has_ref))
    })?;
    native.function("setImmediateRef", |id, on| {
        immediates(|all| all.get(&id).map(|it| it.set_ref(on)))
    })
}

/// A chain of immediates or messages that waits for a timer is a busy-wait too. The explorer sees
/// to that itself, and would search far longer if it took this for the script reading the clock.
pub fn spend_turn() {
    if HOST.with(|host| host.setup.pace == Pace::Virtual) {
        look_at_clock();
    }
}

/// The loop's time. The virtual clock stands still while code runs, so a busy-wait has to move it.
fn look_at_clock() -> Duration {
    HOST.with(|host| {
        let (now, stall) = (time::elapsed(), &host.handles.stall);
        match stall.get() {
            _ if host.setup.pace == Pace::Real => {}
            Some((seen, 0)) if seen == now => {
                time::busy(Duration::from_millis(1));
                stall.set(Some((time::elapsed(), LOOKS_PER_MILLISECOND)));
            }
            Some((seen, left)) if seen == now => stall.set(Some((now, left - 1))),
            _ => stall.set(Some((now, LOOKS_BEFORE_WAIT))),
        }
        time::elapsed()
    })
}
