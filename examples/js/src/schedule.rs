//! The loop's ticks, timers, immediates and clock. JavaScript knows each handle by a number.

use crate::host::{Callback, HOST, Host, Pace, Setup};
use crate::native::Native;
use phaseloop::browser::AnimationFrame;
use phaseloop::{Immediate, Timer, next_tick, on_before_exit, set_immediate, set_interval, time};
use phaseloop::{Profile, queue_close, signal, skip_drain};
use rquickjs::Result;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

/// How many times a script may read the virtual clock at one instant before it counts as
/// busy-waiting, and then how many times in each further millisecond of the wait.
const READS_BEFORE_WAIT: u32 = 1000;
const READS_PER_MILLISECOND: u32 = 100;

/// Ctrl-C or a limit should not have to wait for a timer that is longer than this.
const LONG_DELAY_MS: u64 = 100;

#[derive(Default)]
pub struct Handles {
    timers: RefCell<HashMap<u64, Timer>>,
    immediates: RefCell<HashMap<u64, Immediate>>,
    pub frames: RefCell<HashMap<u64, AnimationFrame>>,
    pub signals: RefCell<HashMap<String, signal::Listener>>,
    /// The instant that the script last read, and how many more readings it lasts.
    last_read: Cell<Option<(Duration, u32)>>,
    has_printed: Cell<bool>,
}

fn timers<R>(change: impl FnOnce(&mut HashMap<u64, Timer>) -> R) -> R {
    HOST.with(|host| change(&mut host.handles.timers.borrow_mut()))
}

fn immediates<R>(change: impl FnOnce(&mut HashMap<u64, Immediate>) -> R) -> R {
    HOST.with(|host| change(&mut host.handles.immediates.borrow_mut()))
}

pub fn define(native: &Native) -> Result<()> {
    native.function("now", || read_clock().as_nanos() as f64 / 1e6)?;
    native.function("onBeforeExit", |hook: Callback| on_before_exit(move || hook.call(())))?;
    native.function("nextTick", |callback: Callback| next_tick(move || callback.call(())))?;
    native.function("queueClose", |callback: Callback| queue_close(move || callback.call(())))?;
    native.function("isNextPrintSlow", || HOST.with(|host| !next_print_time(host).is_zero()))?;
    native.function("skipDrain", skip_drain)?;
    native
        .function("idleTime", || HOST.with(|host| host.workload.idle.get().as_secs_f64() * 1e3))?;

    native.function("setTimer", |id, ms, repeats: bool, callback: Callback| {
        let (delay, call) = (Duration::from_millis(ms), move |_: &Timer| callback.call(()));
        let timer = if repeats { set_interval(delay, call) } else { Timer::new(delay, call) };
        timers(|all| drop(all.insert(id, timer)));
        HOST.with(|host| {
            if host.setup.pace == Pace::Real && ms > LONG_DELAY_MS {
                host.usage.prepare_for_sleep(host.tracer.is_on());
            }
        });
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

/// Node's first print takes over a millisecond, because it sets up the output stream. That is why a
/// `setTimeout(f, 0)` beats a `setImmediate` if the first print follows it, and usually loses if not.
///
/// With no timer set, the time could change no order, only the readings of a clock, so it is left
/// out. The explorer tries every timing itself, and a page's console is quick.
fn next_print_time(host: &Host) -> Duration {
    let Setup { pace, profile, startup, .. } = host.setup;
    let is_slow = !host.handles.has_printed.get()
        && !host.handles.timers.borrow().is_empty()
        && matches!(pace, Pace::Real | Pace::Virtual)
        && profile != Profile::Browser;
    if is_slow { startup } else { Duration::ZERO }
}

pub fn spend_print() {
    HOST.with(|host| {
        Some(next_print_time(host)).filter(|it| !it.is_zero()).into_iter().for_each(time::busy);
        host.handles.has_printed.set(true);
    });
}

/// A chain of immediates or messages that waits for a timer is a busy-wait too, so each link
/// counts as a reading. Not under the explorer: it ends such a wait itself, and it searches far
/// longer when a script reads the clock.
pub fn spend_turn() {
    if HOST.with(|host| host.setup.pace == Pace::Virtual) {
        read_clock();
    }
}

/// The loop's time. The virtual clock stands still while code runs, so a busy-wait has to move it.
fn read_clock() -> Duration {
    HOST.with(|host| {
        let (now, last_read) = (time::elapsed(), &host.handles.last_read);
        match last_read.get() {
            _ if host.setup.pace == Pace::Real => {}
            Some((seen, 0)) if seen == now => {
                time::busy(Duration::from_millis(1));
                last_read.set(Some((time::elapsed(), READS_PER_MILLISECOND)));
            }
            Some((seen, left)) if seen == now => last_read.set(Some((now, left - 1))),
            _ => last_read.set(Some((now, READS_BEFORE_WAIT))),
        }
        time::elapsed()
    })
}
