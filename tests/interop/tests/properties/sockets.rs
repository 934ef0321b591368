//! Whatever two connected sockets are told to do, and from wherever: bytes arrive in order, each
//! callback runs once, the close comes last, and no descriptor is left.
#![cfg(target_os = "linux")]

use phaseloop::net::{Server, Socket};
use phaseloop::{Profile, Runtime, Wait};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use support::{in_own_process, with};

#[derive(Clone, Copy, Debug)]
enum Action {
    Write(usize),
    Pause,
    Resume,
    End,
    DestroySoon,
    /// With unread input, this is a reset.
    Destroy,
}

/// Which side does what, and whether a callback does it, not the code between turns.
type Step = (usize, Action, bool);

#[derive(Default, Debug)]
struct Side {
    written: usize,
    received: usize,
    writes: usize,
    writes_heard: usize,
    end_called: bool,
    cut_off: bool,
    paused: bool,
    ends: usize,
    closes: Vec<bool>,
}

struct Scene {
    sockets: [Socket; 2],
    sides: [RefCell<Side>; 2],
    for_callbacks: RefCell<VecDeque<Step>>,
}

/// What either side sends at `offset`. The period is prime, so a lost or repeated block shows.
fn stream(offset: usize, count: usize) -> Vec<u8> {
    let mut bytes = (0..251).collect::<Vec<u8>>().repeat(count / 251 + 2);
    bytes.drain(..offset % 251);
    bytes.truncate(count);
    bytes
}

impl Scene {
    fn act(self: &Rc<Self>, (who, action, _): Step) {
        let (socket, mut side) = (&self.sockets[who], self.sides[who].borrow_mut());
        match action {
            Action::Write(_) if !side.closes.is_empty() => assert!(!socket.write("late")),
            Action::Write(count) => {
                let (scene, turn) = (self.clone(), side.writes);
                socket.write_then(stream(side.written, count), move |_| {
                    scene.in_callback(who, |side| {
                        assert_eq!(side.writes_heard, turn, "write callbacks out of order");
                        side.writes_heard += 1;
                    });
                });
                side.writes += 1;
                side.written += if side.end_called { 0 } else { count };
            }
            Action::Pause => socket.pause(),
            Action::Resume => socket.resume(),
            Action::End => socket.end(),
            Action::DestroySoon => socket.destroy_soon(),
            Action::Destroy => socket.destroy(),
        }
        side.paused =
            matches!(action, Action::Pause) || side.paused && !matches!(action, Action::Resume);
        side.end_called |= matches!(action, Action::End);
        side.cut_off |= matches!(action, Action::DestroySoon | Action::Destroy);
    }

    fn in_callback(self: &Rc<Self>, who: usize, check: impl FnOnce(&mut Side)) {
        assert!(self.sides[who].borrow().closes.is_empty(), "a callback after the close");
        check(&mut self.sides[who].borrow_mut());
        let next = self.for_callbacks.borrow_mut().pop_front();
        next.into_iter().for_each(|step| self.act(step));
    }

    fn listen(self: &Rc<Self>, who: usize) {
        let (socket, scene) = (&self.sockets[who], self);
        socket.on_data(with!(scene => move |_, bytes| {
            scene.in_callback(who, |side| {
                assert!(!side.paused && side.ends == 0 && bytes == stream(side.received, bytes.len()));
                side.received += bytes.len();
            });
        }));
        socket.set_half_open(true);
        socket.on_end(with!(scene => move |_| scene.in_callback(who, |side| side.ends += 1)));
        socket.on_drain(with!(scene => move |_| scene.in_callback(who, |_| ())));
        socket.on_close(with!(scene => move |error| {
            scene.in_callback(who, |side| {
                assert_eq!(side.writes_heard, side.writes, "the close overtook a write callback");
                side.closes.push(error.is_some());
            });
        }));
    }
}

fn connect(runtime: &mut Runtime, unix: bool) -> [Socket; 2] {
    let accepted = Rc::new(Cell::new(None));
    let keep = with!(accepted => move |socket| accepted.set(Some(socket)));
    let start = || {
        if unix {
            let name = format!("\0phaseloop-test-{}", std::process::id());
            return (Server::listen_unix(&name, keep).unwrap(), Socket::connect_unix(&name));
        }
        let server = Server::listen("127.0.0.1:0", keep).unwrap();
        let client = Socket::connect(server.local_addr().unwrap());
        (server, client)
    };
    let (server, client) = runtime.enter(start).unwrap();
    loop {
        runtime.turn(Wait::Block).unwrap();
        if let Some(accepted) = accepted.take() {
            server.close();
            return [client, accepted];
        }
    }
}

fn play(steps: &[Step], profile: Profile, unix: bool) {
    let descriptors = || std::fs::read_dir("/proc/self/fd").unwrap().count();
    let mut runtime = Runtime::builder().profile(profile).build().unwrap();
    let before = descriptors();
    let sockets = connect(&mut runtime, unix);
    let scene =
        Rc::new(Scene { sockets, sides: Default::default(), for_callbacks: RefCell::default() });
    (0..2).for_each(|who| scene.listen(who));
    for &step in steps {
        if step.2 {
            scene.for_callbacks.borrow_mut().push_back(step);
        } else {
            runtime.enter(|| scene.act(step)).unwrap();
            runtime.turn(Wait::No).unwrap();
        }
    }
    // From here on both sides cooperate, so the run must end.
    scene.for_callbacks.take();
    let finish = |who| {
        [Action::Resume, Action::End].into_iter().for_each(|action| scene.act((who, action, false)))
    };
    runtime.run(|| (0..2).for_each(finish)).unwrap();

    let [one, other] = scene.sides.each_ref().map(RefCell::take);
    for (side, peer) in [(&one, &other), (&other, &one)] {
        assert!(
            side.closes.len() == 1 && side.ends <= 1 && side.writes_heard == side.writes,
            "{side:?}"
        );
        assert!(side.received <= peer.written);
        if !one.cut_off && !other.cut_off {
            assert_eq!((side.received, side.ends, side.closes[0]), (peer.written, 1, false));
        }
    }
    assert_eq!((descriptors(), Rc::strong_count(&scene)), (before, 1));
}

#[test]
fn random_actions_keep_every_promise_of_a_socket() {
    in_own_process(|| {
        let action = prop_oneof![
            12 => prop_oneof![0..100_usize, 60_000..70_000_usize, 0..3_000_000_usize].prop_map(Action::Write),
            4 => Just(Action::Pause),
            4 => Just(Action::Resume),
            2 => Just(Action::End),
            1 => prop_oneof![Just(Action::Destroy), Just(Action::DestroySoon)],
        ];
        let steps = prop::collection::vec((0..2_usize, action, any::<bool>()), 0..30);
        let profile = prop_oneof![Just(Profile::Node), Just(Profile::PhaseBoundary)];
        let outcome = TestRunner::new(crate::config(400)).run(
            &(steps, profile, any::<bool>()),
            |(steps, profile, unix)| {
                play(&steps, profile, unix);
                Ok(())
            },
        );
        outcome.unwrap();
    });
}
