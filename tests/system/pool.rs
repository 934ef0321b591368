//! Who gets a worker, pools of one's own, and jobs that are cancelled by a drop.

use crate::exit::stuck_runtime;
use futures_lite::AsyncReadExt;
use futures_lite::future::poll_once;
use phaseloop::fs::{self, File};
use phaseloop::{Profile, Runtime, ThreadPool, Wait, block_on, spawn_blocking};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use support::allocator::live_bytes;
use support::{bounded, pipe_as_file, run_async, virtual_runtime, with};

#[test]
fn a_busy_file_takes_turns_with_other_jobs() {
    bounded(|| {
        let ((mut runtime, release), path) =
            (stuck_runtime(), tempfile::NamedTempFile::new().unwrap());
        let (mut file, same) = (File::from_std(path.reopen().unwrap()), path.reopen().unwrap());
        let written_first = runtime.block_on(async {
            (0..1000).for_each(|_| drop(file.send("x")));
            let job = spawn_blocking(move || same.metadata().unwrap().len());
            drop(release);
            job.await
        });
        assert_eq!(written_first.unwrap().unwrap(), 1);
    });
}

#[test]
fn reads_that_wait_on_pipes_take_no_worker() {
    run_async(|| async {
        let mut held = Vec::new();
        for _ in 0..8 {
            let (reader, writer) = std::io::pipe().unwrap();
            let mut file = File::from_std(pipe_as_file(reader));
            assert!(poll_once(file.read(&mut [0])).await.is_none());
            held.push((file, writer));
        }
        assert!(fs::exists(".").await.unwrap());
    });
}

#[test]
fn a_pool_of_its_own_runs_its_size_at_once_beside_a_stuck_pool() {
    bounded(|| {
        let ((mut runtime, _release), pool) = (stuck_runtime(), ThreadPool::new(6));
        let (meet, running, most) = (
            Arc::new(Barrier::new(6)),
            Arc::new(AtomicUsize::new(0)),
            Arc::new(AtomicUsize::new(0)),
        );
        let job = with!(most => move || {
            most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
            meet.wait();
            running.fetch_sub(1, SeqCst);
        });
        let test = async move {
            let jobs = Vec::from_iter((0..60).map(|_| pool.spawn(job.clone())));
            drop(pool);
            for job in jobs {
                job.await.unwrap();
            }
        };
        runtime.block_on(test).unwrap();
        assert_eq!(most.load(SeqCst), 6);
    });
}

#[test]
fn a_pool_of_its_own_outlives_a_loop_and_skips_that_loops_jobs() {
    bounded(|| {
        let (pool, ran) = (ThreadPool::new(1), Arc::new(AtomicUsize::new(0)));
        let count = with!(ran => move || ran.fetch_add(1, SeqCst));
        let (release, gate) = mpsc::channel::<()>();
        let first = async {
            pool.spawn(move || gate.recv());
            pool.spawn(count.clone());
            assert!(fs::exists(".").await.unwrap());
        };
        block_on(first).unwrap();
        drop(release);
        assert_eq!(block_on(async { pool.spawn(count.clone()).await }).unwrap().unwrap(), 0);
        let on_virtual_clock =
            virtual_runtime(Profile::Node).block_on(async { pool.spawn(count).await });
        assert_eq!(on_virtual_clock.unwrap().unwrap(), 1);
    });
}

#[test]
fn only_a_request_that_asks_for_it_is_cancelled_by_its_drop() {
    bounded(|| {
        let ((mut runtime, release), (tell, told)) = (stuck_runtime(), mpsc::channel());
        let job = |name| spawn_blocking(with!(tell => move || tell.send(name).unwrap()));
        let script = || {
            drop(job("cancelled").cancel_on_drop());
            drop(job("plain"));
            job("has a callback").cancel_on_drop().on_done(Result::unwrap);
            drop(release);
        };
        runtime.run(script).unwrap();
        assert_eq!(Vec::from_iter(told.try_iter()), ["plain", "has a callback"]);
    });
}

#[test]
fn cancelled_jobs_neither_pile_up_behind_a_stuck_one_nor_hold_the_loop() {
    bounded(|| {
        let (pool, (_release, gate)) = (ThreadPool::new(1), mpsc::channel::<()>());
        let mut other = Runtime::builder().build().unwrap();
        other.enter(|| drop(pool.spawn(move || gate.recv()))).unwrap();
        let (mut runtime, before) = (Runtime::builder().build().unwrap(), live_bytes());
        runtime
            .enter(|| (0..50_000).for_each(|_| drop(pool.spawn(|| ()).cancel_on_drop())))
            .unwrap();
        assert!(live_bytes() - before < 100_000, "{} bytes", live_bytes() - before);
        assert!(!runtime.turn(Wait::No).unwrap());
    });
}

#[test]
fn a_request_polled_after_its_result_says_so() {
    run_async(|| async {
        let mut request = spawn_blocking(|| 7);
        assert_eq!((&mut request).await.unwrap(), 7);
        let error = request.await.unwrap_err();
        assert_eq!(error.to_string(), "the request has given its result already");
    });
}

#[test]
fn a_request_of_a_parked_loop_finishes_on_the_running_one() {
    bounded(|| {
        let (mut parked, release) = stuck_runtime();
        let mut request = parked.enter(|| spawn_blocking(|| 7)).unwrap();
        let test = async {
            assert!(poll_once(&mut request).await.is_none());
            drop(release);
            request.await
        };
        assert_eq!(block_on(test).unwrap().unwrap(), 7);
        parked.run(|| ()).unwrap();
    });
}

#[test]
fn nothing_is_kept_for_paths_that_have_been_written() {
    bounded(|| {
        let (mut runtime, folder) = (virtual_runtime(Profile::Node), tempfile::tempdir().unwrap());
        // The loop's own tables grow first.
        runtime.run(|| (0..2000).for_each(|_| drop(fs::exists(".")))).unwrap();
        let before = live_bytes();
        let path = |number: u32| folder.path().join(number.to_string());
        runtime.run(|| (0..2000).for_each(|number| drop(fs::write(path(number), "")))).unwrap();
        assert!(live_bytes() - before < 20_000, "{} bytes", live_bytes() - before);
    });
}

#[test]
fn a_thread_pools_waiting_jobs_go_with_their_runtime_and_leave_another_runtimes() {
    bounded(|| {
        let (pool, owned) = (ThreadPool::new(1), Arc::new(()));
        let ((began, has_begun), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let [mut dropped, mut kept] = [(); 2].map(|()| Runtime::builder().build().unwrap());
        let script = || {
            pool.spawn(move || _ = (began.send(()), released.recv()));
            has_begun.recv().unwrap();
            vec![owned.clone(); 1000].into_iter().for_each(|it| drop(pool.spawn(|| drop(it))));
        };
        dropped.enter(script).unwrap();
        let others = kept.enter(|| pool.spawn(|| 7)).unwrap();
        drop(dropped);
        assert_eq!(Arc::strong_count(&owned), 1);
        drop(release);
        assert_eq!(kept.block_on(others).unwrap().unwrap(), 7);
    });
}
