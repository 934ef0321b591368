//! Finding the code that holds a loop, without disturbing it.
//!
//! A stack is taken by a signal, and a signal can make a blocking call fail. So what is done depends
//! on what the thread is doing:
//!
//! | the thread | what is done |
//! |---|---|
//! | runs | a timer on its CPU clock sends the signal |
//! | sleeps, or waits for a lock | the signal is sent at once, and the caller of that wait repeats it |
//! | is in any other system call | no signal is sent, and the answer names the call |
//!
//! The thread could leave its sleep and enter another call just as the signal is sent. To make that
//! rare, it must be found asleep several times, and in no other call.

use super::loops::Loop;
use super::running::Running;
use super::stall::Hold;
use super::symbols::{Stack, Symbols};
use super::sys::Addresses;
use std::time::{Duration, Instant};
use std::{io, thread};

const LOOK_INTERVAL: Duration = Duration::from_millis(2);
const LOOKS_BEFORE_SIGNAL: usize = 5;

/// How long to wait for a blocked thread to use some CPU time, as one that makes many calls does.
const BLOCKED_TIMEOUT: Duration = Duration::from_millis(250);

/// How long to wait for a thread that could run to get a CPU.
const RUNNING_TIMEOUT: Duration = Duration::from_secs(1);

/// One stack of a running thread is not enough. The compiler gives some instructions no line, such as
/// those that reload a register, and among many short callbacks it may catch only the loop's own code.
const STACKS_OF_RUNNING_THREAD: usize = 16;

/// What was seen of a held loop's thread. The stacks have no names yet.
#[derive(Default)]
pub(super) struct Capture {
    stacks: Vec<Addresses>,
    blocked_in: Option<&'static str>,
    failure: Option<String>,
}

impl Capture {
    /// Looks at the thread of a loop that `running` holds.
    pub fn of(held: &Loop, running: &Running) -> Self {
        let mut capture = Capture::default();
        capture.failure = capture.look(held, running).err().map(|error| error.to_string());
        capture
    }

    fn look(&mut self, held: &Loop, running: &Running) -> io::Result<()> {
        let mut call = held.thread.blocked_in();
        self.blocked_in = call.map(|call| call.name);
        let mut samplers = vec![held.thread.sample_cpu(LOOK_INTERVAL)?];
        let (began, mut blocked_looks, mut taken, mut may_signal) = (Instant::now(), 0, 0, true);
        loop {
            thread::sleep(LOOK_INTERVAL);
            let stacks = Vec::from_iter(samplers.iter().flat_map(|sampler| sampler.take_stacks()));
            // What was seen before this reading belongs to the hold only if that still lasts.
            let current = held.state().running();
            let Some(current) = current.filter(|it| it.awake_since == running.awake_since) else {
                return Err(io::Error::other("it was over before its stack could be taken"));
            };
            taken += stacks.len();
            let was_interrupted = samplers.len() > 1;
            if current.code == running.code {
                // The last call that was seen is forgotten only if the thread was caught at work.
                // One that has been interrupted also shows as running, while its handler does.
                let earlier = self.blocked_in.filter(|_| stacks.is_empty() || was_interrupted);
                self.blocked_in = call.map(|call| call.name).or(earlier);
                self.stacks.extend(stacks);
            }
            let is_one_wait = current.since == running.since && was_interrupted;
            if taken >= if is_one_wait { 1 } else { STACKS_OF_RUNNING_THREAD } {
                let message = "other callbacks were running whenever a stack was taken";
                return if self.stacks.is_empty() {
                    Err(io::Error::other(message))
                } else {
                    Ok(())
                };
            }
            if !may_signal && began.elapsed() > BLOCKED_TIMEOUT {
                return Err(io::Error::other("a signal could make its system call fail"));
            } else if began.elapsed() > RUNNING_TIMEOUT {
                return Err(io::Error::other("its thread did not answer a signal"));
            }

            call = held.thread.blocked_in();
            if let Some(call) = call {
                blocked_looks += 1;
                may_signal &= call.is_safe_to_interrupt;
                if may_signal && blocked_looks % LOOKS_BEFORE_SIGNAL == 0 {
                    samplers.truncate(1);
                    samplers.push(held.thread.interrupt()?);
                }
            }
        }
    }

    pub fn resolve(self, symbols: &Symbols) -> Hold {
        let stack = most_typical(self.stacks.iter().map(|it| symbols.of_thread(it)).collect());
        Hold { stack: stack.ok_or(self.failure.unwrap_or_default()), blocked_in: self.blocked_in }
    }
}

/// The stack with the commonest line, out of those in which the program's innermost frame has one.
fn most_typical(mut stacks: Vec<Stack>) -> Option<Stack> {
    let rank = |stack: &Stack| {
        let has_place = stack.program_frames().next().map(|frame| frame.place.is_some());
        (has_place, stacks.iter().filter(|other| other.line() == stack.line()).count())
    };
    let best = (0..stacks.len()).max_by_key(|&at| rank(&stacks[at]))?;
    Some(stacks.swap_remove(best))
}

#[cfg(test)]
mod tests {
    use super::super::symbols::{Frame, Owner};
    use super::*;

    /// The program's frames, innermost first. As in debug information, line 0 is no line.
    fn stack(lines: &[u32]) -> Stack {
        let frame = |&line: &u32| {
            let place = (line > 0).then(|| format!("main.rs:{line}"));
            Frame { function: None, place, owner: Owner::Program }.into()
        };
        Stack { frames: lines.iter().map(frame).collect(), has_lines: true }
    }

    #[test]
    fn the_commonest_innermost_line_wins_over_any_number_of_stacks_without_one() {
        let cases: [(&[&[u32]], &[u32]); 4] = [
            (&[&[0], &[0], &[7], &[0]], &[7]),
            (&[&[0, 3], &[7, 3], &[0, 3]], &[7, 3]),
            (&[&[8], &[7], &[7], &[9]], &[7]),
            (&[&[], &[0], &[]], &[0]),
        ];
        for (samples, expected) in cases {
            let samples = samples.iter().map(|lines| stack(lines)).collect();
            assert_eq!(most_typical(samples), Some(stack(expected)));
        }
    }
}
