//! Random programs print the same on the tuned loop as on the plain model, and at the same times.

use phaseloop::{Immediate, Profile, Promise, Timer, time};
use proptest::prelude::*;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use support::{ms, virtual_runtime};

/// After this many callbacks, they only print, so that every program ends.
pub const FUEL: usize = 300;
pub const INTERVAL_RUNS: u8 = 3;

/// Each callback's label and time.
pub type Trace = Vec<(u16, u64)>;

#[derive(Clone, Debug)]
pub struct Ops {
    pub label: u16,
    pub ops: Rc<Vec<Op>>,
}

#[derive(Clone, Debug)]
pub enum Op {
    Timeout { name: u8, delay: u64, revivable: bool, body: Ops },
    Interval { name: u8, delay: u64, body: Ops },
    Immediate { name: u8, body: Ops },
    Tick(Ops),
    Microtask(Ops),
    Chain { plain: u8, adopting: u8, body: Ops },
    Io(Ops),
    Busy(u64),
    Clear(u8),
    Refresh(u8),
    SetRef(u8, bool),
}

fn programs() -> impl Strategy<Value = Ops> {
    let ops = |op: BoxedStrategy<Op>, most| {
        (any::<u16>(), prop::collection::vec(op, 0..most))
            .prop_map(|(label, ops)| Ops { label, ops: ops.into() })
    };
    // Few names and few delays, so that they collide; and some delays that share a hash bucket.
    let name = || 0..4_u8;
    let delay = || prop_oneof![6 => 0..6_u64, 1 => (1..40_u64).prop_map(|n| 64 * n)];
    let leaf = prop_oneof![
        (1..4_u64).prop_map(Op::Busy),
        name().prop_map(Op::Clear),
        name().prop_map(Op::Refresh),
        (name(), any::<bool>()).prop_map(|(name, referenced)| Op::SetRef(name, referenced)),
    ];
    let op = leaf.prop_recursive(3, 60, 4, move |op| {
        let body = ops(op, 5).boxed();
        prop_oneof![
            6 => (name(), delay(), any::<bool>(), body.clone())
                .prop_map(|(name, delay, revivable, body)| Op::Timeout { name, delay, revivable, body }),
            2 => (name(), delay(), body.clone()).prop_map(|(name, delay, body)| Op::Interval { name, delay, body }),
            2 => (name(), body.clone()).prop_map(|(name, body)| Op::Immediate { name, body }),
            1 => body.clone().prop_map(Op::Tick),
            1 => body.clone().prop_map(Op::Microtask),
            2 => (0..3_u8, 0..3_u8, body.clone()).prop_map(|(plain, adopting, body)| Op::Chain { plain, adopting, body }),
            1 => body.prop_map(Op::Io),
        ]
    });
    ops(op.boxed(), 16)
}

#[derive(Clone)]
enum Handle {
    Timer(Timer),
    Immediate(Immediate),
}

#[derive(Default)]
struct Player {
    trace: RefCell<Trace>,
    names: RefCell<HashMap<u8, Handle>>,
}

impl Player {
    fn callback(self: &Rc<Self>, body: &Ops) -> impl Fn() + use<> {
        let (player, body) = (self.clone(), body.clone());
        move || {
            player.trace.borrow_mut().push((body.label, time::elapsed().as_millis() as u64));
            if player.trace.borrow().len() < FUEL {
                body.ops.iter().for_each(|op| player.op(op));
            }
        }
    }

    fn op(self: &Rc<Self>, op: &Op) {
        let keep = |name: &u8, handle| drop(self.names.borrow_mut().insert(*name, handle));
        match op {
            Op::Timeout { name, delay, revivable: true, body } => {
                let run = self.callback(body);
                keep(name, Handle::Timer(Timer::new(ms(*delay), move |_| run())));
            }
            Op::Timeout { name, delay, body, .. } => {
                keep(name, Handle::Timer(phaseloop::set_timeout(ms(*delay), self.callback(body))));
            }
            Op::Interval { name, delay, body } => {
                let (run, mut left) = (self.callback(body), INTERVAL_RUNS);
                let repeat = move |timer: &Timer| {
                    run();
                    left -= 1;
                    if left == 0 {
                        timer.clear();
                    }
                };
                keep(name, Handle::Timer(phaseloop::set_interval(ms(*delay), repeat)));
            }
            Op::Immediate { name, body } => {
                keep(name, Handle::Immediate(phaseloop::set_immediate(self.callback(body))))
            }
            Op::Tick(body) => phaseloop::next_tick(self.callback(body)),
            Op::Microtask(body) => phaseloop::queue_microtask(self.callback(body)),
            Op::Chain { plain, adopting, body } => {
                let adopt = |promise: Promise<()>, link| match link {
                    0 => promise.and_then(Promise::resolve),
                    _ => promise.finally(|| ()),
                };
                let start =
                    (0..*plain).fold(Promise::resolve(()), |promise, _| promise.catch(drop));
                let run = self.callback(body);
                (0..*adopting).fold(start, adopt).then(move |()| run());
            }
            Op::Io(body) => {
                let run = self.callback(body);
                phaseloop::spawn_blocking(|| ()).on_done(move |_| run());
            }
            Op::Busy(span) => time::busy(ms(*span)),
            Op::Clear(name) | Op::Refresh(name) | Op::SetRef(name, _) => {
                let handle = self.names.borrow().get(name).cloned();
                match (op, handle) {
                    (Op::Clear(_), Some(Handle::Timer(timer))) => timer.clear(),
                    (Op::Clear(_), Some(Handle::Immediate(immediate))) => immediate.clear(),
                    (Op::SetRef(_, on), Some(Handle::Timer(timer))) => timer.set_ref(*on),
                    (Op::SetRef(_, on), Some(Handle::Immediate(immediate))) => {
                        immediate.set_ref(*on)
                    }
                    (_, Some(Handle::Timer(timer))) => timer.refresh(),
                    _ => {}
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::config(3000))]

    #[test]
    #[ignore = "slow: it runs many random programs"]
    fn the_loop_agrees_with_the_model(main in programs(), drains_each in any::<bool>()) {
        let player = Rc::new(Player::default());
        let profile = if drains_each { Profile::Node } else { Profile::PhaseBoundary };
        virtual_runtime(profile).run(player.callback(&main)).unwrap();
        prop_assert_eq!(player.trace.take(), crate::model::predict(&main, drains_each));
        prop_assert_eq!(Rc::strong_count(&player), 1, "a callback outlived its runtime");
    }
}
