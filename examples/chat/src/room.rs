//! Where messages go.

use crate::history::{History, News, Said};
use crate::relay;
use async_channel::Sender;
use phaseloop::Reason;
use phaseloop::events::EventEmitter;
use std::cell::RefCell;
use std::rc::Rc;

#[derive(Clone, Default)]
pub struct Room {
    /// Each of this server's clients listens here.
    pub news: EventEmitter<News>,
    pub history: Rc<RefCell<History>>,
    to_redis: Option<Sender<Said>>,
}

impl Room {
    /// The room that all the servers on one Redis share.
    pub async fn shared(url: &str) -> Result<Self, Reason> {
        let room = Room::default();
        let local = room.clone();
        // The URL may hold a password, so it is not repeated.
        let started = relay::start(url, move |news| local.announce(news)).await;
        let to_redis = started.map_err(|error| Reason::msg(format!("Redis: {error}")))?;
        Ok(Room { to_redis: Some(to_redis), ..room })
    }

    /// With Redis, our own clients too hear a message only when it comes back, so that everyone
    /// sees one order. While Redis is slow or away, this waits, which holds the sender back.
    pub async fn say(&self, said: Said) {
        match &self.to_redis {
            Some(redis) => redis.send(said).await.expect("the publisher outlives its senders"),
            None => self.announce(News::Said(said)),
        }
    }

    /// Tells this server's clients, unless it is a message that they have been told already.
    fn announce(&self, news: News) {
        if let News::Said(said) = &news
            && !self.history.borrow_mut().add(said)
        {
            return;
        }
        self.news.emit(&news);
    }
}
