//! The feature `tracing`, and what a task of tokio's gets of a context.

use super::*;
use phaseloop::context::{Local, Snapshot};
use phaseloop::{Promise, Runtime, next_tick, set_immediate, set_timeout, spawn_blocking};
use tracing::{Span, info_span};

/// Only a global subscriber is known on the pool's threads.
fn with_subscriber(body: fn()) {
    in_own_process(move || {
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        body();
    });
}

fn span_name() -> &'static str {
    Span::current().metadata().map_or("none", |span| span.name())
}

#[test]
fn work_runs_in_the_span_that_it_was_made_in_and_leaves_it_to_no_other() {
    with_subscriber(|| {
        for profile in [Profile::PhaseBoundary, Profile::Node, Profile::Browser] {
            let log = Log::default();
            let note = |what| with!(log => move || log.push(format!("{what} {}", span_name())));
            let start = || {
                set_timeout(ms(1), note("timer"));
                set_immediate(note("immediate"));
                next_tick(note("tick"));
                let (handler, task, log) = (note("then"), note("task"), log.clone());
                Promise::resolve(()).then(move |()| handler());
                spawn(async move {
                    yield_now().await;
                    task();
                    log.push(format!("job {}", spawn_blocking(span_name).await.unwrap()));
                });
            };
            let main = || {
                info_span!("a").in_scope(start);
                start();
                info_span!("b").in_scope(start);
            };
            virtual_runtime(profile).run(main).unwrap();
            let expected = ["immediate", "job", "task", "then", "tick", "timer"]
                .map(|what| ["a", "b", "none"].map(|span| format!("{what} {span}")));
            assert_eq!(log.sorted(), expected.concat(), "{profile:?}");
        }
    });
}

#[test]
fn a_task_of_tokios_has_no_context_unless_it_is_given_a_snapshot() {
    static REQUEST: Local<u64> = Local::new();
    with_subscriber(|| {
        let look = || async {
            tokio::time::sleep(ms(1)).await;
            (REQUEST.get(), span_name())
        };
        let start = || (tokio::spawn(look()), tokio::spawn(Snapshot::capture().scope(look())));
        let seen = Runtime::builder().tokio().build().unwrap().block_on(async {
            let (bare, given) = info_span!("request").in_scope(|| REQUEST.run(7, start));
            [bare.await.unwrap(), given.await.unwrap()]
        });
        assert_eq!(seen.unwrap(), [(None, "none"), (Some(7), "request")]);
    });
}

#[test]
fn the_current_span_is_the_innermost_also_after_a_nested_snapshot() {
    use tracing::Instrument;
    with_subscriber(|| {
        let request = async {
            drop(Promise::from_async(async { Ok(()) }));
            assert_eq!(span_name(), "request");
            Snapshot::default().run(|| set_immediate(|| assert_eq!(span_name(), "none")));
            let earlier = Snapshot::capture();
            info_span!("inner").in_scope(|| {
                assert_eq!((earlier.run(span_name), span_name()), ("request", "inner"));
            });
            set_immediate(|| assert_eq!(span_name(), "request"));
        };
        let start = || drop(spawn(request.instrument(info_span!("request"))));
        phaseloop::run(|| info_span!("server").in_scope(start)).unwrap();
    });
}
