//! The periodic job, which posts the outbox to a webhook with reqwest.

use crate::store::Store;
use phaseloop::events::AbortSignal;
use phaseloop::{Reason, time};
use reqwest::{Client, ClientBuilder, Url, header, redirect};
use std::time::Duration;
use tracing::warn;

const PERIOD: Duration = Duration::from_secs(1);
const CALL_TIMEOUT: Duration = Duration::from_secs(2);
const PAUSES_BEFORE_RETRY: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];
/// For one delivery with its retries and queries, so that a silent database cannot hold up a shutdown.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Webhook {
    client: Client,
    url: Url,
}

impl Webhook {
    pub fn new(url: Url, client: ClientBuilder) -> reqwest::Result<Self> {
        // reqwest would follow most redirects as a GET, without the news.
        let client = client.timeout(CALL_TIMEOUT).redirect(redirect::Policy::none());
        Ok(Webhook { client: client.build()?, url })
    }

    /// Empties the outbox once a period. After `stop`, it only finishes the delivery under way.
    pub async fn deliver(self, store: Store, stop: AbortSignal) {
        let mut ticks = time::interval(PERIOD);
        while stop.guard(ticks.tick()).await.is_ok() {
            if let Err(error) = self.empty_outbox(&store, &stop).await {
                warn!("a delivery is put off: {error}");
            }
        }
    }

    /// Delivers all that is due, and stops at the first failure.
    pub async fn empty_outbox(&self, store: &Store, stop: &AbortSignal) -> Result<(), Reason> {
        let mut has_more = true;
        while has_more && !stop.is_aborted() {
            has_more = time::timeout(DELIVERY_TIMEOUT, self.deliver_one(store)).await??;
        }
        Ok(())
    }

    /// Returns whether there was one to deliver.
    async fn deliver_one(&self, store: &Store) -> Result<bool, Reason> {
        let Some((id, news)) = store.claim_news().await? else { return Ok(false) };
        self.post_with_retries(&news).await?;
        store.mark_delivered(id).await?;
        Ok(true)
    }

    async fn post_with_retries(&self, news: &str) -> Result<(), Reason> {
        for pause in PAUSES_BEFORE_RETRY {
            let Err(error) = self.post(news).await else { return Ok(()) };
            warn!("the webhook failed; trying again in {pause:?}: {error}");
            time::sleep(pause).await;
        }
        self.post(news).await
    }

    async fn post(&self, news: &str) -> Result<(), Reason> {
        let request = self.client.post(self.url.clone()).body(news.to_owned());
        let response = request.header(header::CONTENT_TYPE, "application/json").send().await;
        // A webhook's URL often holds a secret, which must stay out of the log.
        let status =
            response.map_err(|error| Reason::msg(format!("{:?}", error.without_url())))?.status();
        // `error_for_status` would let a redirect or a 304 pass, neither of which has taken the news.
        if status.is_success() { Ok(()) } else { Err(Reason::msg(format!("it answered {status}"))) }
    }
}
