//! Jobs and callbacks run in the context of the call that made them.

use phaseloop::context::Local;
use phaseloop::{ThreadPool, fs, spawn_blocking};
use std::sync::Arc;
use support::{Log, each_profile, run_async, with};

static ID: Local<u32> = Local::new();

/// A callback that logs the context which it finds.
fn notes(log: &Log, what: &'static str) -> impl Fn() + use<> {
    with!(log => move || log.push(format!("{what} {:?}", ID.get())))
}

#[test]
fn a_job_has_the_context_of_its_request_and_leaves_none_on_the_worker() {
    run_async(|| async {
        let pool = ThreadPool::new(1);
        assert_eq!(ID.run(1, || spawn_blocking(|| ID.get())).await.unwrap(), Some(1));
        assert_eq!(ID.run(2, || pool.spawn(|| ID.get())).await.unwrap(), Some(2));
        assert_eq!(pool.spawn(|| ID.get()).await.unwrap(), None);
    });
}

#[test]
fn a_requests_callback_has_the_context_that_started_it() {
    each_profile(|mut runtime, log| {
        let start = || [ID.run(1, || fs::exists(".")), fs::exists(".")];
        let ask = |what, requests: [phaseloop::Request<bool>; 2]| {
            for (request, note) in requests.map(|it| (it, notes(&log, what))) {
                ID.run(9, || request.on_done(move |_| note()));
            }
        };
        let mut finished = None;
        runtime.run(|| finished = Some(start())).unwrap();
        runtime.run(|| (ask("late", finished.unwrap()), ask("open", start())).1).unwrap();
        assert_eq!(log.sorted(), ["late None", "late Some(1)", "open None", "open Some(1)"]);
    });
}

#[test]
fn a_finished_request_keeps_no_value() {
    static HELD: Local<Arc<()>> = Local::new();
    run_async(|| async {
        let value = Arc::new(());
        let mut request = HELD.run(value.clone(), || spawn_blocking(|| ()));
        (&mut request).await.unwrap();
        assert_eq!(Arc::strong_count(&value), 1);
    });
}

#[test]
#[cfg(target_os = "linux")] // It raises a Unix signal.
fn listeners_have_the_context_that_made_their_handle() {
    use crate::children::piped;
    use crate::os::{raise, sh};
    use phaseloop::set_timeout;
    use phaseloop::signal::{self, Signal};
    use support::{in_own_process, ms};
    in_own_process(|| {
        each_profile(|mut runtime, log| {
            let script = || {
                ID.run(1, || signal::once(Signal::USR1, notes(&log, "signal"))).unwrap();
                ID.run(9, || raise(Signal::USR1));
                let (output, data, end) =
                    (piped(&mut sh("echo")).stdout, notes(&log, "data"), notes(&log, "end"));
                let reading = ID.run(2, || output.unwrap().on_data(move |_, _| data()));
                reading.on_end(move |_| end());
                reading.pause();
                ID.run(9, || set_timeout(ms(1), move || reading.resume()));
            };
            runtime.run(script).unwrap();
            assert_eq!(log.sorted(), ["data Some(2)", "end Some(2)", "signal Some(1)"]);
        });
    });
}
