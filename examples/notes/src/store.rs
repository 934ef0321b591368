//! The database. Any blocking driver is used this way: each call is a job on the pool.

use phaseloop::{Reason, spawn_blocking};
use rusqlite::{Connection, OptionalExtension};
use std::sync::{Arc, Mutex, PoisonError};

/// SQLite has one writer at a time, so one connection serves. A database server would want a pool
/// of them here, with as many as the loop's pool has threads.
#[derive(Clone)]
pub struct Store(Arc<Mutex<Connection>>);

impl Store {
    /// Blocks, which is fine before the server listens.
    pub fn open(path: &str) -> rusqlite::Result<Self> {
        let connection = Connection::open(path)?;
        // FULL: a commit has reached the disk when it returns.
        connection.execute_batch(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = FULL;
             CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, text TEXT NOT NULL);",
        )?;
        Ok(Store(Arc::new(Mutex::new(connection))))
    }

    /// Returns the note's id once it is committed.
    pub async fn add(&self, text: String) -> Result<i64, Reason> {
        self.on_pool(|db| {
            db.execute("INSERT INTO notes (text) VALUES (?1)", [text])?;
            Ok(db.last_insert_rowid())
        })
        .await
    }

    pub async fn get(&self, id: i64) -> Result<Option<String>, Reason> {
        let query = "SELECT text FROM notes WHERE id = ?1";
        self.on_pool(move |db| db.query_row(query, [id], |row| row.get(0)).optional()).await
    }

    async fn on_pool<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Reason> {
        let db = self.0.clone();
        let job = spawn_blocking(move || work(&db.lock().unwrap_or_else(PoisonError::into_inner)));
        Ok(job.await??)
    }
}
