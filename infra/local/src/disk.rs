//! Keeps messages, schedules and settings across a `kill -9`. The tables have their own file.

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rusqlite::Connection;
use serde::{Serialize, de::DeserializeOwned};
use std::{fs, path::Path};

/// A small SQLite store of JSON values. Without a directory it keeps nothing.
#[derive(Default)]
pub struct Disk(Option<(Mutex<Connection>, fs::File)>);

impl Disk {
    /// Opens or creates the directory, and locks it against a second stack.
    pub fn open(directory: &Path) -> Result<Self> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(directory).with_context(|| format!("cannot create {}", directory.display()))?;
        let lock = fs::File::create(directory.join("lock"))
            .with_context(|| format!("cannot write in {}", directory.display()))?;
        lock.try_lock().with_context(|| format!("another hookledger dev is using {}", directory.display()))?;
        let connection = Connection::open(directory.join("queues.db"))?;
        // Without syncing, a write survives the process but not the machine.
        connection.execute_batch(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
             CREATE TABLE IF NOT EXISTS kept (kind TEXT, name TEXT, json TEXT, PRIMARY KEY (kind, name));",
        )?;
        Ok(Self(Some((connection.into(), lock))))
    }

    /// Stores or deletes each value, all or nothing.
    pub fn apply<'a, T: Serialize + 'a>(
        &self,
        kind: &str,
        changes: impl IntoIterator<Item = (&'a str, Option<&'a T>)>,
    ) -> Result<()> {
        let Some((connection, _)) = &self.0 else { return Ok(()) };
        let mut connection = connection.lock();
        let transaction = connection.transaction()?;
        for (name, value) in changes {
            match value {
                Some(value) => transaction.prepare_cached("REPLACE INTO kept VALUES (?, ?, ?)")?.execute((
                    kind,
                    name,
                    serde_json::to_string(value)?,
                ))?,
                None => {
                    transaction.prepare_cached("DELETE FROM kept WHERE kind = ? AND name = ?")?.execute((kind, name))?
                }
            };
        }
        Ok(transaction.commit()?)
    }

    /// In the order they were stored.
    pub fn load<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<T>> {
        let Some((connection, _)) = &self.0 else { return Ok(Vec::new()) };
        let connection = connection.lock();
        let mut select = connection.prepare("SELECT json FROM kept WHERE kind = ? ORDER BY rowid")?;
        select.query_map([kind], |row| row.get::<_, String>(0))?.map(|json| Ok(serde_json::from_str(&json?)?)).collect()
    }

    /// Stores the only value of a kind, in place of any earlier one.
    pub fn keep<T: Serialize>(&self, kind: &str, value: &T) -> Result<()> {
        self.apply(kind, [("", Some(value))])
    }
}
