//! Field names. `{"a": {"b": 1}}` and `{"a.b": 1}` name the same field, in a pattern and in a payload.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

/// Stands for a field's full name, which may be far longer than the text that spells its last part.
///
/// It is a 64-bit hash under a secret key, so nobody can choose two names that collide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldId(u64);

/// A field of a payload or a pattern, and how deep it lies.
#[derive(Clone, Copy)]
pub struct Field {
    pub id: FieldId,
    /// One for the payload itself, and one more for each part of the name.
    pub depth: u32,
}

impl Field {
    /// The payload itself, from which every name descends.
    pub const PAYLOAD: Self = Self { id: FieldId(0), depth: 1 };

    /// One field for each part of a dotted name: `a`, then `a.b`.
    pub fn descend(self, name: &[u8]) -> impl Iterator<Item = Self> {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        name.split(|byte| *byte == b'.').scan(self, |field, part| {
            *field = Self { id: FieldId(HASHER.hash_one((field.id, part))), depth: field.depth + 1 };
            Some(*field)
        })
    }
}
