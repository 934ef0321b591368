//! Where messages go.

use crate::receipts::Senders;
use crate::relay;
use async_channel::Sender;
use async_tungstenite::tungstenite::Utf8Bytes;
use phaseloop::Reason;
use phaseloop::events::EventEmitter;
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
    pub async fn shared(url: &str) -> Result<Self, Reason> {
        let room = Room::default();
        // The URL may hold a password, so it is not repeated.
        let started = relay::start(url, room.messages.clone()).await;
        let to_redis = started.map_err(|error| Reason::msg(format!("Redis: {error}")))?;
        Ok(Room { to_redis: Some(to_redis), ..room })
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
