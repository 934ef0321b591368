//! The database, in plain sqlx. Its pool replaces the connections that a restart breaks.

use phaseloop::{Reason, time};
use serde_json::json;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection, PgConnection, PgPool};
use std::time::Duration;

/// How long to wait for a connection, and at the end for the pool to close.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Store {
    pool: PgPool,
    has_webhook: bool,
}

impl Store {
    /// Connects, and brings the tables up to date.
    pub async fn open(url: &str, has_webhook: bool) -> Result<Self, Reason> {
        let options: PgConnectOptions = url.parse()?;
        // The pool would retry, and then report a timeout in place of the cause.
        let mut first = time::timeout(PATIENCE, PgConnection::connect_with(&options)).await??;
        sqlx::migrate!().run(&mut first).await?;
        first.close().await?;
        let pool = PgPoolOptions::new().acquire_timeout(PATIENCE).connect_lazy_with(options);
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

    pub async fn ping(&self) -> sqlx::Result<()> {
        self.pool.acquire().await?.ping().await
    }

    pub async fn close(self) {
        if time::timeout(PATIENCE, self.pool.close()).await.is_err() {
            tracing::warn!("the database did not say goodbye");
        }
    }
}
