//! Puts first sends to one webhook into shared messages.
//!
//! Lambda gives a sender ten messages at most, unless it may wait for seconds. Shared messages spread an invocation's
//! calls, its billed time and its SQS requests over more deliveries.

use crate::send::Message;
use hookledger_core::event::envelope::MAX_PAYLOAD_BYTES;
use std::collections::HashMap;

/// A sender then has at most 50 connections in use.
const MAX_DELIVERIES: usize = 5;

#[derive(Default)]
pub(crate) struct Packer {
    pub messages: Vec<Message>,
    /// The position of each wake-up, with that of its message.
    pub places: Vec<(usize, usize)>,
    /// Each group's latest shared message.
    open: HashMap<Option<String>, Shared>,
}

struct Shared {
    message: usize,
    deliveries: usize,
    payload_bytes: usize,
}

impl Packer {
    /// The payloads of one message are together no larger than one may be, which bounds a sender's memory.
    /// So a wake-up whose `payload_bytes` are unknown goes alone.
    pub fn add(&mut self, position: usize, message: Message, payload_bytes: Option<usize>) {
        if let Some(payload_bytes) = payload_bytes {
            if let Some(shared) = self.open.get_mut(&message.group)
                && shared.deliveries < MAX_DELIVERIES
                && shared.payload_bytes + payload_bytes <= MAX_PAYLOAD_BYTES
            {
                self.messages[shared.message].body.extend(["\n", &message.body]);
                shared.deliveries += 1;
                shared.payload_bytes += payload_bytes;
                return self.places.push((position, shared.message));
            }
            self.open
                .insert(message.group.clone(), Shared { message: self.messages.len(), deliveries: 1, payload_bytes });
        }
        self.places.push((position, self.messages.len()));
        self.messages.push(message);
    }
}
