//! Runs JavaScript on phaseloop, as libuv runs it for Node. `docs/javascript.md` is the manual.
//!
//! The Rust here hands the loop's calls to QuickJS, and `lib/` gives them the shapes that scripts
//! know. Start with `host.rs`, then `jobs.rs`.

mod bytes;
mod compare;
mod console;
mod crypto;
mod dice;
mod explore;
mod files;
mod host;
mod jobs;
mod limits;
mod modes;
mod modules;
mod native;
mod net;
mod options;
mod page;
mod playground;
mod pool;
mod rewrite;
mod schedule;
mod script;
mod stacks;
mod syntax;
mod system;
mod system_error;
mod tracer;
mod workload;

use clap::Parser;
use std::process::ExitCode;
use std::thread;

type Failure = Box<dyn std::error::Error + Send + Sync>;

fn main() -> ExitCode {
    let options = options::Options::parse();
    // The main thread's stack is the system's to size, and QuickJS must find its own limit first.
    let runner = thread::Builder::new().stack_size(2 * host::STACK_BYTES);
    let run = move || match options.serve {
        Some(address) => playground::serve(address),
        None if options.playground_job => playground::perform(),
        None => modes::run(&options),
    };
    match runner.spawn(run).map(thread::JoinHandle::join) {
        Ok(Ok(Ok(code))) => return ExitCode::from(code),
        Ok(Ok(Err(failure))) => eprintln!("phaseloop-js: {failure}"),
        Ok(Err(panic)) => std::panic::resume_unwind(panic),
        Err(error) => eprintln!("phaseloop-js: cannot start a thread: {error}"),
    }
    ExitCode::FAILURE
}
