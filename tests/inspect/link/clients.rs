//! On small random clients of a store outside the loop, a search must find just the outcomes of a
//! model that has no sockets, and goes through every order.

use super::*;
use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;
use std::sync::{Arc, Condvar, Mutex};

/// A client is a list of commands. A digit is written, `g` reads, `l` locks and `u` unlocks. Each is
/// answered with what the value was.
type Puzzle = Vec<Vec<u8>>;

/// Each answer, or `!` for an error, with its client, in the order in which the clients had them.
type Outcome = Vec<(usize, u8)>;

fn puzzle(seed: u64) -> (Puzzle, usize, usize) {
    let mut state = seed;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    let (count, has_locks, cuts) = match seed % 4 {
        0 => (2, false, 0),
        1 => (2, true, 0),
        2 => (3, false, 0),
        _ => (2, false, 1),
    };
    let switches = if count == 2 && !has_locks && cuts == 0 { usize::MAX } else { below(3) };
    let client = |index: usize| {
        let length = 1 + below(if count == 3 || has_locks { 1 } else { 2 });
        let commands = Vec::from_iter((0..length).map(|_| [b'g', b'1' + index as u8][below(2)]));
        if has_locks && below(4) > 0 { [&b"l"[..], &commands, b"u"].concat() } else { commands }
    };
    ((0..count).map(client).collect(), switches, cuts)
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Asking,
    Blocked,
    Answered(u8),
    Done,
}

#[derive(Clone)]
struct Model {
    clients: Vec<(VecDeque<u8>, Stage)>,
    value: u8,
    is_locked: bool,
    last: Option<usize>,
    outcome: Outcome,
}

impl Model {
    fn deliver(&mut self, client: usize) {
        let (commands, stage) = &mut self.clients[client];
        if let Stage::Answered(answer) = *stage {
            self.outcome.push((client, answer));
            *stage = if commands.is_empty() { Stage::Done } else { Stage::Asking };
            return;
        }
        *stage = Stage::Answered(self.value);
        match commands.pop_front().unwrap() {
            b'g' => {}
            b'l' if self.is_locked => *stage = Stage::Blocked,
            b'l' => self.is_locked = true,
            b'u' => match self.clients.iter_mut().find(|it| it.1 == Stage::Blocked) {
                Some(waiter) => waiter.1 = Stage::Answered(self.value),
                None => self.is_locked = false,
            },
            digit => self.value = digit,
        }
    }

    fn search(&self, switches: usize, cuts: usize, found: &mut BTreeSet<Outcome>) {
        let has_message =
            |it: &usize| matches!(self.clients[*it].1, Stage::Asking | Stage::Answered(_));
        let ready = Vec::from_iter((0..self.clients.len()).filter(has_message));
        if ready.is_empty() {
            found.insert(self.outcome.clone());
        }
        for client in ready {
            let is_switch = self.last.filter(has_message).is_some_and(|last| last != client);
            let Some(switches) = switches.checked_sub(is_switch.into()) else { continue };
            let before = Model { last: Some(client), ..self.clone() };
            let mut after = before.clone();
            after.deliver(client);
            after.search(switches, cuts, found);
            for mut cut in [before, after].into_iter().filter(|_| cuts > 0) {
                if std::mem::replace(&mut cut.clients[client].1, Stage::Done) != Stage::Done {
                    cut.outcome.push((client, b'!'));
                }
                cut.search(switches, cuts - 1, found);
            }
        }
    }
}

/// The value, and whether it is locked.
#[derive(Clone, Default)]
pub struct Store(Arc<(Mutex<(u8, bool)>, Condvar)>);

impl Store {
    pub fn start(&self) -> SocketAddr {
        let Store(shared) = self.clone();
        outside(move |mut client| {
            loop {
                let command = read_byte(&mut client)?;
                let is_blocked = |state: &mut (u8, bool)| command == b'l' && state.1;
                let mut state = shared.1.wait_while(shared.0.lock().unwrap(), is_blocked).unwrap();
                let before = state.0;
                match command {
                    b'g' => {}
                    b'l' | b'u' => state.1 = command == b'l',
                    digit => state.0 = digit,
                }
                shared.1.notify_all();
                drop(state);
                client.write_all(&[before])?;
            }
        })
    }

    pub fn play(
        &self,
        builder: Builder,
        server: SocketAddr,
        puzzle: &Puzzle,
        cuts: usize,
    ) -> Outcome {
        *self.0.0.lock().unwrap() = (b'0', false);
        let outcome = Rc::new(RefCell::new(Outcome::new()));
        run(builder, async {
            let (link, mut streams) = (Link::to(server).unwrap(), Vec::new());
            for _ in puzzle {
                streams.push(connect(&link).await);
            }
            link.reorder();
            link.may_cut(cuts);
            let start = |(client, commands): (usize, &Vec<u8>)| {
                let (stream, commands) = (streams[client].clone(), commands.clone());
                let outcome = outcome.clone();
                spawn(async move {
                    for command in commands {
                        let answer = ask(&stream, &char::from(command).to_string()).await;
                        let byte = answer.as_ref().map_or(b'!', |it| it.as_bytes()[0]);
                        outcome.borrow_mut().push((client, byte));
                        if answer.is_err() {
                            return;
                        }
                    }
                })
            };
            for client in Vec::from_iter(puzzle.iter().enumerate().map(start)) {
                client.await.unwrap();
            }
        });
        outcome.take()
    }
}

/// `PUZZLES=500 cargo test .. -- --ignored` tries more of them.
#[test]
#[cfg_attr(wine, ignore = "under Wine, its many socket calls are too slow")]
#[cfg_attr(unix, ignore = "slow: it makes hundreds of runs")]
fn a_search_finds_the_outcomes_of_every_order_within_its_bounds() {
    let (store, mut total) = (Store::default(), 0);
    let server = store.start();
    let puzzles = std::env::var("PUZZLES").map_or(8, |count| count.parse().unwrap());
    // Elsewhere, a reset may discard the answer before it.
    for seed in (0..puzzles).filter(|&seed| cfg!(target_os = "linux") || puzzle(seed).2 == 0) {
        let (puzzle, switches, cuts) = puzzle(seed);
        let clients = puzzle.iter().map(|it| (it.clone().into(), Stage::Asking)).collect();
        let model = Model { clients, value: b'0', is_locked: false, last: None, outcome: vec![] };
        let mut expected = BTreeSet::new();
        model.search(switches, cuts, &mut expected);

        let explorer = Explorer::new().switches(switches);
        let found = explorer.explore(|builder| store.play(builder, server, &puzzle, cuts));
        assert!(found.is_complete(), "seed {seed}: {found}");
        assert_eq!(
            BTreeSet::from_iter(found.outcomes().keys().cloned()),
            expected,
            "seed {seed}: {found}"
        );
        total += expected.len();
    }
    println!("{puzzles} puzzles had {total} outcomes");
    assert!(total as u64 > 5 * puzzles);
}

#[test]
#[cfg_attr(wine, ignore = "under Wine, its many socket calls are too slow")]
#[cfg_attr(unix, ignore = "slow: it makes hundreds of runs")]
fn a_hundred_replays_of_a_wait_for_a_lock_have_one_outcome() {
    let (store, puzzle) = (Store::default(), vec![b"l1u".to_vec(), b"glg2u".to_vec()]);
    let server = store.start();
    let program = |builder| store.play(builder, server, &puzzle, 0);
    let found = Explorer::new().switches(1).explore(program);
    let waits = |schedule| Explorer::new().examine(schedule, program).story.contains("silent");
    let (outcome, schedule) = found.outcomes().iter().find(|it| waits(it.1)).unwrap();
    for _ in 0..100 {
        assert_eq!(&Explorer::new().replay(schedule, program), outcome);
    }
}
