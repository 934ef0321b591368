//! The database, in plain sqlx. Its pool replaces the connections that a restart breaks.

use phaseloop::{Reason, time};
use serde_json::json;
use sqlx::postgres::{PgListener, PgPoolOptions};
use sqlx::{Connection, Executor, PgConnection, PgPool};
use std::time::Duration;

/// How long to wait for a connection, and at the end for the pool to close.
const TIMEOUT: Duration = Duration::from_secs(3);

/// A connection that only listens would never notice that its peer is gone, so it asks this often.
const PING_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Store {
    pool: PgPool,
    has_webhook: bool,
}

impl Store {
    /// Connects once, to bring the tables up to date.
    pub async fn migrate(url: &str) -> Result<(), Reason> {
        // A pool would retry, and then report a timeout in place of the cause.
        let mut connection = time::timeout(TIMEOUT, PgConnection::connect(url)).await??;
        sqlx::migrate!().run(&mut connection).await?;
        Ok(connection.close().await?)
    }

    /// A pool of up to 10 connections, which opens them as they are needed.
    pub fn new(url: &str, has_webhook: bool) -> sqlx::Result<Self> {
        let pool = PgPoolOptions::new().acquire_timeout(TIMEOUT).connect_lazy(url)?;
        Ok(Store { pool, has_webhook })
    }

    /// Returns the news of the document, as JSON, once it is committed.
    pub async fn add(&self, body: &str, sha256: &str) -> sqlx::Result<String> {
        let mut transaction = self.pool.begin().await?;
        let insert = sqlx::query_scalar("INSERT INTO documents (body) VALUES ($1) RETURNING id");
        let id: i64 = insert.bind(body).fetch_one(&mut *transaction).await?;
        let news = json!({ "id": id, "sha256": sha256 }).to_string();
        if self.has_webhook {
            let insert = sqlx::query("INSERT INTO outbox (document, news) VALUES ($1, $2)");
            insert.bind(id).bind(&news).execute(&mut *transaction).await?;
        }
        // PostgreSQL passes this on to the feeds if, and when, the transaction commits.
        let notify = sqlx::query("SELECT pg_notify('news', $1)");
        notify.bind(&news).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(news)
    }

    pub async fn get(&self, id: i64) -> sqlx::Result<Option<String>> {
        let select = sqlx::query_scalar("SELECT body FROM documents WHERE id = $1");
        select.bind(id).fetch_optional(&self.pool).await
    }

    /// The oldest news that is due, with its document's id. Nobody else gets it for a minute, and then
    /// it is due again, unless it has been marked as delivered.
    pub async fn claim_news(&self) -> sqlx::Result<Option<(i64, String)>> {
        let claim = "
            UPDATE outbox SET due = now() + interval '1 minute'
            WHERE document = (
                SELECT document FROM outbox WHERE due <= now()
                ORDER BY due LIMIT 1 FOR UPDATE SKIP LOCKED
            )
            RETURNING document, news";
        sqlx::query_as(claim).fetch_optional(&self.pool).await
    }

    pub async fn mark_delivered(&self, id: i64) -> sqlx::Result<()> {
        let delete = sqlx::query("DELETE FROM outbox WHERE document = $1");
        delete.bind(id).execute(&self.pool).await.map(drop)
    }

    /// The news of each document that any process commits from now on. It takes one connection.
    pub async fn listen(&self) -> Result<News, Reason> {
        let mut listener = PgListener::connect_with(&self.pool).await?;
        // To reconnect without a word would hide that news has been missed.
        listener.eager_reconnect(false);
        time::timeout(TIMEOUT, listener.listen("news")).await??;
        Ok(News(listener))
    }

    pub async fn ping(&self) -> sqlx::Result<()> {
        self.pool.acquire().await?.ping().await
    }

    pub async fn close(self) {
        if time::timeout(TIMEOUT, self.pool.close()).await.is_err() {
            tracing::warn!("the database did not say goodbye");
        }
    }
}

pub struct News(PgListener);

impl News {
    /// After an error, some news may have been missed.
    pub async fn next(&mut self) -> Result<String, Reason> {
        loop {
            match time::timeout(PING_INTERVAL, self.0.try_recv()).await {
                Ok(Ok(Some(notification))) => return Ok(notification.payload().into()),
                Ok(Ok(None)) => return Err(Reason::msg("the database has closed the connection")),
                Ok(Err(error)) => return Err(error.into()),
                Err(_) => _ = time::timeout(TIMEOUT, self.0.execute("SELECT 1")).await??,
            }
        }
    }
}
