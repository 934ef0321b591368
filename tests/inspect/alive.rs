//! The list of what keeps a loop alive.

use crate::observed_by;
use phaseloop::inspect::WhyAlive;
use phaseloop::net::Server;
use phaseloop::signal::Signal;
use phaseloop::{Error, Promise, Reason, Runtime, Timer, Wait, spawn, spawn_blocking, time};
use phaseloop::{on_check, process, set_immediate, set_interval, set_timeout};
use std::process::Command;
use support::{bounded, ms};

fn names(alive: &WhyAlive) -> Vec<&'static str> {
    alive.holders().iter().map(|holder| holder.name).collect()
}

#[test]
fn every_holder_is_listed_oldest_first_with_its_line() {
    let alive = WhyAlive::new();
    let mut runtime = observed_by(alive.clone());
    let first_line = line!() + 2;
    let _remote = runtime.enter(|| {
        set_timeout(ms(100), || time::busy(ms(7)));
        Server::listen("127.0.0.1:0", drop).unwrap();
        spawn_blocking(|| ());
        set_immediate(|| ());
        on_check(|_| ());
        phaseloop::remote()
    });
    let expected =
        ["set_timeout", "Server::listen", "spawn_blocking", "set_immediate", "on_check", "remote"];
    assert_eq!(names(&alive), expected);
    for (holder, line) in alive.holders().iter().zip(first_line..) {
        assert_eq!((holder.location.file(), holder.location.line()), (file!(), line));
    }

    (0..2).for_each(|_| assert!(runtime.turn(Wait::Block).unwrap()));
    assert_eq!(names(&alive), ["Server::listen", "on_check", "remote"]);
    assert_eq!(alive.holders()[0].age, ms(107));
}

#[test]
fn the_list_is_empty_just_when_the_loop_would_end() {
    let alive = WhyAlive::new();
    let mut runtime = observed_by(alive.clone());
    let main = || {
        spawn(std::future::pending::<()>());
        set_timeout(ms(5), || ()).clear();
        (set_interval(ms(3), |_| ()), Timer::new(ms(10), |_| ()))
    };
    let (interval, revivable) = runtime.enter(main).unwrap();
    assert_eq!(names(&alive), ["set_interval", "Timer::new"]);
    interval.set_ref(false);
    for _ in 0..2 {
        while runtime.turn(Wait::Block).unwrap() {
            assert_eq!(names(&alive), ["Timer::new"]);
        }
        assert_eq!(alive.to_string(), "nothing keeps the loop alive");
        revivable.refresh();
    }
    interval.set_ref(true);
    assert_eq!(names(&alive), ["set_interval", "Timer::new"]);
}

#[test]
fn a_child_is_listed_until_it_exits() {
    bounded(|| {
        let alive = WhyAlive::new();
        let mut runtime = Runtime::builder().observer(alive.clone()).build().unwrap();
        let mut cat = Command::new(support::example("cat"));
        cat.stdin(std::process::Stdio::piped());
        let (spawn, line) = (|| process::spawn(&mut cat), line!());
        let child = runtime.enter(spawn).unwrap().unwrap();
        let holders = alive.holders();
        runtime.run(|| child.kill(Signal::KILL).unwrap()).unwrap();
        let lines = holders.iter().map(|it| (it.name, it.location.file(), it.location.line()));
        assert_eq!(Vec::from_iter(lines), [("process::spawn", file!(), line)]);
        assert_eq!(names(&alive), [""; 0]);
    });
}

#[test]
fn a_stuck_future_and_an_unhandled_rejection_point_to_their_lines() {
    bounded(|| {
        let (stuck, line) = (phaseloop::block_on(std::future::pending::<()>()), line!());
        assert!(matches!(stuck, Err(Error::Stuck(place)) if place.line() == line));

        let (reason, line) = (Reason::msg("planted"), line!());
        let main = || drop(Promise::<()>::reject(reason));
        let error = Runtime::builder().build().unwrap().run(main).unwrap_err().to_string();
        assert!(error.contains(&format!("{}:{line}:", file!())), "{error}");
    });
}
