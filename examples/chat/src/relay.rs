//! Redis pub/sub. The crate's async client needs tokio, so its blocking one runs on two threads,
//! which reach the loop through bounded channels.
//!
//! Redis stores nothing: a server misses what is said while it is not subscribed.

use async_channel::{Receiver, Sender, bounded};
use async_tungstenite::tungstenite::Utf8Bytes;
use phaseloop::Reason;
use redis::{Client, Connection, RedisResult, Value};
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

const CHANNEL: &str = "chat";
const QUEUE_LENGTH: usize = 64;
const RETRY_AFTER: Duration = Duration::from_millis(100);

/// A Redis that is silent this long, when it owes an answer, counts as gone.
const PATIENCE: Duration = Duration::from_secs(5);

struct Relay {
    client: Client,
    subscribed: AtomicBool,
}

/// Returns the ways to and from Redis. It blocks until it has subscribed.
pub fn start(url: &str) -> Result<(Sender<Utf8Bytes>, Receiver<Utf8Bytes>), Reason> {
    // The URL may hold a password, so it is not repeated.
    let failed = |error| Reason::msg(format!("Redis: {error}"));
    let client = Client::open(url).map_err(failed)?;
    let subscriber = Arc::new(Relay { client, subscribed: AtomicBool::new(false) });
    let publisher = subscriber.clone();
    let ((to_redis, outgoing), (incoming, from_redis)) =
        (bounded(QUEUE_LENGTH), bounded(QUEUE_LENGTH));
    let (report, first_attempt) = mpsc::channel();
    thread::spawn(move || subscriber.stay_subscribed(&incoming, report));
    first_attempt.recv()?.map_err(failed)?;
    thread::spawn(move || publisher.publish(&outgoing));
    Ok((to_redis, from_redis))
}

impl Relay {
    fn connect(&self) -> RedisResult<Connection> {
        let connection = self.client.get_connection_with_timeout(PATIENCE)?;
        connection.set_read_timeout(Some(PATIENCE))?;
        connection.set_write_timeout(Some(PATIENCE))?;
        Ok(connection)
    }

    fn stay_subscribed(&self, incoming: &Sender<Utf8Bytes>, report: mpsc::Sender<RedisResult<()>>) {
        let mut first_attempt = Some(report);
        loop {
            let Err(error) = self.subscribe(incoming, || match first_attempt.take() {
                Some(report) => _ = report.send(Ok(())),
                None => eprintln!("Redis is back"),
            });
            if let Some(report) = first_attempt {
                let _ = report.send(Err(error));
                return;
            }
            if self.subscribed.swap(false, Relaxed) {
                eprintln!("Redis is away: {error}");
            }
            thread::sleep(RETRY_AFTER);
        }
    }

    fn subscribe(
        &self,
        incoming: &Sender<Utf8Bytes>,
        ready: impl FnOnce(),
    ) -> RedisResult<Infallible> {
        let mut connection = self.connect()?;
        let mut subscription = connection.as_pubsub();
        subscription.subscribe(CHANNEL)?;
        self.subscribed.store(true, Relaxed);
        ready();
        loop {
            match subscription.get_message().map(|message| message.get_payload::<String>()) {
                Ok(Ok(text)) => _ = incoming.send_blocking(text.into()),
                Ok(Err(error)) => eprintln!("skipped a message from Redis: {error}"),
                // Only an answer tells a quiet room from a dead connection.
                Err(error) if error.is_timeout() => _ = subscription.ping::<Value>()?,
                Err(error) => return Err(error),
            }
        }
    }

    /// A batch is sent until Redis confirms it, so if Redis dies midway, part of it may be heard twice.
    fn publish(&self, outgoing: &Receiver<Utf8Bytes>) {
        let mut connection = None;
        while let Ok(first) = outgoing.recv_blocking() {
            let waiting = std::iter::from_fn(|| outgoing.try_recv().ok()).take(QUEUE_LENGTH);
            let mut batch = redis::pipe();
            for text in [first].into_iter().chain(waiting) {
                batch.publish(CHANNEL, text.as_str());
            }
            let mut complained = false;
            loop {
                // Published while we are not subscribed, a message would not reach our own clients.
                while !self.subscribed.load(Relaxed) {
                    thread::sleep(RETRY_AFTER);
                }
                let open = connection.take().map_or_else(|| self.connect(), Ok);
                match open.and_then(|mut open| batch.exec(&mut open).map(|()| open)) {
                    Ok(open) => break connection = Some(open),
                    Err(_) if complained => {}
                    Err(error) => eprintln!("publishing failed, and will be retried: {error}"),
                }
                complained = true;
                thread::sleep(RETRY_AFTER);
            }
        }
    }
}
