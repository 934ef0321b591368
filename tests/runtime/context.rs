//! A context value reaches all the work that is made under it, and no other.

use super::*;
use phaseloop::context::{Local, Snapshot};
use std::sync::Mutex;

static ID: Local<u32> = Local::new();

/// Notes what each piece of work saw, beside what it should have.
#[derive(Clone, Default)]
struct Sightings(Arc<Mutex<Vec<Sighting>>>);

type Sighting = (&'static str, Option<u32>, Option<u32>);

impl Sightings {
    fn see(&self, place: &'static str, right: Option<u32>) {
        self.0.lock().unwrap().push((place, ID.get(), right));
    }

    /// A callback that should see the value which is current now.
    fn later(&self, place: &'static str) -> impl Fn() + Send + use<> {
        let (seen, right) = (self.clone(), ID.get());
        move || seen.see(place, right)
    }
}

/// Runs `main` under each profile, and expects so many sightings, all of them right.
fn check(count: usize, main: fn(&Sightings)) {
    bounded(move || {
        for profile in [Profile::PhaseBoundary, Profile::Node, Profile::Browser] {
            let seen = Sightings::default();
            Runtime::builder().profile(profile).build().unwrap().run(|| main(&seen)).unwrap();
            let mut seen = seen.0.lock().unwrap().clone();
            assert_eq!(seen.len(), count, "{profile:?}: {seen:?}");
            seen.retain(|(_, got, right)| got != right);
            assert_eq!(seen, [], "{profile:?}: place, got, right");
        }
    });
}

/// Calls `request` under two values, and under none.
fn thrice(request: impl Fn()) {
    ID.run(1, &request);
    request();
    ID.run(2, &request);
}

#[test]
fn every_kind_of_callback_has_the_context_that_made_it() {
    check(3 * 11, |seen| {
        thrice(|| {
            next_tick(seen.later("tick"));
            queue_microtask(seen.later("microtask"));
            set_immediate(seen.later("immediate"));
            set_timeout(ms(1), seen.later("timeout"));
            phaseloop::queue_close(seen.later("close"));
            phaseloop::on_before_exit(seen.later("beforeExit"));
            phaseloop::remote().post(seen.later("post")).unwrap();
            let [interval, revivable, hook, task] =
                ["interval", "revivable", "hook", "task"].map(|it| seen.later(it));
            set_interval(ms(1), move |timer| (interval(), timer.clear()).1);
            let timer = Timer::new(ms(1), move |_| revivable());
            ID.run(9, || timer.refresh());
            phaseloop::on_check(move |handle| (hook(), handle.clear()).1);
            spawn(async move { (time::sleep(ms(1)).await, yield_now().await, task()) });
        });
    });
}

#[test]
fn a_promise_handler_has_the_context_of_its_then() {
    check(3 * 3, |seen| {
        let (cached, resolver) = ID.run(8, Promise::<()>::with_resolvers);
        ID.run(9, || set_timeout(ms(1), move || resolver.resolve(())));
        thrice(|| {
            let [first, second, awaited] = ["then", "adopted", "await"].map(|it| seen.later(it));
            let other = cached.clone();
            cached.clone().and_then(move |()| (first(), other).1).finally(second);
            let cached = cached.clone();
            Promise::from_async(async move { cached.await.map(|()| awaited()) });
        });
    });
}

#[test]
fn a_task_past_the_budget_gets_nothing_from_whoever_wakes_it() {
    check(600, |seen| {
        let emitter = EventEmitter::<()>::new();
        for _ in 0..600 {
            let (event, see) = (emitter.next_event(), seen.later("woken"));
            spawn(async move { (event.await, see()) });
        }
        ID.run(1, || set_timeout(ms(5), move || _ = emitter.emit(&())));
    });
}

#[test]
fn scopes_nest_and_end_and_a_snapshot_replaces_the_whole_context() {
    static OTHER: Local<&str> = Local::new();
    let inner =
        ID.scope(2, async { (yield_now().await, ID.get(), OTHER.get(), Snapshot::capture()) });
    let outer = OTHER.scope("kept", ID.scope(1, async { (inner.await, ID.get()) }));
    let (((), id, other, snapshot), after) = block_on(outer).unwrap();
    assert_eq!((id, other, after, ID.get()), (Some(2), Some("kept"), Some(1), None));
    assert_eq!(ID.run(3, || Snapshot::default().run(|| ID.get())), None);
    assert_eq!(block_on(snapshot.scope(async { OTHER.get() })).unwrap(), Some("kept"));
}

#[test]
fn a_panic_leaves_no_value_behind() {
    check(2, |seen| {
        phaseloop::on_panic(with!(seen => move |_| seen.see("panic hook", Some(1))));
        ID.run(1, || set_immediate(|| ID.run(2, || panic!("boom"))));
        set_immediate(seen.later("the next callback"));
    });
}

#[test]
fn a_failure_hook_has_the_context_of_the_work_that_failed() {
    check(3 * 6, |seen| {
        // Each failure says which value its hook should see.
        let hook = with!(seen => move |reason: Reason| {
            let text = reason.to_string();
            let right = [1, 2].into_iter().find(|id| text.contains(&format!("Some({id})")));
            seen.see("hook", right);
        });
        phaseloop::on_panic(hook.clone());
        phaseloop::on_unhandled_rejection(hook);
        thrice(|| {
            let id = format!("{:?}", ID.get());
            set_timeout(ms(1), with!(id => move || panic!("{id}")));
            spawn(with!(id => async move { panic!("{id}") }));
            phaseloop::spawn_blocking(with!(id => move || panic!("{id}")));
            drop(Promise::<()>::reject(Reason::msg(id.clone())));
            Promise::resolve(()).then(with!(id => move |()| panic!("{id}")));
            phaseloop::fs::read(format!("no such file {id}"));
        });
    });
}

#[test]
fn work_that_is_called_off_is_dropped_in_its_own_context() {
    check(3 * 5, |seen| {
        thrice(|| {
            let guard = |place| on_drop(seen.later(place));
            let waiting = |guard| async move { (std::future::pending::<()>().await, guard) };
            let timer = set_timeout(ms(1000), holding(guard("timer")));
            let immediate = set_immediate(holding(guard("immediate")));
            let hook = phaseloop::on_check(with_argument(holding(guard("hook"))));
            let task = spawn(waiting(guard("task")));
            let scoped = Snapshot::capture().scope(waiting(guard("scope")));
            ID.run(9, || {
                (timer.clear(), immediate.clear(), hook.clear(), task.abort(), drop(scoped))
            });
        });
    });
}

fn with_argument<T: ?Sized>(f: impl Fn()) -> impl FnMut(&T) {
    move |_| f()
}

#[test]
fn the_context_around_a_run_reaches_its_script_but_no_earlier_work() {
    let (mut runtime, seen) = (virtual_runtime(Profile::Node), Sightings::default());
    runtime.enter(|| set_immediate(seen.later("earlier"))).unwrap();
    ID.run(1, || runtime.run(|| next_tick(seen.later("script")))).unwrap();
    assert_eq!(*seen.0.lock().unwrap(), [("script", Some(1), Some(1)), ("earlier", None, None)]);
}

#[test]
fn a_value_is_freed_with_its_work_though_handles_remain() {
    static TOKEN: Local<Arc<()>> = Local::new();
    fn chain(token: Arc<()>, left: u32) {
        assert!(Arc::strong_count(&token) <= 3, "replaced values are kept");
        if left > 0 {
            TOKEN.run(token.clone(), || set_immediate(move || chain(token, left - 1)));
        }
    }
    let (mut runtime, token) = (virtual_runtime(Profile::Node), Arc::new(()));
    let make =
        || (spawn(yield_now()), set_timeout(ms(1), || ()), Promise::resolve(()).then(|()| ()));
    let _handles = runtime.enter(|| TOKEN.run(token.clone(), make)).unwrap();
    runtime.run(|| chain(Arc::new(()), 100)).unwrap();
    assert_eq!(Arc::strong_count(&token), 1);
}
