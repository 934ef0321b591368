//! The pool, and the requests that it finishes.

use super::*;

const MANIFEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");

#[test]
fn inside_a_file_callback_an_immediate_beats_a_timeout() {
    each_profile(|mut runtime, log| {
        runtime
            .run(|| {
                fs::read(MANIFEST).on_done(with!(log => move |bytes| {
                    log.push(bytes.unwrap() == std::fs::read(MANIFEST).unwrap());
                    set_timeout(ms(0), log.says("timeout"));
                    set_immediate(log.says("immediate"));
                    queue_microtask(log.says("microtask"));
                    next_tick(log.says("tick"));
                    time::busy(ms(5));
                }));
            })
            .unwrap();
        assert_eq!(log.take(), ["true", "tick", "microtask", "immediate", "timeout"]);
    })
}

#[test]
fn a_missing_file_is_not_found_in_both_styles_and_never_synchronously() {
    each_profile(|mut runtime, log| {
        let path = format!("{MANIFEST}.missing");
        runtime
            .run(|| {
                let request = fs::read(path.clone());
                std::thread::sleep(ms(20));
                request.on_done(
                    with!(log => move |r| log.push(format!("{:?}", r.unwrap_err().kind()))),
                );
                let kind = |r: Reason| {
                    format!("{:?}", r.downcast_ref::<io::Error>().map(io::Error::kind).unwrap())
                };
                fs::read(path)
                    .promise()
                    .then(|_| String::new())
                    .catch(kind)
                    .then(with!(log => move |k| log.push(k)));
                next_tick(log.says("script over"));
            })
            .unwrap();
        assert_eq!(log.take(), ["script over", "NotFound", "NotFound"]);
    })
}

#[test]
fn work_that_has_begun_cannot_be_cancelled_and_finishes_normally() {
    run_async(|| async {
        let ((release, gate), (started, running)) = (mpsc::channel::<()>(), mpsc::channel());
        let request = spawn_blocking(move || (started.send(()), gate.recv(), 7).2);
        running.recv().unwrap();
        assert!(!request.canceller().cancel());
        drop(release);
        assert_eq!(request.await.unwrap(), 7);
    });
}

#[test]
fn a_callback_added_after_the_request_finished_still_runs_in_the_poll_phase() {
    let lines = logged(|log| {
        let request = spawn_blocking(|| ());
        set_timeout(
            ms(5),
            with!(log => move || {
                request.on_done(with!(log => move |_| log.push(current_phase())));
                log.push("returned");
            }),
        );
    });
    assert_eq!(lines, ["returned", "poll"]);
}

#[test]
fn the_pool_runs_as_many_jobs_at_once_as_it_has_threads() {
    run_async(|| async {
        let meet = Arc::new(Barrier::new(4));
        let jobs = [(); 4].map(|()| spawn_blocking(with!(meet => move || meet.wait().is_leader())));
        let mut leaders = 0;
        for job in jobs {
            leaders += u32::from(job.await.unwrap());
        }
        assert_eq!(leaders, 1);
    });
}

#[test]
fn dropping_the_runtime_drops_queued_jobs_and_does_not_wait_for_running_ones() {
    bounded(|| {
        let (mut runtime, token) =
            (Runtime::builder().pool_threads(1).build().unwrap(), Arc::new(()));
        let ((release, gate), (started, running)) = (mpsc::channel::<()>(), mpsc::channel());
        let main = || {
            spawn_blocking(move || (started.send(()), gate.recv()));
            spawn_blocking(with!(token => move || drop(token)));
            spawn_blocking(|| ())
        };
        let unfinished = runtime.enter(main).unwrap();
        running.recv().unwrap();
        drop(runtime);
        assert_eq!(Arc::strong_count(&token), 1);
        assert!(block_on(unfinished).unwrap().is_err());
        drop(release);
    });
}

#[test]
fn a_failed_request_is_reported_only_if_nobody_has_asked_for_its_result() {
    each_profile(|mut runtime, _| {
        let failing = || phaseloop::fs::write("no such folder/file", "lost");
        let error = runtime.run(|| drop(failing())).unwrap_err().to_string();
        assert!(error.contains("no such folder") && error.contains("requests.rs"), "{error}");
        // It may also fail first, and be dropped later.
        let held = runtime.enter(failing).unwrap();
        runtime.run(|| ()).unwrap();
        assert!(runtime.run(|| drop(held)).is_err());

        runtime.run(|| failing().on_done(drop)).unwrap();
        runtime.run(|| drop(failing().cancel_on_drop())).unwrap();
        runtime.run(|| drop(spawn(async move { failing().await.unwrap_err() }))).unwrap();
    });
}
