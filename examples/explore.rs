//! Finds a lost update that plain runs seldom show, and replays it.
//!
//! ```text
//! cargo run --features inspect --example explore
//! ```

use phaseloop::inspect::{Explorer, Recorder};
use phaseloop::{Builder, set_timeout, spawn_blocking};
use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

/// The planted race: the balance is read before a slow check, and written after it.
fn deposit(balance: Rc<Cell<u32>>, amount: u32, recorder: Recorder) {
    let before = balance.get();
    recorder.log(format!("deposit of {amount} reads {before}"));
    spawn_blocking(|| "no fraud").on_done(move |_| {
        balance.set(before + amount);
        recorder.log(format!("deposit of {amount} writes {}", balance.get()));
    });
}

/// Two deposits, 50 ms apart. Returns the balance.
fn bank(builder: Builder, recorder: &Recorder) -> u32 {
    let balance = Rc::new(Cell::new(0));
    let main = || {
        deposit(balance.clone(), 10, recorder.clone());
        let (balance, recorder) = (balance.clone(), recorder.clone());
        set_timeout(Duration::from_millis(50), || deposit(balance, 5, recorder));
    };
    let runtime = builder.observer(recorder.clone()).build();
    runtime.and_then(|mut runtime| runtime.run(main)).expect("the loop runs");
    balance.get()
}

fn main() {
    let explorer = Explorer::new();
    let found = explorer.explore(|builder| bank(builder, &Recorder::new()));
    println!("{found}");
    for (balance, schedule) in found.outcomes() {
        println!("  balance {balance} under the schedule {schedule}");
    }

    if let Some((_, schedule)) = found.outcomes().iter().find(|(balance, _)| **balance != 15) {
        let recorder = Recorder::new();
        let balance = explorer.replay(schedule, |builder| bank(builder, &recorder));
        println!("\nReplaying {schedule} gives {balance}, not 15:\n{}", recorder.trace());
    }
}
