//! A program gives the same results and runs the same destructors on plain tokio and here, wherever
//! its tasks, timers and jobs are put.

use futures::future::{BoxFuture, FutureExt};
use phaseloop::{Clock, Runtime};
use proptest::prelude::*;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::Instant;

/// Whether a step uses phaseloop's call or tokio's. On plain tokio it is ignored.
type IsOurs = bool;

#[derive(Clone, Debug)]
enum Step {
    Yield(IsOurs),
    Sleep(IsOurs),
    Job(IsOurs),
    Panic,
    Timeout(IsOurs, Vec<Step>),
    Join(IsOurs, Vec<Step>),
    Abort(IsOurs, Vec<Step>),
    /// A task that waits for ever, so that the runtime's drop ends it.
    Leave(IsOurs),
    /// A task sends so many items through a channel of this capacity.
    Channel(IsOurs, usize, usize),
    /// A task sends so many bytes through a socket.
    Socket(IsOurs, usize),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let side = any::<bool>;
    let leaf = prop_oneof![
        4 => side().prop_map(Step::Yield),
        6 => side().prop_map(Step::Sleep),
        3 => side().prop_map(Step::Job),
        1 => Just(Step::Panic),
        2 => side().prop_map(Step::Leave),
        3 => (side(), 0..600_usize, 1..300_usize).prop_map(|(a, b, c)| Step::Channel(a, b, c)),
        3 => (side(), 0..400_000_usize).prop_map(|(a, b)| Step::Socket(a, b)),
    ];
    let step = leaf.prop_recursive(3, 24, 4, move |inner| {
        let nested = move || (side(), prop::collection::vec(inner.clone(), 0..4));
        prop_oneof![
            nested().prop_map(|(a, b)| Step::Timeout(a, b)),
            nested().prop_map(|(a, b)| Step::Join(a, b)),
            nested().prop_map(|(a, b)| Step::Abort(a, b)),
        ]
    });
    prop::collection::vec(step, 1..6)
}

/// One step's place in a run.
#[derive(Clone)]
struct Place {
    path: String,
    run: Arc<Run>,
}

struct Run {
    is_here: bool,
    /// On the real clock nothing sleeps, and no limit passes.
    is_timed: bool,
    /// The delay of each step that has one. They are different powers of two, so no two sums of them
    /// tie, and no result hangs on the order of tasks.
    delays: BTreeMap<String, Duration>,
    log: Mutex<BTreeMap<String, String>>,
}

fn timed_paths(steps: &[Step], path: &str) -> Vec<String> {
    let paths_of = |(index, step): (usize, &Step)| {
        let path = format!("{path}.{index}");
        match step {
            Step::Sleep(_) => vec![path],
            Step::Join(_, inner) => timed_paths(inner, &path),
            Step::Timeout(_, inner) | Step::Abort(_, inner) => {
                [timed_paths(inner, &path), vec![path]].concat()
            }
            _ => Vec::new(),
        }
    };
    steps.iter().enumerate().flat_map(paths_of).collect()
}

/// Logs that it has been dropped.
struct Guard(Place);

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.log("dropped", "");
    }
}

type Joined = BoxFuture<'static, &'static str>;

impl Place {
    fn log(&self, what: &str, value: impl ToString) {
        let key = format!("{} {what}", self.path);
        assert!(self.run.log.lock().unwrap().insert(key, value.to_string()).is_none());
    }

    fn delay(&self) -> Option<Duration> {
        self.run.delays.get(&self.path).copied().filter(|_| self.run.is_timed)
    }

    /// Starts a task, which is aborted after `abort_after` unless it has ended.
    fn spawn(
        &self,
        is_ours: IsOurs,
        abort_after: Option<Duration>,
        task: impl Future<Output = ()> + Send + 'static,
    ) -> Joined {
        let guard = Guard(self.clone());
        let task = async move { (task.await, drop(guard)).0 };
        let limit = abort_after.unwrap_or(Duration::from_secs(1 << 25));
        macro_rules! join {
            ($handle:expr) => {{
                let mut handle = $handle;
                async move {
                    let joined = match tokio::time::timeout(limit, &mut handle).await {
                        Ok(joined) => joined,
                        Err(_) => (handle.abort(), handle.await).1,
                    };
                    joined
                        .map_or_else(|it| if it.is_panic() { "panic" } else { "abort" }, |()| "ok")
                }
                .boxed()
            }};
        }
        if is_ours && self.run.is_here {
            join!(phaseloop::spawn(task).into_send())
        } else {
            join!(tokio::spawn(task))
        }
    }

    fn take_all(self, steps: Vec<Step>) -> BoxFuture<'static, ()> {
        async move {
            for (index, step) in steps.into_iter().enumerate() {
                let place = Place { path: format!("{}.{index}", self.path), ..self.clone() };
                let began = Instant::now();
                place.take(step).await;
                place.log("took", if self.run.is_timed { began.elapsed().as_millis() } else { 0 });
            }
        }
        .boxed()
    }

    async fn take(&self, step: Step) {
        let here = self.run.is_here;
        match step {
            Step::Yield(true) if here => phaseloop::yield_now().await,
            Step::Yield(_) => tokio::task::yield_now().await,
            Step::Sleep(is_ours) => match self.delay() {
                Some(delay) if is_ours && here => phaseloop::time::sleep(delay).await,
                Some(delay) => tokio::time::sleep(delay).await,
                None => {}
            },
            Step::Job(true) if here => {
                self.log("gave", phaseloop::spawn_blocking(|| 7).await.unwrap())
            }
            Step::Job(_) => self.log("gave", tokio::task::spawn_blocking(|| 7).await.unwrap()),
            Step::Panic => std::panic::resume_unwind(Box::new("planned")),
            Step::Timeout(is_ours, inner) => {
                let (_guard, inner) = (Guard(self.clone()), self.clone().take_all(inner));
                let in_time = match self.delay() {
                    Some(it) if is_ours && here => {
                        phaseloop::time::timeout(it, inner).await.is_ok()
                    }
                    Some(limit) => tokio::time::timeout(limit, inner).await.is_ok(),
                    None => (inner.await, true).1,
                };
                self.log("was in time", in_time);
            }
            Step::Join(is_ours, inner) | Step::Abort(is_ours, inner) => {
                let joined = self.spawn(is_ours, self.delay(), self.clone().take_all(inner));
                self.log("ended", joined.await);
            }
            Step::Leave(is_ours) => drop(self.spawn(is_ours, None, std::future::pending())),
            Step::Channel(is_ours, count, capacity) => {
                let (sender, mut receiver) = mpsc::channel(capacity);
                drop(self.spawn(is_ours, None, async move {
                    for item in 0..count {
                        sender.send(item).await.unwrap();
                    }
                }));
                let mut items = Vec::new();
                while let Some(item) = receiver.recv().await {
                    items.push(item);
                }
                self.log("got all in order", items.into_iter().eq(0..count));
            }
            Step::Socket(is_ours, count) => {
                #[cfg(unix)]
                let (mut writer, mut reader) = tokio::net::UnixStream::pair().unwrap();
                #[cfg(not(unix))]
                let (mut writer, mut reader) = tokio::io::duplex(64 << 10);
                let write = async move { writer.write_all(&vec![7; count]).await.unwrap() };
                drop(self.spawn(is_ours, None, write));
                self.log("read", reader.read_to_end(&mut Vec::new()).await.unwrap());
            }
        }
    }
}

fn log_of(
    steps: &[Step],
    powers: &[u32],
    is_timed: bool,
    is_here: bool,
) -> BTreeMap<String, String> {
    let delays = powers.iter().map(|&power| Duration::from_millis(1 << power));
    let delays = timed_paths(steps, "main").into_iter().zip(delays).collect();
    let run = Arc::new(Run { is_here, is_timed, delays, log: Mutex::default() });
    let place = Place { path: "main".into(), run: run.clone() };
    let main = async {
        place.log("ended", place.spawn(true, None, place.clone().take_all(steps.into())).await);
        if is_timed {
            // The tasks whose parents have been cancelled come to their ends.
            tokio::time::sleep(Duration::from_millis(1 << 25)).await;
        }
    };
    if is_here {
        let clock = if is_timed { Clock::Virtual } else { Clock::Real };
        Runtime::builder().tokio().clock(clock).build().unwrap().block_on(main).unwrap();
    } else {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_all().start_paused(is_timed).build().unwrap().block_on(main);
    }
    std::mem::take(&mut run.log.lock().unwrap())
}

proptest! {
    #![proptest_config(crate::config(600))]

    #[test]
    fn results_and_destructors_agree_with_plain_tokio(
        steps in steps(),
        powers in Just(Vec::from_iter(0..24_u32)).prop_shuffle(),
        is_timed in prop::bool::weighted(0.7),
    ) {
        let [theirs, ours] = [false, true].map(|is_here| log_of(&steps, &powers, is_timed, is_here));
        prop_assert_eq!(ours, theirs);
    }
}
