//! A program that forgets a timer and a server, and a watchdog that finds both.
//!
//! ```text
//! cargo run --features inspect --example why_alive
//! ```

use phaseloop::inspect::WhyAlive;
use phaseloop::net::Server;
use phaseloop::{Error, Runtime, set_interval, set_timeout};
use std::time::Duration;

fn main() -> Result<(), Error> {
    let alive = WhyAlive::new();
    Runtime::builder().observer(alive.clone()).build()?.try_run(|| {
        // Dropping a handle cancels nothing, so these two would keep the loop running for ever.
        set_interval(Duration::from_secs(1), |_| ());
        Server::listen("127.0.0.1:0", |socket| socket.end())?;

        // Unreferenced, the watchdog fires only if something else is still holding the loop.
        let watchdog = set_timeout(Duration::from_millis(100), move || {
            println!("{alive}");
            phaseloop::stop();
        });
        watchdog.set_ref(false);
        Ok(())
    })
}
