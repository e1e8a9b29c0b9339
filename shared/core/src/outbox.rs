//! What must follow from a change, stored in the same write as the change.
//!
//! Whoever flushes an outbox may die halfway, and the sweeper then flushes it again. So each entry must be safe to
//! carry out twice.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The entries that have yet to be carried out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Outbox<T>(Vec<T>);

impl<T> Default for Outbox<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: PartialEq> Outbox<T> {
    /// Adds an entry, to be stored in the same write as the change that caused it.
    pub fn push(&mut self, entry: T) {
        self.0.push(entry);
    }

    /// What is still to be done, oldest first.
    pub fn entries(&self) -> &[T] {
        &self.0
    }

    /// Whether nothing is left to flush.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Removes the entries that were carried out, and says whether there were any.
    pub fn remove(&mut self, flushed: &[T]) -> bool {
        self.0.extract_if(.., |entry| flushed.contains(entry)).count() > 0
    }
}

/// Stores an outbox that can hold only one entry as a boolean.
pub(crate) mod as_flag {
    use super::{Deserialize, Deserializer, Outbox, Serializer};

    pub fn serialize<T, S: Serializer>(outbox: &Outbox<T>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bool(!outbox.0.is_empty())
    }

    pub fn deserialize<'de, T: Default, D: Deserializer<'de>>(deserializer: D) -> Result<Outbox<T>, D::Error> {
        Ok(Outbox(Vec::from_iter(bool::deserialize(deserializer)?.then(T::default))))
    }
}
