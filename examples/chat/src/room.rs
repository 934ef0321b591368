//! Where messages go.

use crate::relay;
use async_channel::Sender;
use async_tungstenite::tungstenite::Utf8Bytes;
use phaseloop::events::EventEmitter;
use phaseloop::{Reason, spawn, yield_now};

#[derive(Clone, Default)]
pub struct Room {
    /// Each of this server's clients listens here.
    pub messages: EventEmitter<Utf8Bytes>,
    to_redis: Option<Sender<Utf8Bytes>>,
}

impl Room {
    /// The room that all the servers on one Redis share.
    pub fn shared(url: &str) -> Result<Self, Reason> {
        let (to_redis, from_redis) = relay::start(url)?;
        let room = Room { messages: EventEmitter::new(), to_redis: Some(to_redis) };
        let messages = room.messages.clone();
        spawn(async move {
            while let Ok(text) = from_redis.recv().await {
                messages.emit(&text);
                // Lets the clients write, so that a burst is not held against them.
                yield_now().await;
            }
        });
        Ok(room)
    }

    /// With Redis, our own clients too hear a message only when it comes back, so that everyone
    /// sees one order. While Redis is slow or away, this waits, which holds the sender back.
    pub async fn say(&self, text: Utf8Bytes) {
        match &self.to_redis {
            Some(redis) => redis.send(text).await.expect("the publisher outlives its senders"),
            None => _ = self.messages.emit(&text),
        }
    }
}
