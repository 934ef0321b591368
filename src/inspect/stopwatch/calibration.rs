//! Measuring what it costs to measure.
//!
//! Each kind of step has a small program, which runs in turn on a loop with a ledger and on one
//! without. The difference in time, less the cost of the steps already known, is that step's cost.

use super::ledger::{ByStep, SharedLedger, Step};
use crate::{Error, Runtime, next_tick, on_idle, set_immediate};
use std::panic::resume_unwind;
use std::thread;
use std::time::Instant;

/// So few that a run is seldom interrupted. The median of the rounds drops those that are.
const CALLBACKS: u32 = 200;
const ROUNDS: usize = 21;

/// Each program takes many of its own steps, and hardly any of a later kind.
const PROGRAMS: ByStep<(Step, fn())> = [
    (Step::Reading, hooks),
    (Step::WorkEvent, || (0..CALLBACKS).for_each(|_| drop(set_immediate(|| ())))),
    (Step::PhaseEvent, || turns(CALLBACKS)),
    (Step::Boxing, || (0..CALLBACKS).for_each(|_| next_tick(|| ()))),
];

/// In nanoseconds. It takes a thread, because a loop may be running on this one.
pub(super) fn measure_costs() -> Result<ByStep<u64>, Error> {
    thread::Builder::new().spawn(run_programs)?.join().unwrap_or_else(|panic| resume_unwind(panic))
}

fn run_programs() -> Result<ByStep<u64>, Error> {
    let (mut costs, observer) = ([0; 4], SharedLedger::new([0; 4]));
    let mut plain = Runtime::builder().build()?;
    let mut observed = Runtime::builder().observer(observer.clone()).build()?;
    for (step, program) in PROGRAMS {
        let time = |runtime: &mut Runtime| {
            let began = Instant::now();
            runtime.run(program).map(|()| began.elapsed().as_nanos() as f64)
        };
        let mut estimates = Vec::new();
        for _ in 0..ROUNDS {
            let added = time(&mut observed)? - time(&mut plain)?;
            let steps = observer.ledger().take_steps();
            let known: u64 = steps.iter().zip(costs).map(|(count, cost)| count * cost).sum();
            estimates.push((added - known as f64) / steps[step as usize] as f64);
        }
        estimates.sort_by(f64::total_cmp);
        // The cast turns an estimate below zero into zero.
        costs[step as usize] = estimates[ROUNDS / 2].round() as u64;
    }
    Ok(costs)
}

/// A hook is created once and called in every turn, so nearly all of its events are readings.
fn hooks() {
    for _ in 0..CALLBACKS / 10 {
        let mut calls = 0..20;
        on_idle(move |hook| {
            if calls.next().is_none() {
                hook.clear();
            }
        });
    }
}

fn turns(left: u32) {
    if left > 0 {
        set_immediate(move || turns(left - 1));
    }
}
