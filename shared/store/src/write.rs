//! Conditional writes, in PartiQL, because its batches keep a condition and a result for each statement.
//! Values travel only as parameters.

use crate::document::{Document, Key, Stored};
use crate::item::{self, Attributes, FORMAT_VERSION, Item};
use crate::{MAX_ROUNDS, Result, Retries, Store, StoreError, pause};
use aws_sdk_dynamodb::types::{AttributeValue, BatchStatementRequest, ParameterizedStatement};
use futures::{StreamExt, future::BoxFuture, stream};
use hookledger_core::id::Uid;
use std::fmt::Write as _;

const MAX_STATEMENTS: usize = 25;
const PARALLEL_BATCHES: usize = 8;
const TRIES: u32 = 4;

/// One conditional change to one item, ready for the store to apply.
pub struct Write {
    key: Key,
    version: String,
    change: Change,
}

enum Change {
    Insert(Attributes),
    Replace { seen: String, set: Attributes, remove: Vec<&'static str> },
    Delete { seen: String },
}

/// Why [`Store::update_counter`] has no counter to start from.
#[derive(Clone, Copy, PartialEq)]
pub enum Absence {
    NeverMade,
    Unreadable,
}

/// Whether a conditional write was applied.
pub enum Written {
    Done,
    /// The condition failed. Holds what is there instead.
    Conflict(Option<Item>),
}

impl Write {
    /// `change` takes the attributes that every write sets.
    fn new(document: &impl Document, change: impl FnOnce(Attributes) -> Change) -> Self {
        let version = format!("{:016x}", Uid::random().number() as u64);
        let content = vec![("s", AttributeValue::S(version.clone())), ("d", item::encode(document))];
        Self { key: document.key(), version, change: change(content) }
    }

    /// Creates the document if it is absent.
    pub fn insert(document: &impl Document) -> Self {
        Self::new(document, |mut attributes| {
            attributes.push(("v", AttributeValue::N(FORMAT_VERSION.into())));
            attributes.extend(item::placement_attributes(document.placement()));
            Change::Insert(attributes)
        })
    }

    /// Creates the document, with a payload that is stored beside it and never changes.
    pub fn insert_with(document: &impl Document, payload: &str) -> Self {
        let mut write = Self::insert(document);
        if let Change::Insert(attributes) = &mut write.change {
            attributes.push(("p", item::compress(payload.as_bytes())));
        }
        write
    }

    /// Replaces the document if nobody has written it since `old` was read.
    pub fn replace<T: Document>(old: &Stored<T>, new: &T) -> Self {
        let (before, after) =
            (item::placement_attributes(old.placement()), item::placement_attributes(new.placement()));
        let remove = before.iter().map(|(name, _)| *name).filter(|name| after.iter().all(|(kept, _)| kept != name));
        let remove = remove.collect();
        Self::new(new, |mut set| {
            set.extend(after.into_iter().filter(|attribute| !before.contains(attribute)));
            Change::Replace { seen: old.version.clone(), set, remove }
        })
    }

    /// Replaces an item that cannot be read.
    fn overwrite(old: &Item, new: &impl Document) -> Self {
        let mut write = Self::insert(new);
        if let Change::Insert(set) = write.change {
            write.change = Change::Replace { seen: old.text("s").into(), set, remove: Vec::new() };
        }
        write
    }

    /// Replaces `old` if there is one, and otherwise inserts.
    pub fn save<T: Document>(old: Option<&Stored<T>>, new: &T) -> Self {
        old.map_or_else(|| Self::insert(new), |old| Self::replace(old, new))
    }

    /// Deletes the document if nobody has written it since `old` was read.
    pub fn delete(old: &Stored<impl Document>) -> Self {
        Self { key: old.key(), version: String::new(), change: Change::Delete { seen: old.version.clone() } }
    }

    /// `value` as it stands once this write is done.
    pub fn stored<T>(&self, value: T) -> Stored<T> {
        Stored { value, version: self.version.clone() }
    }

    fn statement(&self, table: &str) -> (String, Vec<AttributeValue>) {
        const WHERE: &str = " WHERE pk=? AND sk=? AND s=?";
        let text = |text: &String| AttributeValue::S(text.clone());
        let key = [text(&self.key.partition), text(&self.key.sort)];
        let values = |attributes: &Attributes| attributes.iter().map(|(_, value)| value.clone()).collect::<Vec<_>>();
        let clauses = |names: &mut dyn Iterator<Item = &&str>, before: &str, after: &str| {
            names.fold(String::new(), |mut all, name| {
                let _ = write!(all, "{before}{name}{after}");
                all
            })
        };
        match &self.change {
            Change::Insert(attributes) => {
                let fields = clauses(&mut attributes.iter().map(|(name, _)| name), ",'", "':?");
                let statement = format!("INSERT INTO \"{table}\" VALUE {{'pk':?,'sk':?{fields}}}");
                (statement, key.into_iter().chain(values(attributes)).collect())
            }
            Change::Replace { seen, set, remove } => {
                let sets = clauses(&mut set.iter().map(|(name, _)| name), " SET ", "=?");
                let statement =
                    format!("UPDATE \"{table}\"{sets}{}{WHERE}", clauses(&mut remove.iter(), " REMOVE ", ""));
                (statement, values(set).into_iter().chain(key).chain([text(seen)]).collect())
            }
            Change::Delete { seen } => {
                (format!("DELETE FROM \"{table}\"{WHERE}"), key.into_iter().chain([text(seen)]).collect())
            }
        }
    }

    /// Checks whether a failed condition was caused by this very write, which the SDK sent again after it was applied.
    fn judge(&self, current: Option<&Item>) -> Written {
        match current.map_or("", |item| item.text("s")) == self.version {
            true => Written::Done,
            false => Written::Conflict(current.cloned()),
        }
    }
}

impl Store {
    /// Applies each write on its own, and says of each whether its condition held.
    /// For documents that are the same whoever creates them, that is all there is to know.
    pub async fn write_each(&self, writes: &[Write]) -> Vec<Result<bool>> {
        if writes.is_empty() {
            return Vec::new();
        }
        // One batch may not name an item twice.
        let mut batches = Vec::new();
        let mut start = 0;
        for (end, write) in writes.iter().enumerate() {
            if end - start == MAX_STATEMENTS || writes[start..end].iter().any(|earlier| earlier.key == write.key) {
                batches.push(self.write_batch(&writes[start..end]));
                start = end;
            }
        }
        batches.push(self.write_batch(&writes[start..]));
        stream::iter(batches).buffered(PARALLEL_BATCHES).concat().await
    }

    /// Applies each write on its own, and reads what stood in the way of those that failed.
    pub async fn write(&self, writes: &[Write]) -> Vec<Result<Written>> {
        let results = self.write_each(writes).await;
        let refused = writes.iter().zip(&results).filter(|(_, result)| matches!(result, Ok(false)));
        let keys: Vec<_> = refused.map(|(write, _)| write.key.clone()).collect();
        let found = self.read(&keys).await;
        let judge = |(write, result): (&Write, Result<bool>)| match result? {
            true => Ok(Written::Done),
            false => Ok(write.judge(found.as_ref().map_err(Clone::clone)?.0.get(&write.key))),
        };
        writes.iter().zip(results).map(judge).collect()
    }

    fn write_batch<'a>(&'a self, writes: &'a [Write]) -> BoxFuture<'a, Vec<Result<bool>>> {
        Box::pin(async move {
            let unanswered = StoreError::Unavailable("a statement got no answer".into());
            let mut results = vec![Err(unanswered); writes.len()];
            for round in 0..TRIES {
                let open: Vec<usize> = (0..writes.len()).filter(|at| results[*at].is_err()).collect();
                if open.is_empty() {
                    break;
                }
                pause(round).await;
                let statements = open.iter().map(|at| {
                    let (statement, parameters) = writes[*at].statement(self.table(writes[*at].key.table));
                    BatchStatementRequest::builder()
                        .statement(statement)
                        .set_parameters(Some(parameters))
                        .build()
                        .expect("it has a statement")
                });
                let output =
                    match self.client.batch_execute_statement().set_statements(Some(statements.collect())).send().await
                    {
                        Ok(output) => output,
                        Err(error) => {
                            // The SDK has already retried the call as a whole.
                            let error = StoreError::from_sdk(error);
                            open.iter().for_each(|at| results[*at] = Err(error.clone()));
                            break;
                        }
                    };
                for (at, response) in open.into_iter().zip(output.responses()) {
                    let failure =
                        response.error().map(|error| (error.code().map_or("", |code| code.as_str()), error.message()));
                    results[at] = match failure {
                        None => Ok(true),
                        Some(("ConditionalCheckFailed" | "DuplicateItem", _)) => Ok(false),
                        Some((code, message)) => Err(StoreError::from_code(code, message.unwrap_or_default())),
                    };
                }
            }
            results
        })
    }

    /// Applies all of the writes or none. `false` means that something changed meanwhile: read again.
    pub async fn transact(&self, writes: &[Write]) -> Result<bool> {
        let statements = writes.iter().map(|write| {
            let (statement, parameters) = write.statement(self.table(write.key.table));
            ParameterizedStatement::builder()
                .statement(statement)
                .set_parameters(Some(parameters))
                .build()
                .expect("it has a statement")
        });
        let request = self.client.execute_transaction().set_transact_statements(Some(statements.collect()));
        let Err(error) = request.send().await else { return Ok(true) };
        let first = &writes[0];
        if matches!(first.judge(self.read(std::slice::from_ref(&first.key)).await?.0.get(&first.key)), Written::Done) {
            return Ok(true);
        }
        match error.as_service_error().is_some_and(|error| error.is_transaction_canceled_exception()) {
            true => Ok(false),
            false => Err(StoreError::from_sdk(error)),
        }
    }

    /// Changes each document, and starts over with those that someone else changed first.
    /// `change` gets the document's position and says whether it changed anything. It may run several times.
    pub async fn update_all<T: Document>(
        &self,
        documents: Vec<Stored<T>>,
        mut change: impl FnMut(usize, &mut T) -> bool,
    ) -> Vec<Result<Stored<T>>> {
        let mut results: Vec<Result<Stored<T>>> = documents.iter().map(|_| Err(StoreError::Contended)).collect();
        let mut open: Vec<_> = documents.into_iter().enumerate().collect();
        for round in 0..MAX_ROUNDS {
            let (mut changed, mut writes) = (Vec::new(), Vec::new());
            for (at, old) in open.drain(..) {
                let mut new = old.value.clone();
                if change(at, &mut new) {
                    writes.push(Write::replace(&old, &new));
                    changed.push((at, new));
                } else {
                    results[at] = Ok(old);
                }
            }
            for ((written, write), (at, new)) in self.write(&writes).await.into_iter().zip(&writes).zip(changed) {
                match written {
                    Ok(Written::Done) => results[at] = Ok(write.stored(new)),
                    Ok(Written::Conflict(Some(current))) => match current.open() {
                        Ok(current) => open.push((at, current)),
                        Err(error) => results[at] = Err(error),
                    },
                    Ok(Written::Conflict(None)) => {}
                    Err(error) => results[at] = Err(error),
                }
            }
            if open.is_empty() {
                break;
            }
            pause(round).await;
        }
        results
    }

    /// Changes a counter that is made on first use, and returns what `change` last returned.
    /// A counter holds nothing that lasts, so one that cannot be read is made anew.
    pub async fn update_counter<T: Document + PartialEq, R>(
        &self,
        key: Key,
        new: impl Fn(Absence) -> T,
        mut change: impl FnMut(&mut T) -> R,
    ) -> Result<R> {
        let mut retries = Retries::default();
        loop {
            retries.wait().await?;
            let found = self.documents(std::slice::from_ref(&key)).await?;
            let (item, stored) = (found.item(key.clone()), found.readable::<T>(key.clone()));
            let absence = if item.is_some() { Absence::Unreadable } else { Absence::NeverMade };
            let mut counter = stored.as_ref().map_or_else(|| new(absence), |stored| stored.value.clone());
            let answer = change(&mut counter);
            let write = match (&stored, item) {
                (Some(stored), _) if stored.value == counter => return Ok(answer),
                (None, Some(unreadable)) => Write::overwrite(unreadable, &counter),
                _ => Write::save(stored.as_ref(), &counter),
            };
            if let Written::Done = self.write(&[write]).await.remove(0)? {
                return Ok(answer);
            }
        }
    }

    /// For documents that are the same whoever creates them. Fails unless all of them now exist.
    pub async fn ensure_all(&self, writes: &[Write]) -> Result<()> {
        self.write_each(writes).await.into_iter().try_for_each(|written| written.map(drop))
    }

    /// As [`Self::update_all`], for one document.
    pub async fn update<T: Document>(
        &self,
        document: Stored<T>,
        mut change: impl FnMut(&mut T) -> bool,
    ) -> Result<Stored<T>> {
        self.update_all(vec![document], |_, value| change(value)).await.remove(0)
    }
}
