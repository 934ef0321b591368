//! Timeouts and intervals.

use super::*;

#[test]
fn timers_are_never_early() {
    each_profile(|mut runtime, log| {
        let arm = with!(log => move || {
            // A clock cached at the start of the turn would now be 3 ms behind.
            std::thread::sleep(ms(3));
            for i in 0..200 {
                let (delay, start) = (Duration::from_micros(i * 97), Instant::now());
                set_timeout(delay, with!(log => move || log.push(start.elapsed() >= delay)));
            }
            let (period, start, mut runs) = (Duration::from_micros(2900), Instant::now(), 0);
            set_interval(period, with!(log => move |timer| {
                runs += 1;
                log.push(start.elapsed() >= period * runs);
                if runs == 5 {
                    timer.clear();
                }
            }));
        });
        runtime.enter(|| drop(set_timeout(ms(1), arm))).unwrap();
        // Turning without sleep gives a timer every chance to fire too soon.
        while runtime.turn(Wait::No).unwrap() {}
        assert_eq!(log.take(), ["true"; 205]);
    })
}

#[test]
fn a_waiting_loop_sleeps() {
    each_profile(|mut runtime, log| {
        runtime
            .enter(|| drop(set_timeout(Duration::from_micros(60_700), log.says("fired"))))
            .unwrap();
        let mut turns = 1;
        while runtime.turn(Wait::Block).unwrap() {
            turns += 1;
        }
        assert_eq!(log.take(), ["fired"]);
        assert!(turns <= 10, "{turns} turns for one timer");
    })
}

#[test]
fn duration_max_neither_overflows_nor_fires() {
    each_profile(|mut runtime, log| {
        runtime
            .run(|| {
                let timers = [
                    set_timeout(Duration::MAX, log.says("max")),
                    set_timeout(ms(u64::MAX), log.says("u64")),
                    set_timeout(ms(1 << 32), log.says("u32")),
                    set_interval(Duration::MAX, with!(log => move |_| log.push("interval"))),
                ];
                timers[0].refresh();
                // Poll sleeps here with only the far timers to compute its timeout from.
                spawn_blocking(|| std::thread::sleep(ms(20))).on_done(with!(log => move |_| {
                    timers[0].set_ref(false);
                    for timer in &timers[1..] {
                        timer.clear();
                    }
                    log.push("done");
                }));
            })
            .unwrap();
        assert_eq!(log.take(), ["done"]);
    })
}

#[test]
fn a_timer_may_clear_and_refresh_itself() {
    each_profile(|mut runtime, log| {
        runtime
            .run(|| {
                let own = Rc::new(RefCell::new(None::<Timer>));
                *own.borrow_mut() = Some(set_timeout(
                    ms(1),
                    with!(own, log => move || {
                        own.take().unwrap().refresh(); // An FnOnce is spent, so this does nothing.
                        log.push("once");
                    }),
                ));
                set_interval(
                    ms(1),
                    with!(log => move |timer| {
                        timer.refresh();
                        timer.clear();
                        timer.refresh();
                        timer.clear();
                        log.push("interval");
                    }),
                );
                let mut runs = 0;
                Timer::new(
                    ms(1),
                    with!(log => move |timer| {
                        runs += 1;
                        if runs < 3 {
                            timer.refresh();
                        }
                        log.push("revived");
                    }),
                );
            })
            .unwrap();
        assert_eq!(log.sorted(), ["interval", "once", "revived", "revived", "revived"]);
    })
}

#[test]
fn refresh_counts_from_now() {
    each_profile(|mut runtime, log| {
        runtime
            .run(|| {
                let since = Rc::new(Cell::new(Instant::now()));
                let timer = set_timeout(
                    ms(20),
                    with!(since, log => move || log.push(since.get().elapsed() >= ms(20))),
                );
                time::busy(ms(10));
                since.set(Instant::now());
                timer.refresh();
            })
            .unwrap();
        assert_eq!(log.take(), ["true"]);
    })
}

#[test]
fn a_stale_handle_touches_nothing_else() {
    each_profile(|mut runtime, log| {
        let pair = || (set_timeout(ms(1), || ()), set_immediate(|| ()));
        let mut other = Runtime::builder().build().unwrap();
        let of_a_dead_loop = other.enter(pair).unwrap();
        drop(other);
        of_a_dead_loop.0.clear();
        let spent = runtime.enter(pair).unwrap();
        runtime.run(|| ()).unwrap();
        runtime
            .run(|| {
                // These are likely to reuse the slots of the old ones.
                set_timeout(ms(1), log.says("timeout"));
                set_immediate(log.says("immediate"));
                for (timer, immediate) in [of_a_dead_loop, spent] {
                    timer.set_ref(false);
                    timer.refresh();
                    timer.clear();
                    immediate.set_ref(false);
                    immediate.clear();
                }
            })
            .unwrap();
        assert_eq!(log.sorted(), ["immediate", "timeout"]);
    })
}

#[test]
fn endless_immediates_starve_neither_a_timer_nor_the_pool() {
    fn spin() {
        set_immediate(spin);
    }
    each_profile(|mut runtime, _| {
        runtime
            .run(|| {
                spin();
                set_timeout(ms(5), || spawn_blocking(|| ()).on_done(|_| phaseloop::stop()));
            })
            .unwrap();
    })
}

#[test]
fn timers_set_back_to_back_fire_in_one_phase_though_time_passes_between_them() {
    let log = Log::default();
    let main = || {
        for name in ["a", "b", "c"] {
            set_timeout(
                ms(2),
                with!(log => move || {
                    log.push(name);
                    next_tick(log.says("tick"));
                }),
            );
            time::busy(Duration::from_micros(300));
        }
    };
    virtual_runtime(Profile::PhaseBoundary).run(main).unwrap();
    assert_eq!(log.take(), ["a", "b", "c", "tick", "tick", "tick"]);
}

#[test]
fn a_steady_stream_of_new_timers_delays_the_first_by_about_a_millisecond_at_most() {
    let lines = logged(|log| {
        let feeder = phaseloop::on_idle(|_| {
            set_timeout(ms(10), || ());
            time::busy(Duration::from_micros(100));
        });
        set_timeout(
            ms(10),
            with!(log => move || {
                log.push(now_ms());
                feeder.clear();
            }),
        );
    });
    assert_eq!(lines, ["11"]);
}

#[test]
fn a_revivable_timer_is_released_with_its_last_handle() {
    let (mut runtime, token) = (virtual_runtime(Profile::Node), Rc::new(()));
    let owns_token = with!(token => move |_: &Timer| assert_eq!(Rc::strong_count(&token), 2));
    let timer = runtime.enter(|| Timer::new(ms(1), owns_token)).unwrap();
    runtime.run(|| ()).unwrap();
    drop(timer.clone());
    assert_eq!(Rc::strong_count(&token), 2);
    drop(timer);
    assert_eq!(Rc::strong_count(&token), 1);
}

#[test]
fn thousands_of_distinct_delays_fire_in_order_around_cleared_ones() {
    let lines = logged(|log| {
        let delays = (0..5000).map(|i| 1024 * (1 + i * 7919 % 5000));
        let set = |delay| (delay, set_timeout(ms(delay), with!(log => move || log.push(now_ms()))));
        let timers: Vec<_> = delays.map(set).collect();
        timers.iter().filter(|(delay, _)| delay % 3 != 0).for_each(|(_, timer)| timer.clear());
    });
    assert_eq!(lines, (1..=1666).map(|i| (3 * 1024 * i).to_string()).collect::<Vec<_>>());
}

#[test]
fn refreshing_from_a_script_does_not_count_as_nesting() {
    let main = || {
        let timer = set_timeout(ms(1), || assert_eq!(now_ms(), 1));
        (0..10).for_each(|_| timer.refresh());
    };
    virtual_runtime(Profile::Browser).run(main).unwrap();
}

#[test]
fn the_virtual_clock_does_not_jump_to_a_cleared_timer() {
    let main = || {
        let timer = set_timeout(ms(60_000), || ());
        timer.set_ref(false);
        timer.clear();
        let remote = phaseloop::remote();
        thread::spawn(move || (thread::sleep(ms(20)), remote.post(|| assert_eq!(now_ms(), 0))));
    };
    virtual_runtime(Profile::Node).run(main).unwrap();
}
