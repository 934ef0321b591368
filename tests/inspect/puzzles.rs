//! The explorer skips timings that it takes to be alike. On random puzzles, it must find just what
//! a search that skips none does.

use phaseloop::inspect::Explorer;
use phaseloop::observe::{Choice, Event, Now, Observer};
use phaseloop::{Builder, Clock, Profile, Runtime, Timer, time};
use phaseloop::{next_tick, set_immediate, set_interval, set_timeout, spawn_blocking};
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use support::{Log, ms};

#[derive(Clone, Copy, Debug)]
enum Call {
    Timeout(u64),
    Twice(u64),
    Immediate,
    Job,
    Tick,
    Busy,
    Clear,
    Refresh,
    Unref,
}

/// Each call is made by the callback of the one that it names, or by the script.
type Puzzle = Vec<(Option<usize>, Call)>;

fn puzzle(seed: u64) -> Puzzle {
    let mut state = seed;
    let mut below = |bound: u64| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) % bound
    };
    let (mut calls, mut parents) = (Puzzle::new(), vec![None, None]);
    let scale = [1, 1, 4][below(3) as usize];
    for index in 0..4 + below(4) as usize {
        let call = match below(14) {
            0..=4 => Call::Timeout(below(4) * scale),
            5 => Call::Twice(below(3) * scale),
            6 | 7 => Call::Immediate,
            8 | 9 => Call::Job,
            10 => Call::Tick,
            11 => Call::Busy,
            _ => [Call::Clear, Call::Refresh, Call::Unref][below(3) as usize],
        };
        calls.push((parents[below(parents.len() as u64) as usize], call));
        if !matches!(call, Call::Busy | Call::Clear | Call::Refresh | Call::Unref) {
            parents.push(Some(index));
        }
    }
    calls
}

struct Performance {
    puzzle: Puzzle,
    log: Log,
    timers: RefCell<Vec<Timer>>,
}

fn perform(stage: &Rc<Performance>, callback: Option<usize>) {
    callback.into_iter().for_each(|index| stage.log.push(index));
    for (index, &(_, call)) in stage.puzzle.iter().enumerate().filter(|it| it.1.0 == callback) {
        let again = stage.clone();
        let then = move || perform(&again, Some(index));
        let first_timer = stage.timers.borrow().first().cloned().into_iter();
        match call {
            Call::Timeout(delay) => stage.timers.borrow_mut().push(set_timeout(ms(delay), then)),
            Call::Twice(period) => {
                let mut has_run = false;
                set_interval(ms(period), move |timer| {
                    then();
                    if std::mem::replace(&mut has_run, true) {
                        timer.clear();
                    }
                });
            }
            Call::Immediate => drop(set_immediate(then)),
            Call::Job => spawn_blocking(|| ()).on_done(move |_| then()),
            Call::Tick => next_tick(then),
            Call::Busy => time::busy(ms(2)),
            Call::Clear => first_timer.for_each(|timer| timer.clear()),
            Call::Refresh => first_timer.for_each(|timer| timer.refresh()),
            Call::Unref => first_timer.for_each(|timer| timer.set_ref(false)),
        }
    }
}

fn run(puzzle: &Puzzle, builder: Builder) -> String {
    let stage = Performance { puzzle: puzzle.clone(), log: Log::default(), timers: <_>::default() };
    let stage = Rc::new(stage);
    builder.build().unwrap().run(|| perform(&stage, None)).unwrap();
    stage.log.take().join(" ")
}

/// Allows one millisecond in each callback, and one at the start of a phase.
struct Allowance(Rc<Cell<bool>>);

impl Observer for Allowance {
    fn observe(&self, event: Event, _: Now<'_>) {
        if let Event::PhaseBegan(_) | Event::CallbackBegan(_) = event {
            self.0.set(true);
        }
    }
}

/// Counts through every sequence of answers, with at most one stall of over a millisecond and up to
/// `stall`. It gives up after `limit` runs.
fn every_order(
    puzzle: &Puzzle,
    profile: Profile,
    stall: usize,
    limit: usize,
) -> Option<BTreeSet<String>> {
    let path = Rc::new(RefCell::new(Vec::<(usize, usize)>::new()));
    let mut orders = BTreeSet::new();
    for _ in 0..limit {
        let (answers, place, may_tick) = (path.clone(), Cell::new(0), Rc::new(Cell::new(true)));
        let longest = Cell::new(stall);
        let builder = Runtime::builder().profile(profile).clock(Clock::Virtual);
        let builder = builder.observer(Allowance(may_tick.clone())).chooser(move |choice| {
            let (mut answers, is_tick) = (answers.borrow_mut(), choice == Choice::Millisecond);
            if place.get() == answers.len() {
                let ticks = if may_tick.get() { longest.get() + 1 } else { 1 };
                answers.push((0, if is_tick { ticks } else { choice.options() }));
            }
            let (answer, _) = answers[place.replace(place.get() + 1)];
            may_tick.set(may_tick.get() && !(is_tick && answer > 0));
            if is_tick && answer > 1 {
                longest.set(1);
                time::busy(ms(answer as u64 - 1));
            }
            answer
        });
        orders.insert(run(puzzle, builder));
        let mut path = path.borrow_mut();
        while path.pop_if(|(answer, options)| *answer + 1 == *options).is_some() {}
        let Some((answer, _)) = path.last_mut() else { return Some(orders) };
        *answer += 1;
    }
    None
}

/// Puzzles whose order hangs on something that is easy to overlook: an abandoned deadline, the
/// clock's last reading, a job that ends just before a timer.
const HARD_SEEDS: [u64; 7] = [4740, 10014, 15451, 20092, 22068, 32151, 32623];

/// `PUZZLES=20000 cargo test .. -- --ignored` tries more of them.
#[test]
#[ignore = "slow: it searches every puzzle without skipping"]
fn skipping_loses_no_order() {
    let puzzles = std::env::var("PUZZLES").map_or(300, |count| count.parse().unwrap());
    let (mut compared, mut races) = (0, 0);
    for seed in HARD_SEEDS.into_iter().chain(0..puzzles) {
        let profiles = [Profile::Node, Profile::PhaseBoundary, Profile::Browser];
        let (puzzle, profile) = (puzzle(seed), profiles[seed as usize % 3]);
        let Some(expected) = every_order(&puzzle, profile, 1, 1000) else { continue };
        let found = Explorer::new().profile(profile).explore(|builder| run(&puzzle, builder));
        assert!(found.is_complete(), "{found}: {puzzle:?}");
        let orders = BTreeSet::from_iter(found.outcomes().keys().cloned());
        assert_eq!(orders, expected, "seed {seed}, {profile:?}: {puzzle:?}");
        (compared, races) = (compared + 1, races + u64::from(orders.len() > 1));
    }
    println!("{compared} puzzles compared, {races} of them races");
    assert!(compared > puzzles / 2 && races > puzzles / 4);
}

#[test]
#[cfg_attr(unix, ignore = "slow: it searches every puzzle with long stalls")]
fn skipping_loses_no_order_that_a_long_stall_gives() {
    const STALL: usize = 5;
    let puzzles = std::env::var("PUZZLES").map_or(60, |count| count.parse().unwrap());
    let mut gained = 0;
    for seed in 0..puzzles {
        let profiles = [Profile::Node, Profile::PhaseBoundary, Profile::Browser];
        let (puzzle, profile) = (puzzle(seed), profiles[seed as usize % 3]);
        let Some(expected) = every_order(&puzzle, profile, STALL, 1000) else { continue };
        let (plain, program) = (Explorer::new().profile(profile), |builder| run(&puzzle, builder));
        let found = plain.stall(ms(STALL as u64)).budget(2000).explore(program);
        assert!(found.is_complete(), "{found}: {puzzle:?}");
        // It may have found more, with a second stall.
        for order in &expected {
            assert!(found.outcomes().contains_key(order), "seed {seed} lacks {order}: {puzzle:?}");
        }
        for (order, schedule) in found.outcomes() {
            assert_eq!(&plain.replay(schedule, program), order, "seed {seed}");
        }
        gained += u64::from(expected.len() > plain.explore(program).outcomes().len());
    }
    assert!(gained > puzzles / 20, "{gained}");
}
