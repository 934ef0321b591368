//! The loop inside another, which does the sleeping, as a GUI toolkit or a game engine would.
//!
//! Here the host is a bare mio loop. It needs two things of phaseloop: a descriptor that is readable
//! when there are events, and a limit on each sleep.

#[cfg(unix)]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use mio::unix::SourceFd;
    use mio::{Events, Interest, Poll, Token};
    use phaseloop::{Runtime, Wait, fs, set_timeout};
    use std::io::ErrorKind;
    use std::os::fd::{AsFd, AsRawFd};
    use std::time::Duration;

    let mut runtime = Runtime::builder().build()?;
    runtime.enter(|| {
        set_timeout(Duration::from_millis(100), || println!("phaseloop: a timer"));
        fs::metadata(".").on_done(|_| println!("phaseloop: a pool job"));
    })?;

    let (mut host, mut events) = (Poll::new()?, Events::with_capacity(16));
    let descriptor = runtime.as_fd().as_raw_fd();
    host.registry().register(&mut SourceFd(&descriptor), Token(0), Interest::READABLE)?;

    while runtime.turn(Wait::No)? {
        let limit = runtime.prepare_to_sleep();
        println!("host: sleeping for at most {limit:?}");
        match host.poll(&mut events, limit) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => result?,
        }
    }
    Ok(())
}

#[cfg(not(unix))]
fn main() -> Result<(), &'static str> {
    Err("only on Unix does a loop have a descriptor for its host to watch")
}
