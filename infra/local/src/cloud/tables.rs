//! Dynoxide's storage. One task owns it, and commits together the calls that waited together.

use crate::clock::MovableClock;
use crate::template::{Template, physical_name};
use anyhow::Result;
use dynoxide::actions::{create_table, update_time_to_live};
use dynoxide::{DynoxideError, storage::Storage};
use futures::FutureExt;
use hookledger_core::time::Time;
use hookledger_service::Clock;
use parking_lot::Mutex;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use serde_json::json;
use std::{path::Path, sync::Arc, time::Duration};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

const MAX_CALLS_IN_A_COMMIT: usize = 64;

/// Does a call's work, and returns what answers the caller once that work is committed.
type Work = Box<dyn FnOnce(&Storage) -> Answer + Send>;
type Answer = Box<dyn FnOnce()>;

pub(crate) struct Tables {
    calls: mpsc::UnboundedSender<Work>,
    lag: Arc<Mutex<Duration>>,
    /// When TTL last ran.
    pub(super) expired_at: Mutex<Time>,
}

impl Tables {
    pub fn open(template: &Template, directory: Option<&Path>, clock: Arc<MovableClock>) -> Result<Self> {
        let storage = match directory {
            Some(directory) => Storage::new(&directory.join("tables.db").to_string_lossy())?,
            None => Storage::memory()?,
        };
        let storage = storage.with_clock(clock);
        storage.enable_bulk_loading()?;
        for (id, properties) in template.of_type("AWS::DynamoDB::Table") {
            let mut request = properties.clone();
            request["TableName"] = json!(physical_name(id));
            if !storage.table_exists(&physical_name(id))? {
                finish(create_table::execute(&storage, serde_json::from_value(request.clone())?))?;
                if request.get("TimeToLiveSpecification").is_some() {
                    finish(update_time_to_live::execute(&storage, serde_json::from_value(request)?))?;
                }
            }
        }
        // Dynoxide commits each statement of a batch, which doubles its cost. Savepoints replace its transactions.
        treat_transactions(&storage, Authorization::Ignore);
        let (calls, waiting) = mpsc::unbounded_channel();
        let lag = Arc::<Mutex<_>>::default();
        tokio::spawn(serve(storage, waiting, lag.clone()));
        Ok(Self { calls, lag, expired_at: Mutex::default() })
    }

    /// How long the latest commit and its calls took.
    pub fn lag(&self) -> Duration {
        *self.lag.lock()
    }

    /// A call that fails changes nothing. One that succeeds is on disk before this returns.
    pub async fn call<T: Send + 'static>(
        &self,
        action: impl AsyncFnOnce(&Storage) -> dynoxide::Result<T> + Send + 'static,
    ) -> dynoxide::Result<T> {
        let (answer, answered) = oneshot::channel();
        let _stopped = self.calls.send(Box::new(|storage| {
            let result = atomically(storage, || finish(action(storage)));
            Box::new(|| drop(answer.send(result)))
        }));
        answered.await.map_err(|_| not_written())?
    }
}

/// TTL expires items by the service's clock.
impl dynoxide::storage_backend::Clock for MovableClock {
    fn now_unix_secs(&self) -> u64 {
        self.now().seconds()
    }

    fn now_unix_secs_f64(&self) -> f64 {
        self.now().millis() as f64 / 1000.0
    }
}

/// Dynoxide's actions are async only for the sake of its browser build.
fn finish<T>(action: impl Future<Output = T>) -> T {
    action.now_or_never().expect("SQLite does not suspend")
}

async fn serve(storage: Storage, mut waiting: mpsc::UnboundedReceiver<Work>, lag: Arc<Mutex<Duration>>) {
    let mut calls = Vec::new();
    while waiting.recv_many(&mut calls, MAX_CALLS_IN_A_COMMIT).await > 0 {
        let began = Instant::now();
        match commit(&storage, std::mem::take(&mut calls)) {
            Ok(answers) => answers.into_iter().for_each(|answer| answer()),
            Err(error) => tracing::error!(cause = %error, "fault"),
        }
        *lag.lock() = began.elapsed();
    }
}

/// All of the calls or none, and no transaction is left open for later calls to be lost in.
fn commit(storage: &Storage, calls: Vec<Work>) -> dynoxide::Result<Vec<Answer>> {
    let in_transaction = || !storage.conn().is_autocommit();
    // On a full disk, SQLite may roll the whole transaction back by itself.
    let perform = |work: Work| Some(work(storage)).filter(|_| in_transaction()).ok_or_else(not_written);
    let answers = atomically(storage, || calls.into_iter().map(perform).collect());
    if in_transaction() {
        treat_transactions(storage, Authorization::Allow);
        storage.conn().execute_batch("ROLLBACK").expect("the tables can be neither written nor rolled back");
        treat_transactions(storage, Authorization::Ignore);
    }
    answers
}

fn treat_transactions(storage: &Storage, treatment: Authorization) {
    storage.conn().authorizer(Some(move |context: AuthContext<'_>| match context.action {
        AuthAction::Transaction { .. } => treatment,
        _ => Authorization::Allow,
    }));
}

fn not_written() -> DynoxideError {
    DynoxideError::InternalServerError("the tables could not be written".into())
}

fn atomically<T>(storage: &Storage, work: impl FnOnce() -> dynoxide::Result<T>) -> dynoxide::Result<T> {
    let run = |sql| storage.conn().prepare_cached(sql)?.execute([]);
    run("SAVEPOINT work")?;
    let result = work();
    if result.is_err() {
        run("ROLLBACK TO work")?;
    }
    run("RELEASE work")?;
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sql(statements: &'static str) -> Work {
        Box::new(move |storage| {
            let _refused = atomically(storage, || Ok(storage.conn().execute_batch(statements)?));
            Box::new(|| ())
        })
    }

    #[test]
    fn a_group_that_cannot_be_committed_leaves_nothing_and_later_groups_are_committed() {
        let refused_at_commit = "INSERT INTO t VALUES (2, 99)";
        let rolled_back_by_sqlite = "INSERT OR ROLLBACK INTO t VALUES (1, NULL)";
        for failing in [refused_at_commit, rolled_back_by_sqlite] {
            let storage = Storage::memory().unwrap();
            let table = "CREATE TABLE t (id PRIMARY KEY, parent REFERENCES t DEFERRABLE INITIALLY DEFERRED)";
            storage.conn().execute_batch(&format!("PRAGMA foreign_keys = ON; {table}")).unwrap();
            treat_transactions(&storage, Authorization::Ignore);

            let group = ["INSERT INTO t VALUES (1, NULL)", failing, "INSERT INTO t VALUES (3, NULL)"];
            assert!(commit(&storage, group.map(sql).into()).is_err());
            assert!(commit(&storage, vec![sql("INSERT INTO t VALUES (4, NULL)")]).is_ok());
            let ids: String = storage.conn().query_row("SELECT group_concat(id) FROM t", [], |row| row.get(0)).unwrap();
            assert_eq!((ids.as_str(), storage.conn().is_autocommit()), ("4", true));
        }
    }
}
