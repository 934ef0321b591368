//! An alarm on the real clock that a task of tokio's can await, though tokio's own time is paused.

#[cfg(target_os = "linux")]
pub(crate) use by_timerfd::Alarm;

#[cfg(not(target_os = "linux"))]
pub(crate) use by_thread::Alarm;

#[cfg(target_os = "linux")]
mod by_timerfd {
    use crate::sys::nested::watch_in_tokio;
    use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
    use rustix::time::{timerfd_create, timerfd_settime};
    use std::io;
    use std::os::fd::OwnedFd;
    use std::task::{Context, Poll};
    use std::time::Duration;
    use tokio::io::unix::AsyncFd;

    pub(crate) struct Alarm(AsyncFd<OwnedFd>);

    impl Alarm {
        /// Joins the tokio runtime that the caller has entered.
        pub fn new() -> io::Result<Self> {
            let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
            watch_in_tokio(timerfd_create(TimerfdClockId::Monotonic, flags)?).map(Alarm)
        }

        /// Replaces any earlier setting.
        pub fn set(&self, delay: Duration) -> io::Result<()> {
            // A delay of zero would turn the timer off.
            let delay = delay.max(Duration::from_nanos(1));
            let it_value = Timespec::try_from(delay).map_err(io::Error::other)?;
            let setting = Itimerspec { it_interval: Timespec::default(), it_value };
            Ok(timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &setting).map(drop)?)
        }

        /// Is ready once for each expiry. Each one is a new edge, so no read is needed.
        pub fn poll_expired(&self, cx: &mut Context<'_>) -> Poll<()> {
            self.0.poll_read_ready(cx).map(|ready| drop(ready.map(|mut it| it.clear_ready())))
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod by_thread {
    use crossbeam_channel::{RecvTimeoutError, Sender};
    use std::io;
    use std::sync::{Arc, Mutex, PoisonError};
    use std::task::{Context, Poll, Waker};
    use std::time::Duration;

    /// Its thread ends when it is dropped.
    pub(crate) struct Alarm {
        delays: Sender<Duration>,
        /// Whether it has expired, and whom to wake when it does.
        state: Arc<Mutex<(bool, Option<Waker>)>>,
    }

    impl Alarm {
        pub fn new() -> io::Result<Self> {
            let (delays, settings) = crossbeam_channel::unbounded();
            let alarm = Alarm { delays, state: Arc::default() };
            let (state, mut delay) = (alarm.state.clone(), Duration::MAX);
            std::thread::Builder::new().name("phaseloop-alarm".into()).spawn(move || {
                loop {
                    delay = match settings.recv_timeout(delay) {
                        Ok(delay) => delay,
                        Err(RecvTimeoutError::Disconnected) => return,
                        Err(RecvTimeoutError::Timeout) => {
                            let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
                            state.0 = true;
                            state.1.take().into_iter().for_each(Waker::wake);
                            Duration::MAX
                        }
                    };
                }
            })?;
            Ok(alarm)
        }

        /// Replaces any earlier setting.
        pub fn set(&self, delay: Duration) -> io::Result<()> {
            self.delays.send(delay).map_err(io::Error::other)
        }

        /// Is ready once for each expiry.
        pub fn poll_expired(&self, cx: &mut Context<'_>) -> Poll<()> {
            let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
            state.1 = Some(cx.waker().clone());
            if std::mem::take(&mut state.0) { Poll::Ready(()) } else { Poll::Pending }
        }
    }
}
