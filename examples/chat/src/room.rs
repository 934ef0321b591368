//! Where messages go.

use crate::receipts::Senders;
use crate::relay;
use async_channel::Sender;
use async_tungstenite::tungstenite::Utf8Bytes;
use phaseloop::events::EventEmitter;
use phaseloop::{Reason, spawn, yield_now};
use std::cell::RefCell;
use std::rc::Rc;

#[derive(Clone, Default)]
pub struct Room {
    /// Each of this server's clients listens here.
    pub messages: EventEmitter<Utf8Bytes>,
    pub senders: Rc<RefCell<Senders>>,
    to_redis: Option<Sender<Utf8Bytes>>,
}

impl Room {
    /// The room that all the servers on one Redis share.
    pub fn shared(url: &str) -> Result<Self, Reason> {
        let (to_redis, from_redis) = relay::start(url)?;
        let room = Room { to_redis: Some(to_redis), ..Room::default() };
        let messages = room.messages.clone();
        spawn(async move {
            while let Ok(text) = from_redis.recv().await {
                messages.emit(&text);
                // The clients' tasks get a turn to write, or a burst would overflow their queues.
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
