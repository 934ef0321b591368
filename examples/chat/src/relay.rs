//! Redis pub/sub, with the crate's async client, which runs on the loop's own tokio.
//!
//! Redis stores nothing: a server misses what is said while it is not subscribed.

use crate::history::{News, Said};
use async_channel::{Receiver, Sender, bounded};
use futures_lite::future::{or, pending};
use futures_util::StreamExt;
use phaseloop::time::{sleep, timeout};
use phaseloop::{Reason, spawn};
use redis::aio::PubSub;
use redis::{AsyncConnectionConfig, Client, Pipeline, Value};
use std::convert::Infallible;
use std::time::Duration;

const CHANNEL: &str = "chat";
const QUEUE_LENGTH: usize = 64;
const RETRY_AFTER: Duration = Duration::from_millis(100);

/// A Redis that is silent this long, when it owes an answer, counts as gone.
const TIMEOUT: Duration = Duration::from_secs(5);

/// The result of work that goes on until it fails.
type Failure = Result<Infallible, Reason>;

/// Subscribes, and from then on gives `heard` what comes from Redis. Returns the way to Redis.
pub async fn start(url: &str, heard: impl Fn(News) + 'static) -> Result<Sender<Said>, Reason> {
    let client = Client::open(url)?;
    let mut subscription = subscribe(&client).await?;
    let ((to_redis, outgoing), mut unconfirmed) = (bounded(QUEUE_LENGTH), redis::pipe());
    spawn(async move {
        loop {
            // Published while we are not subscribed, a message would not reach our own clients.
            let publishing = publish(&client, &outgoing, &mut unconfirmed);
            let Err(error) = or(listen(subscription, &heard), publishing).await;
            eprintln!("Redis is away: {error}");
            subscription = loop {
                sleep(RETRY_AFTER).await;
                if let Ok(subscription) = subscribe(&client).await {
                    break subscription;
                }
            };
            eprintln!("Redis is back");
            heard(News::Gap);
        }
    });
    Ok(to_redis)
}

async fn subscribe(client: &Client) -> Result<PubSub, Reason> {
    let mut subscription = timeout(TIMEOUT, client.get_async_pubsub()).await??;
    timeout(TIMEOUT, subscription.subscribe(CHANNEL)).await??;
    Ok(subscription)
}

/// Passes each message on at once: the subscription's queue has no limit, and each member's has one.
async fn listen(subscription: PubSub, heard: impl Fn(News)) -> Failure {
    let (mut commands, mut messages) = subscription.split();
    loop {
        match timeout(TIMEOUT, messages.next()).await {
            Ok(Some(message)) => match message.get_payload::<String>() {
                // Any program may publish on the channel, and its messages have no id.
                Ok(line) => {
                    let said = Said::parse(line.as_str().into());
                    heard(News::Said(said.unwrap_or_else(|| Said::new(&line))));
                }
                Err(error) => eprintln!("skipped a message from Redis: {error}"),
            },
            Ok(None) => return Err(Reason::msg("the connection has ended")),
            // Only an answer tells a quiet room from a dead connection.
            Err(_) => _ = timeout(TIMEOUT, commands.ping::<Value>()).await??,
        }
    }
}

/// A batch is sent until Redis confirms it, so part of it may come twice. The room skips repeats.
async fn publish(client: &Client, outgoing: &Receiver<Said>, batch: &mut Pipeline) -> Failure {
    let config = AsyncConnectionConfig::new().set_connection_timeout(Some(TIMEOUT));
    let config = config.set_response_timeout(Some(TIMEOUT));
    let mut has_complained = false;
    loop {
        let Err(error): Failure = async {
            let mut redis = client.get_multiplexed_async_connection_with_config(&config).await?;
            loop {
                if batch.is_empty() {
                    // The room goes when the server closes, and this task a moment later.
                    let Ok(first) = outgoing.recv().await else { return pending().await };
                    batch.publish(CHANNEL, first.line.as_str());
                    for said in std::iter::from_fn(|| outgoing.try_recv().ok()) {
                        batch.publish(CHANNEL, said.line.as_str());
                    }
                }
                batch.exec_async(&mut redis).await?;
                (*batch, has_complained) = (redis::pipe(), false);
            }
        }
        .await;
        if !std::mem::replace(&mut has_complained, true) {
            eprintln!("publishing failed, and will be retried: {error}");
        }
        sleep(RETRY_AFTER).await;
    }
}
