//! The service's own code and a real PostgreSQL, under every order and fault within a bound.
//!
//! In every run:
//! - A document that got 201 is stored, and none is stored twice.
//! - A reader of the feed hears of each stored document once, unless its stream is ended.
//! - The news of each stored document has been taken by the webhook, or is still in the outbox.
//! - Once the faults are over, the service works again.

use crate::postgres::{self, Postgres, Session};
use example_service::{Feed, Store, Webhook};
use phaseloop::events::AbortController;
use phaseloop::http::{Request, Response, Server};
use phaseloop::inspect::{Explorer, Link};
use phaseloop::net::TcpListener;
use phaseloop::{Builder, JoinHandle, Reason, spawn, time};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

/// Longer than any time limit of the service.
const DELAY: Duration = Duration::from_secs(20);

/// The service, its webhook and its clients, on one loop. Each reaches the others through a link.
struct World {
    to_database: Link,
    to_service: Link,
    to_webhook: Link,
    store: Store,
    feed: Feed,
    client: reqwest::Client,
    seen: Rc<Seen>,
}

#[derive(Default)]
struct Seen {
    /// The news in each answer of 201.
    acknowledged: RefCell<Vec<String>>,
    /// The news that the webhook has taken.
    calls: RefCell<Vec<String>>,
    /// What a reader of the feed has had, if there is one.
    events: RefCell<Option<String>>,
    has_feed_ended: Cell<bool>,
}

impl World {
    fn start(postgres: &Postgres, seen: &Rc<Seen>) -> Result<World, Reason> {
        let to_database = Link::to(postgres.address())?;
        let (store, feed) =
            (Store::new(&postgres::url(to_database.local_addr()), true)?, Feed::default());
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let to_service = Link::to(listener.local_addr()?)?;
        example_service::serve(listener, store.clone(), feed.clone(), "public".as_ref())?;

        let taken = seen.clone();
        let webhook = Server::listen("127.0.0.1:0", async move |request: Request| {
            let news = request.into_body().bytes().await?;
            taken.calls.borrow_mut().push(String::from_utf8(news.into())?);
            Ok(Response::new("".into()))
        })?;
        let to_webhook = Link::to(webhook.local_addr()?)?;
        let client = reqwest::Client::builder().no_proxy().build()?;
        Ok(World { to_database, to_service, to_webhook, store, feed, client, seen: seen.clone() })
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.to_service.local_addr())
    }

    async fn read_feed(&self) -> Result<(), Reason> {
        spawn(self.feed.clone().follow(self.store.clone()));
        self.feed.ready().await;
        let mut events = self.client.get(self.url("/events")).send().await?.error_for_status()?;
        let seen = self.seen.clone();
        seen.events.replace(Some(String::new()));
        spawn(async move {
            while let Ok(Some(chunk)) = events.chunk().await {
                *seen.events.borrow_mut().get_or_insert_default() +=
                    &String::from_utf8_lossy(&chunk);
            }
            seen.has_feed_ended.set(true);
        });
        Ok(())
    }

    /// Its result is whether the document got 201.
    fn post(&self, body: &'static str) -> JoinHandle<bool> {
        let (request, seen) =
            (self.client.post(self.url("/documents")).body(body), self.seen.clone());
        spawn(async move {
            let answer = async { request.send().await?.error_for_status()?.text().await };
            answer.await.map(|news| seen.acknowledged.borrow_mut().push(news)).is_ok()
        })
    }

    /// One round of the periodic job.
    fn deliver(&self) -> Result<JoinHandle<Result<(), Reason>>, Reason> {
        let url = format!("http://{}/", self.to_webhook.local_addr()).parse()?;
        let webhook = Webhook::new(url, reqwest::Client::builder().no_proxy())?;
        let (store, stop) = (self.store.clone(), AbortController::new().signal());
        Ok(spawn(async move { webhook.empty_outbox(&store, &stop).await }))
    }

    /// Ends the faults, and waits for what they have delayed.
    async fn recover(&self) {
        for link in [&self.to_database, &self.to_service, &self.to_webhook] {
            link.pass_through();
        }
        time::sleep(DELAY + Duration::from_secs(1)).await;
    }
}

fn check(session: &mut Session, seen: &Seen) {
    let stored = session.query(
        r#"SELECT format('{"id":%s,"sha256":"%s"}', id, encode(sha256(body::bytea), 'hex')) FROM documents"#,
    );
    let twice = session.query("SELECT body FROM documents GROUP BY body HAVING count(*) > 1");
    assert_eq!(twice, [""; 0], "stored twice");
    for news in &*seen.acknowledged.borrow() {
        assert!(stored.contains(news), "acknowledged, but not stored: {news}");
    }
    let outbox = session.query("SELECT news FROM outbox");
    for news in &stored {
        let is_kept = outbox.contains(news) || seen.calls.borrow().contains(news);
        assert!(is_kept, "the webhook will never hear of {news}");
        if let Some(heard) = seen.events.borrow().as_ref().map(|it| it.matches(news).count()) {
            let may_miss = heard == 0 && seen.has_feed_ended.get();
            assert!(heard == 1 || may_miss, "the feed had {news} {heard} times");
        }
    }
}

/// Returns how many documents got 201, how many are stored, and how many calls the webhook took.
#[track_caller]
fn search(
    switches: usize,
    scenario: impl AsyncFn(&World) -> Result<(), Reason>,
) -> Vec<[usize; 3]> {
    let postgres = Postgres::new();
    let mut runtime = phaseloop::Runtime::builder().tokio().build().unwrap();
    runtime.block_on(Store::migrate(&postgres.url())).unwrap().unwrap();
    let mut session = postgres.session();

    let found = Explorer::new().assume_links_only().switches(switches).explore(|builder: Builder| {
        session.query("DELETE FROM outbox; DELETE FROM documents; ALTER SEQUENCE documents_id_seq RESTART");
        let seen = Rc::default();
        let program = async { scenario(&World::start(&postgres, &seen)?).await };
        builder.tokio().build().unwrap().block_on(program).unwrap().unwrap();
        check(&mut session, &seen);
        let stored = session.query("SELECT body FROM documents").len();
        [seen.acknowledged.take().len(), stored, seen.calls.take().len()]
    });
    println!("{found}");
    assert!(found.is_complete(), "{found}");
    found.outcomes().keys().copied().collect()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_requests_at_once() {
    let outcomes = search(1, async |world| {
        world.read_feed().await?;
        world.to_database.reorder();
        let (one, other) = (world.post("one"), world.post("other"));
        assert!(one.await? && other.await?);
        world.recover().await;
        Ok(())
    });
    assert_eq!(outcomes, [[2, 2, 0]]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_deliveries_at_once() {
    let outcomes = search(1, async |world| {
        assert!(world.post("one").await?);
        // Until the connection is back in the pool.
        time::sleep(Duration::from_millis(10)).await;
        world.to_database.reorder();
        let (one, other) = (world.deliver()?, world.deliver()?);
        one.await?.and(other.await?)
    });
    assert_eq!(outcomes, [[1, 1, 1]], "it is delivered just once");
}

fn request_with(fault: fn(&World)) -> Vec<[usize; 3]> {
    search(0, async |world| {
        world.read_feed().await?;
        fault(world);
        world.post("one").await?;
        world.recover().await;
        assert!(world.post("later").await?, "it has not recovered");
        time::sleep(Duration::from_millis(10)).await;
        Ok(())
    })
}

/// The first document is refused and lost, refused but stored, or stored and acknowledged.
const FATES_OF_A_REQUEST: [[usize; 3]; 3] = [[1, 1, 0], [1, 2, 0], [2, 2, 0]];

#[test]
#[ignore = "needs PostgreSQL"]
fn a_request_with_a_cut_at_each_message_to_the_database() {
    assert_eq!(request_with(|world| world.to_database.may_cut(1)), FATES_OF_A_REQUEST);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_request_with_a_delay_at_each_message_to_the_database() {
    assert_eq!(request_with(|world| world.to_database.may_delay(1, DELAY)), FATES_OF_A_REQUEST);
}

fn delivery_with(fault: fn(&World)) -> Vec<usize> {
    let outcomes = search(0, async |world| {
        assert!(world.post("one").await?);
        fault(world);
        let _may_fail = world.deliver()?.await?;
        world.recover().await;
        world.deliver()?.await?
    });
    outcomes.into_iter().map(|[_, _, calls]| calls).collect()
}

/// With no call, the news is claimed, and stays in the outbox for a minute of the database's time.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_delivery_with_a_cut_or_a_delay_at_each_message_to_the_database() {
    assert_eq!(delivery_with(|world| world.to_database.may_cut(1)), [0, 1]);
    assert_eq!(delivery_with(|world| world.to_database.may_delay(1, DELAY)), [0, 1]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_delivery_with_a_cut_or_a_delay_at_each_message_to_the_webhook() {
    assert_eq!(delivery_with(|world| world.to_webhook.may_cut(1)), [1, 2]);
    assert_eq!(delivery_with(|world| world.to_webhook.may_delay(1, DELAY)), [1, 2]);
}
