//! What the core tells an observer, and what it asks a chooser.

use crate::observed_by;
use phaseloop::net::{Server, Socket};
use phaseloop::observe::{Choice, Event, Now, Observer, Work};
use phaseloop::{Clock, Promise, Reason, Runtime, Wait, spawn, spawn_blocking, time};
use phaseloop::{next_tick, on_check, set_immediate, set_interval, set_timeout};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use support::{Log, bounded, ms, with};

#[derive(Clone, Default)]
struct Events(Rc<RefCell<Vec<Event>>>);

impl Observer for Events {
    fn observe(&self, event: Event, _: Now<'_>) {
        self.0.borrow_mut().push(event);
    }
}

impl Events {
    /// The life of the first work that the call `wanted` made.
    fn life_of(&self, wanted: &str) -> String {
        let (mut it, mut life) = (None::<Work>, Vec::new());
        for event in self.0.borrow().iter() {
            let (work, word) = match *event {
                Event::Created { work, name, .. } if name == wanted => {
                    it.get_or_insert(work);
                    (work, "created".into())
                }
                Event::Armed { work, due, .. } => (work, format!("armed({due:?})")),
                Event::Referenced { work, referenced, .. } => (work, format!("ref({referenced})")),
                Event::JobBegan { work, waited, .. } => (work, format!("job({waited:?})")),
                Event::Woken(work) => (work, "woken".into()),
                Event::CallbackBegan(work) => (work, "began".into()),
                Event::CallbackEnded(work) => (work, "ended".into()),
                Event::Released(work) => (work, "released".into()),
                _ => continue,
            };
            life.extend((it == Some(work)).then_some(word));
        }
        life.join(" ")
    }

    /// All work is announced, runs inside a phase, nests properly, and is released once.
    fn assert_orderly(&self) {
        let (mut live, mut running, mut in_phase) = (HashMap::new(), Vec::new(), false);
        for event in self.0.borrow().iter() {
            let holds = match *event {
                Event::PhaseBegan(_) | Event::Returned => {
                    in_phase = !matches!(event, Event::Returned);
                    running.is_empty()
                }
                Event::Created { work, name, .. } => live.insert(work, name).is_none(),
                Event::CallbackBegan(work) => {
                    running.push(work);
                    in_phase && live.contains_key(&work)
                }
                Event::CallbackEnded(work) => running.pop() == Some(work),
                Event::Released(work) => live.remove(&work).is_some(),
                Event::Woken(work) | Event::Armed { work, .. } => live.contains_key(&work),
                _ => true,
            };
            assert!(holds, "{event:?} is out of place");
        }
        assert!(live.is_empty(), "never released: {live:?}");
    }
}

fn events_of(main: impl FnOnce()) -> Events {
    let events = Events::default();
    observed_by(events.clone()).run(main).unwrap();
    events.assert_orderly();
    events
}

#[test]
fn a_turn_reports_its_phases_and_its_sleep() {
    let events = events_of(|| drop(set_timeout(ms(5), || ()))).0.take();
    let steps = events.iter().filter_map(|event| match event {
        Event::PhaseBegan(phase) => Some(phase.to_string()),
        Event::TurnBegan | Event::Sleeping | Event::Woke | Event::Returned => {
            Some(format!("{event:?}"))
        }
        _ => None,
    });
    let expected = "script TurnBegan timers pending idle prepare poll Sleeping Woke check close \
                    timers beforeExit Returned";
    assert_eq!(Vec::from_iter(steps).join(" "), expected);
}

#[test]
fn each_kind_of_work_reports_its_life() {
    let events = events_of(|| {
        next_tick(|| ());
        set_immediate(|| ()).clear();
        let mut left = 2;
        let interval = set_interval(ms(5), move |timer| {
            left -= 1;
            (left == 0).then(|| timer.clear());
        });
        [false, false, true].into_iter().for_each(|referenced| interval.set_ref(referenced));
        on_check(|hook| hook.clear());
        spawn(time::sleep(ms(1)));
        spawn_blocking(|| ());
        time::busy(ms(2));
    });
    assert_eq!(events.life_of("next_tick"), "created began ended released");
    assert_eq!(events.life_of("set_immediate"), "created released");
    assert_eq!(
        events.life_of("set_interval"),
        "created armed(5ms) ref(false) ref(true) began ended armed(10ms) began released ended"
    );
    assert_eq!(events.life_of("on_check"), "created began released ended");
    assert_eq!(events.life_of("spawn"), "created woken began ended woken began ended released");
    assert_eq!(events.life_of("spawn_blocking"), "created job(2ms) began ended released");
}

#[test]
fn a_callback_that_panics_still_ends() {
    let events = events_of(|| {
        phaseloop::on_panic(drop);
        set_timeout(ms(1), || panic!("planted"));
    });
    assert_eq!(events.life_of("set_timeout"), "created armed(1ms) began ended released");
    assert_eq!(events.life_of("on_panic"), "created began ended released");
}

#[test]
fn tasks_past_their_budget_are_announced() {
    let events = events_of(|| (0..1000).for_each(|_| drop(spawn(async {}))));
    assert_eq!(events.life_of("task past its budget"), "created began ended released");
}

#[test]
fn the_drain_before_a_manual_turn_has_a_phase() {
    let events = Events::default();
    let mut runtime = observed_by(events.clone());
    let (promise, resolver) = runtime.enter(Promise::with_resolvers).unwrap();
    runtime.enter(|| drop(promise.then(|()| ()))).unwrap();
    resolver.resolve(());
    runtime.turn(Wait::No).unwrap();
    events.assert_orderly();
    assert_eq!(events.life_of("promise handler"), "created began ended released");
}

#[test]
fn sockets_threads_and_promises_are_orderly_on_the_real_clock() {
    bounded(|| {
        let events = Events::default();
        let main = || {
            let server = Server::listen("127.0.0.1:0", |socket| socket.on_data(|_, _| ()))?;
            let client = Socket::connect(server.local_addr()?);
            client.write_then("hello", drop);
            client.end();
            client.on_end(|_| ());
            client.on_close(move |_| server.close());
            let remote = phaseloop::remote();
            std::thread::spawn(move || remote.post(|| ()));
            Promise::from_async(async { spawn_blocking(|| ()).promise().await });
            phaseloop::on_unhandled_rejection(drop);
            Promise::<()>::reject(Reason::msg("planted"));
            Ok(())
        };
        Runtime::builder().observer(events.clone()).build().unwrap().try_run(main).unwrap();
        events.assert_orderly();
        assert_eq!(events.life_of("remote"), "created released");
        assert_eq!(events.life_of("Remote::post"), "created began ended released");
        assert!(events.life_of("spawn_blocking").starts_with("created job("));
    });
}

/// Runs a timer against two jobs, and returns what ran when.
fn race(clock: Clock, chooser: impl Fn(Choice) -> usize + 'static) -> Vec<String> {
    let log = Log::default();
    let says = |name| with!(log => move || log.push(format!("{name}@{:?}", time::elapsed())));
    let main = || {
        set_timeout(ms(10), says("timer"));
        for say in ["a", "b"].map(says) {
            spawn_blocking(|| ()).on_done(move |_| say());
        }
    };
    Runtime::builder().clock(clock).chooser(chooser).build().unwrap().run(main).unwrap();
    log.take()
}

#[test]
fn a_chooser_steers_the_virtual_clock() {
    assert_eq!(race(Clock::Virtual, |_| 0), ["a@0ns", "b@0ns", "timer@10ms"]);
    let ticks = |choice| usize::from(choice == Choice::Millisecond);
    assert_eq!(race(Clock::Virtual, ticks), ["a@1ms", "b@1ms", "timer@11ms"]);
    // An answer that is too large counts as the last.
    let put_off = |sleep| {
        move |choice| match choice {
            Choice::Job { .. } => usize::MAX,
            Choice::Sleep { .. } => sleep,
            _ => 0,
        }
    };
    assert_eq!(race(Clock::Virtual, put_off(0)), ["timer@10ms", "b@10ms", "a@10ms"]);
    assert_eq!(race(Clock::Virtual, put_off(4)), ["b@6ms", "a@7ms", "timer@10ms"]);
}

#[test]
fn the_real_clock_asks_nothing() {
    assert_eq!(race(Clock::Real, |choice| panic!("asked {choice:?}")).len(), 3);
}
