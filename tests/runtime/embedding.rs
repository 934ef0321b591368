//! Another loop does the sleeping.

use super::*;
use mio::unix::SourceFd;
use std::io::Write;
use std::os::fd::{AsFd, AsRawFd};

/// Turns `runtime` to its end, with a foreign poll set for the sleeps. Returns how many there were.
fn host(runtime: &mut Runtime) -> usize {
    let (mut poll, mut events) = (mio::Poll::new().unwrap(), mio::Events::with_capacity(1));
    let descriptor = runtime.as_fd().as_raw_fd();
    let (token, interest) = (mio::Token(0), mio::Interest::READABLE);
    poll.registry().register(&mut SourceFd(&descriptor), token, interest).unwrap();
    let mut sleeps = 0;
    while runtime.turn(Wait::No).unwrap() {
        let limit = runtime.prepare_to_sleep();
        // Registering anew makes it level-triggered, so that a descriptor left readable spins.
        poll.registry().reregister(&mut SourceFd(&descriptor), token, interest).unwrap();
        poll.poll(&mut events, limit).unwrap();
        sleeps += 1;
    }
    sleeps
}

#[test]
fn a_host_misses_no_timer_job_post_or_socket_and_does_not_spin() {
    each_profile(|mut runtime, log| {
        let (ours, mut theirs) = io::pipe().unwrap();
        let remote = runtime.remote();
        thread::spawn(move || {
            thread::sleep(ms(30));
            remote.post(|| ()).unwrap();
            drop(remote);
            thread::sleep(ms(30));
            theirs.write_all(b"x").unwrap();
        });
        let script = || {
            set_timeout(ms(10), log.says("timer"));
            spawn_blocking(|| thread::sleep(ms(20)))
                .on_done(with!(log => move |_| log.push("job")));
            let ours = phaseloop::io::Async::new(ours).unwrap();
            spawn(with!(log => async move { log.push(ours.readable().await.is_ok()) }));
        };
        runtime.enter(script).unwrap();
        let sleeps = host(&mut runtime);
        assert_eq!(log.sorted(), ["job", "timer", "true"]);
        assert!(sleeps < 20, "{sleeps} sleeps");
    });
}

#[test]
fn a_host_moves_the_virtual_clock_and_runs_its_jobs() {
    bounded(|| {
        let (mut runtime, log) = (virtual_runtime(Profile::Node), Log::default());
        let task = with!(log => async move {
            time::sleep(PATIENCE * 2).await;
            spawn_blocking(|| ()).await.unwrap();
            log.push(time::elapsed() == PATIENCE * 2);
        });
        runtime.enter(|| spawn(task)).unwrap();
        host(&mut runtime);
        assert_eq!(log.take(), ["true"]);
    });
}

#[test]
fn work_that_waits_for_nothing_allows_no_sleep() {
    let mut runtime = Runtime::builder().build().unwrap();
    assert_eq!(runtime.prepare_to_sleep(), None);
    let (promise, resolver) = runtime.enter(Promise::<()>::with_resolvers).unwrap();
    promise.then(|()| drop(set_immediate(|| ())));
    resolver.resolve(());
    assert_eq!(runtime.prepare_to_sleep(), Some(Duration::ZERO));
    runtime.enter(|| ()).unwrap();
    assert_eq!(runtime.prepare_to_sleep(), Some(Duration::ZERO));
}
