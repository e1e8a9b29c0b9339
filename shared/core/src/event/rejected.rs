//! A queue message that could not be routed, kept whole.

use crate::id::RejectedId;
use crate::time::Time;
use serde::{Deserialize, Serialize};

/// A message can be larger than an item, so its body is kept in parts of this size.
const PART_BYTES: usize = 300 * 1024;

/// Why a queue message was rejected. Its body is stored beside it, in `parts` pieces.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rejected {
    pub id: RejectedId,
    pub message_id: String,
    pub code: String,
    pub reason: String,
    pub body_bytes: usize,
    pub parts: usize,
    pub expires_at: Time,
}

/// One piece of a rejected message's body. The text is stored as the item's payload.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RejectedPart {
    pub of: RejectedId,
    pub index: usize,
    pub expires_at: Time,
}

/// Cuts a body, between characters, into pieces that each fit in an item.
pub fn split(mut body: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while !body.is_empty() {
        let (part, rest) = body.split_at(body.floor_char_boundary(PART_BYTES));
        parts.push(part);
        body = rest;
    }
    parts
}
