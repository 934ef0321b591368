//! Signals. Each test has a process of its own.

use crate::os::{ignore, make_fifo, other_library, raise, signal_thread, status_of, thread_id};
use futures_lite::StreamExt;
use phaseloop::signal::{self, Signal};
use phaseloop::time::timeout;
use phaseloop::{Runtime, current_phase, fs, set_immediate, spawn};
use std::io::ErrorKind;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, mpsc};
use std::thread;
use support::{Log, each_profile, in_own_process, ms, wait_until, with};

fn is_in(mask: &str, signal: Signal) -> bool {
    let mask = u64::from_str_radix(&status_of("self", mask).unwrap(), 16).unwrap();
    mask >> (signal.as_raw() - 1) & 1 == 1
}

fn wait_until_asleep(thread: i32) {
    wait_until("it sleeps", || status_of(thread, "State").unwrap().starts_with('S'));
}

/// One turn, which is enough for a signal that has been raised.
fn turn(runtime: &mut Runtime) {
    runtime.run(|| drop(set_immediate(|| ()))).unwrap();
}

#[test]
fn every_listener_hears_in_order_and_once_hears_once() {
    in_own_process(|| {
        each_profile(|mut runtime, log| {
            let listen = || {
                signal::on(Signal::USR1, with!(log => move |_| log.push(current_phase()))).unwrap();
                signal::once(Signal::USR1, log.says("once")).unwrap();
                signal::once(Signal::USR2, log.says("other")).unwrap();
                raise(Signal::USR1);
                raise(Signal::USR1);
                log.push("script");
            };
            runtime.enter(listen).unwrap();
            turn(&mut runtime);
            assert_eq!(log.take(), ["script", "poll", "once", "poll"]);
        });
    });
}

#[test]
fn a_listener_keeps_the_loop_alive_only_when_referenced() {
    in_own_process(|| {
        let (mut runtime, log) = (Runtime::builder().build().unwrap(), Log::default());
        let listener =
            runtime.enter(|| signal::once(Signal::HUP, log.says("hup"))).unwrap().unwrap();
        assert!(!runtime.turn(phaseloop::Wait::No).unwrap());
        listener.set_ref(true);
        assert!(runtime.turn(phaseloop::Wait::No).unwrap());
        runtime.run(|| raise(Signal::HUP)).unwrap();
        assert_eq!(log.take(), ["hup"]);
    });
}

#[test]
fn a_signal_ends_a_blocking_poll_on_every_loop() {
    in_own_process(|| {
        let (threads, sleepers) = mpsc::channel();
        let start = |awaits: bool| {
            with!(threads => thread::spawn(move || {
                let log = Log::default();
                let script = with!(log => move || {
                    if awaits {
                        let mut signals = signal::listen([Signal::TERM]).unwrap();
                        spawn(async move { log.push(signals.recv().await.unwrap()) });
                    } else {
                        signal::once(Signal::TERM, log.says("SIGTERM")).unwrap().set_ref(true);
                    }
                    threads.send(thread_id()).unwrap();
                });
                phaseloop::run(script).unwrap();
                log.take()
            }))
        };
        let loops = [false, true, false, true].map(start);
        let sleepers: Vec<_> = sleepers.iter().take(loops.len()).collect();
        sleepers.iter().copied().for_each(wait_until_asleep);
        signal_thread(sleepers[0], Signal::TERM);
        loops.into_iter().for_each(|it| assert_eq!(it.join().unwrap(), ["SIGTERM"]));
    });
}

#[test]
fn a_busy_loop_holds_up_no_other_and_misses_nothing() {
    in_own_process(|| {
        let (mut busy, log) = (Runtime::builder().build().unwrap(), Log::default());
        busy.enter(|| signal::once(Signal::USR1, log.says("late")).unwrap()).unwrap();
        let listening = Barrier::new(2);
        thread::scope(|scope| {
            scope.spawn(|| {
                let mut signals = signal::listen([Signal::USR1]).unwrap();
                listening.wait();
                assert_eq!(phaseloop::block_on(signals.recv()).unwrap().unwrap(), Signal::USR1);
            });
            listening.wait();
            raise(Signal::USR1);
        });
        turn(&mut busy);
        assert_eq!(log.take(), ["late"]);
    });
}

#[test]
fn the_earlier_disposition_returns_with_the_last_listener() {
    in_own_process(|| {
        ignore(Signal::HUP);
        let mut runtime = Runtime::builder().build().unwrap();
        let awaited = signal::listen([Signal::HUP, Signal::TERM]).unwrap();
        let script = || {
            signal::on(Signal::HUP, |_| ()).unwrap();
            signal::once(Signal::TERM, || assert!(!is_in("SigCgt", Signal::TERM))).unwrap();
        };
        runtime.enter(script).unwrap();
        drop(awaited);
        assert!(is_in("SigCgt", Signal::HUP) && is_in("SigCgt", Signal::TERM));
        raise(Signal::TERM);
        turn(&mut runtime);
        assert!(!is_in("SigCgt", Signal::TERM) && !is_in("SigIgn", Signal::TERM));
        drop(runtime);
        assert!(is_in("SigIgn", Signal::HUP));
    });
}

#[test]
fn a_closed_listener_and_a_later_one_hear_nothing() {
    in_own_process(|| {
        each_profile(|mut runtime, log| {
            let script = || {
                let closed = signal::once(Signal::USR1, log.says("closed")).unwrap();
                raise(Signal::USR1);
                closed.close();
                signal::once(Signal::USR1, log.says("later")).unwrap();
            };
            runtime.enter(script).unwrap();
            turn(&mut runtime);
            assert_eq!(log.take(), [""; 0]);
        });
    });
}

#[test]
fn an_abandoned_wait_frees_the_loop_and_loses_nothing() {
    in_own_process(|| {
        let mut signals = signal::listen([Signal::USR1, Signal::USR2, Signal::USR1]).unwrap();
        let mut runtime = Runtime::builder().build().unwrap();
        assert!(runtime.block_on(timeout(ms(1), signals.recv())).unwrap().is_err());
        assert!(!runtime.turn(phaseloop::Wait::No).unwrap());
        for signal in [Signal::USR2, Signal::USR1, Signal::USR2] {
            raise(signal);
            assert_eq!(runtime.block_on(signals.recv()).unwrap().unwrap(), signal);
        }
    });
}

#[test]
fn a_flood_of_one_signal_hides_no_other() {
    in_own_process(|| {
        let mut signals = signal::listen([Signal::USR1, Signal::TERM]).unwrap();
        (0..70_000).for_each(|_| raise(Signal::USR1));
        raise(Signal::TERM);
        let count = async {
            let mut before = 0;
            while signals.recv().await.unwrap() == Signal::USR1 {
                before += 1;
            }
            before
        };
        assert_eq!(phaseloop::block_on(count).unwrap(), 1024);
    });
}

#[test]
fn a_signal_does_not_fail_a_read_on_the_pool() {
    in_own_process(|| {
        let folder = tempfile::tempdir().unwrap();
        let fifo = folder.path().join("fifo");
        make_fifo(&fifo);
        let mut runtime = Runtime::builder().pool_threads(1).build().unwrap();
        let read = runtime.block_on(async {
            let mut signals = signal::listen([Signal::USR1]).unwrap();
            let worker = phaseloop::spawn_blocking(thread_id).await.unwrap();
            let read = fs::read(&fifo);
            let mut writer = std::fs::File::create(&fifo).unwrap();
            wait_until_asleep(worker);
            signal_thread(worker, Signal::USR1);
            signals.recv().await.unwrap();
            std::io::Write::write_all(&mut writer, b"whole").unwrap();
            drop(writer);
            read.await
        });
        assert_eq!(read.unwrap().unwrap(), b"whole");
    });
}

#[test]
fn what_cannot_be_caught_is_refused_by_name() {
    in_own_process(|| {
        let numbers = [libc::SIGKILL, libc::SIGSTOP, libc::SIGSEGV, 0, -1, 1000];
        for signal in numbers.map(Signal::from_raw) {
            let error = signal::listen([Signal::HUP, signal]).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(error.to_string().contains(&signal.to_string()), "{error}");
            assert!(!is_in("SigCgt", Signal::HUP));
            phaseloop::run(|| drop(signal::on(signal, |_| ()).unwrap_err())).unwrap();
        }
    });
}

/// Raises the signal once for a new listener, and gives how often that heard it.
fn times_heard(signal: Signal, before_raising: impl FnOnce()) -> usize {
    let log = Log::default();
    let script = || {
        signal::on(signal, with!(log => move |_| log.push("heard"))).unwrap();
        before_raising();
        raise(signal);
    };
    phaseloop::run(script).unwrap();
    log.take().len()
}

#[test]
fn an_earlier_handler_of_another_library_hears_too() {
    in_own_process(|| {
        other_library::install(Signal::TERM);
        assert_eq!((times_heard(Signal::TERM, || ()), other_library::heard()), (1, 1));
        raise(Signal::TERM);
        assert_eq!(other_library::heard(), 2);
    });
}

#[test]
fn a_later_handler_of_another_library_outlasts_our_listeners() {
    in_own_process(|| {
        assert_eq!(times_heard(Signal::TERM, || other_library::install(Signal::TERM)), 1);
        raise(Signal::TERM);
        assert_eq!(other_library::heard(), 2);
        (0..20).for_each(|_| assert_eq!(times_heard(Signal::TERM, || ()), 1));
        assert_eq!(other_library::heard(), 22);
    });
}

#[test]
fn the_default_action_returns_when_a_later_library_leaves_last() {
    in_own_process(|| {
        // Its default action is to do nothing, so the test survives it.
        times_heard(Signal::WINCH, || other_library::install(Signal::WINCH));
        other_library::uninstall(Signal::WINCH);
        raise(Signal::WINCH);
        assert!(!is_in("SigCgt", Signal::WINCH));
    });
}

#[test]
fn a_signal_during_the_last_callback_is_heard() {
    in_own_process(|| {
        let last = || drop(phaseloop::set_timeout(ms(1), || raise(Signal::TERM)));
        assert_eq!(times_heard(Signal::TERM, last), 2);
    });
}

#[test]
fn a_flood_for_a_callback_is_bounded_and_hides_no_other_signal() {
    in_own_process(|| {
        let log = Log::default();
        let script = || {
            signal::on(Signal::USR1, with!(log => move |_| log.push("flood"))).unwrap();
            signal::once(Signal::TERM, log.says("term")).unwrap();
            for _ in 0..20 {
                (0..2000).for_each(|_| raise(Signal::USR1));
                // A new subscriber hands out what has been caught, as another loop would.
                drop(signal::listen([Signal::USR2]));
            }
            raise(Signal::TERM);
        };
        phaseloop::run(script).unwrap();
        assert_eq!(log.take(), [vec!["flood"; 1024], vec!["term"]].concat());
    });
}

#[test]
fn signals_are_a_stream_and_a_listener_tells_its_reference() {
    in_own_process(|| {
        let test = async {
            let signals = signal::listen([Signal::USR1, Signal::USR2]).unwrap();
            let listener = signal::once(Signal::USR1, || raise(Signal::USR2)).unwrap();
            assert!(!listener.has_ref());
            listener.set_ref(true);
            assert!(listener.has_ref());
            raise(Signal::USR1);
            let both: Vec<_> = signals.map(Result::unwrap).take(2).collect().await;
            assert_eq!((both, listener.has_ref()), (vec![Signal::USR1, Signal::USR2], false));
        };
        phaseloop::block_on(test).unwrap();
    });
}

#[test]
fn a_signal_does_not_wait_behind_a_flood_of_posts() {
    in_own_process(|| {
        static POSTS_RUN: AtomicUsize = AtomicUsize::new(0);
        let log = Log::default();
        let script = || {
            let remote = phaseloop::remote();
            (0..50_000).for_each(|_| remote.post(|| _ = POSTS_RUN.fetch_add(1, SeqCst)).unwrap());
            let note = with!(log => move |_: &_| log.push(POSTS_RUN.load(SeqCst) < 5000));
            signal::on(Signal::TERM, note).unwrap();
            raise(Signal::TERM);
        };
        phaseloop::run(script).unwrap();
        assert_eq!(log.take(), ["true"]);
    });
}
