//! Items that are handled together, each with an outcome of its own, so that a failure stays with its item.

use crate::error::reported;
use crate::{Error, Received, Result};

/// What a function tells Lambda about a batch from a queue. Every message that it does not name is deleted.
#[derive(Debug, Default)]
pub struct Redeliver {
    pub message_ids: Vec<String>,
}

impl Redeliver {
    pub(crate) fn of<'a>(messages: impl IntoIterator<Item = &'a Received>) -> Self {
        Self { message_ids: messages.into_iter().map(|message| message.id.clone()).collect() }
    }

    pub(crate) fn names(&self, message: &Received) -> bool {
        self.message_ids.contains(&message.id)
    }
}

/// Names one item of a [`Batch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Position(usize);

/// `S` is where an item came from, and `T` what has become of it so far. An item that has failed takes no later step.
pub(crate) struct Batch<S, T> {
    items: Vec<(S, Result<T>)>,
}

impl<S, T> Batch<S, T> {
    pub fn new(items: impl IntoIterator<Item = (S, Result<T>)>) -> Self {
        Self { items: items.into_iter().collect() }
    }

    pub fn append(&mut self, other: Self) {
        self.items.extend(other.items);
    }

    /// The items that have not failed.
    pub fn live(&self) -> impl Iterator<Item = (Position, &T)> {
        self.items.iter().enumerate().filter_map(|(at, (_, item))| Some((Position(at), item.as_ref().ok()?)))
    }

    pub fn and_then<U>(self, mut step: impl FnMut(Position, T) -> Result<U>) -> Batch<S, U> {
        let items = self.items.into_iter().enumerate();
        Batch::new(items.map(|(at, (source, item))| (source, item.and_then(|item| step(Position(at), item)))))
    }

    /// Applies `step` to the item, unless it has failed.
    pub fn update(&mut self, Position(at): Position, step: impl FnOnce(&mut T) -> Result<()>) {
        let item = &mut self.items[at].1;
        if let Ok(Err(error)) = item.as_mut().map(step) {
            *item = Err(error);
        }
    }

    /// An item keeps its first failure.
    pub fn record(&mut self, at: Position, result: std::result::Result<impl Sized, impl Into<Error>>) {
        self.update(at, |_| result.map(drop).map_err(Into::into));
    }

    pub fn into_outcomes(self) -> impl Iterator<Item = (S, Result<T>)> {
        self.items.into_iter()
    }
}

impl<T> Batch<&Received, T> {
    /// Reports each failure, and has its message come back.
    pub fn into_redeliveries(self) -> Redeliver {
        Redeliver::of(self.into_outcomes().filter_map(|(message, item)| reported(item).is_none().then_some(message)))
    }
}

/// The parts of one call to AWS, each made for an owner who must learn its result.
pub(crate) struct Calls<O, C> {
    owners: Vec<O>,
    pub calls: Vec<C>,
}

impl<O, C> Default for Calls<O, C> {
    fn default() -> Self {
        Self { owners: Vec::new(), calls: Vec::new() }
    }
}

impl<O, C> Calls<O, C> {
    pub fn push(&mut self, owner: O, call: C) {
        self.owners.push(owner);
        self.calls.push(call);
    }

    /// `results` has one for each call, in order.
    pub fn answered<R>(self, results: Vec<R>) -> impl Iterator<Item = (O, R)> {
        assert_eq!(self.owners.len(), results.len());
        self.owners.into_iter().zip(results)
    }
}
