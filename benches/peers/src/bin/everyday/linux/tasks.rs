//! What the inside of a service does all day. Each function makes `n` operations, rounded up to a
//! whole number of its batches. The channels and the lock are tokio's, which work on any runtime.

use super::runtime::Runtime;
use futures_util::AsyncReadExt;
use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, StreamExt};
use peers::{CHUNK_LEN, LONG};
use std::hint::black_box;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;
use tokio::sync::{Mutex, broadcast, mpsc, oneshot};

const ASKERS: u64 = 64;
const SUBSCRIBERS: u64 = 1000;
const CONTENDERS: u64 = 100;
const SLEEPS: u64 = 10_000;

type Question = (u64, oneshot::Sender<u64>);

async fn ask(actor: &mpsc::Sender<Question>, value: u64) -> u64 {
    let (reply, answer) = oneshot::channel();
    actor.send((value, reply)).await.unwrap();
    answer.await.unwrap()
}

fn answer((value, reply): Question) {
    reply.send(value + 1).unwrap();
}

/// Several tasks ask, and wait for each answer.
async fn askers<R: Runtime>(actor: mpsc::Sender<Question>, n: u64, limit: Option<Duration>) {
    let asker = |_| {
        let actor = actor.clone();
        R::spawn(async move {
            for i in 0..n.div_ceil(ASKERS) {
                let answer = match limit {
                    Some(limit) => R::timeout(limit, ask(&actor, i)).await,
                    None => ask(&actor, i).await,
                };
                assert_eq!(answer, i + 1);
            }
        })
    };
    join_all((0..ASKERS).map(asker)).await;
}

/// A question to another task, with or without a time limit.
pub async fn actor<R: Runtime>(n: u64, limit: Option<Duration>) {
    let (actor, mut questions) = mpsc::channel(ASKERS as usize);
    let answering = R::spawn(async move {
        while let Some(question) = questions.recv().await {
            answer(question);
        }
    });
    askers::<R>(actor, n, limit).await;
    answering.await
}

/// A question to another thread, as to a database's writer.
pub async fn actor_thread<R: Runtime>(n: u64) {
    let (actor, mut questions) = mpsc::channel(ASKERS as usize);
    let answering = std::thread::spawn(move || {
        while let Some(question) = questions.blocking_recv() {
            answer(question);
        }
    });
    askers::<R>(actor, n, None).await;
    answering.join().unwrap()
}

/// An item from a producer thread, through a bounded channel.
pub async fn feed_thread<R: Runtime>(n: u64) {
    let (sender, mut items) = mpsc::channel(1024);
    std::thread::spawn(move || (0..n).for_each(|i| sender.blocking_send(i).unwrap()));
    let count = R::spawn(async move {
        let mut count = 0;
        while items.recv().await.is_some() {
            count += 1;
        }
        count
    });
    assert_eq!(count.await, n);
}

/// A delivery of one message to one of many subscribers.
pub async fn fan_out<R: Runtime>(n: u64) {
    let sender = broadcast::Sender::new(16);
    let (acknowledge, mut acknowledged) = mpsc::unbounded_channel();
    for _ in 0..SUBSCRIBERS {
        let (mut messages, acknowledge) = (sender.subscribe(), acknowledge.clone());
        drop(R::spawn(async move {
            while let Ok(message) = messages.recv().await {
                acknowledge.send(message).unwrap();
            }
        }));
    }
    let rounds = async move {
        for round in 0..n.div_ceil(SUBSCRIBERS) {
            sender.send(round).unwrap();
            for _ in 0..SUBSCRIBERS {
                assert_eq!(acknowledged.recv().await, Some(round));
            }
        }
    };
    R::spawn(rounds).await
}

/// A turn at a lock that many tasks hold across an await.
pub async fn lock<R: Runtime>(n: u64) {
    let (total, turns_each) = (Rc::new(Mutex::new(0)), n.div_ceil(CONTENDERS));
    let contender = |_| {
        let total = total.clone();
        R::spawn(async move {
            for _ in 0..turns_each {
                let mut total = total.lock().await;
                R::yield_now().await;
                *total += 1;
            }
        })
    };
    join_all((0..CONTENDERS).map(contender)).await;
    assert_eq!(*total.lock().await, turns_each * CONTENDERS);
}

/// A time limit on something that is ready at once, as most reads of a buffer are.
pub async fn timeout_ready<R: Runtime>(n: u64) {
    for i in 0..n {
        black_box(R::timeout(LONG, async { i }).await);
    }
}

/// A short sleep among many in a `FuturesUnordered`.
pub async fn sleep_many<R: Runtime>(n: u64) {
    for _ in 0..n.div_ceil(SLEEPS) {
        let sleeps: FuturesUnordered<_> =
            (0..SLEEPS).map(|i| R::sleep(Duration::from_millis(1 + i % 5))).collect();
        assert_eq!(sleeps.count().await as u64, SLEEPS);
    }
}

/// A read of one chunk of a cached file.
pub async fn file_stream<R: Runtime>(n: u64, path: &Path) {
    let (mut buffer, mut left) = (vec![0; CHUNK_LEN], n as usize * CHUNK_LEN);
    while left > 0 {
        let (mut file, left_before) = (R::open(path).await, left);
        while let count @ 1.. = file.read(&mut buffer).await.unwrap() {
            left = left.saturating_sub(count);
        }
        assert!(left < left_before, "{} is empty", path.display());
    }
}
