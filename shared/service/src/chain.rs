//! The chain of invocations that led to this one.
//!
//! Lambda drops a chain that passes through SQS about 16 times. So each message counts the **hops** behind it, and all
//! wake-ups are sent through here.

use hookledger_core::time::Time;
use hookledger_queue::{MAX_HOPS, Queues, Result, Wake};

#[derive(Clone, Copy)]
pub(crate) struct Chain<'a> {
    queues: &'a Queues,
    hops: u8,
}

impl<'a> Chain<'a> {
    /// For an invocation that no message of ours caused.
    pub fn start(queues: &'a Queues) -> Self {
        Self { queues, hops: 0 }
    }

    /// For an invocation whose messages have come this far.
    pub fn at(self, hops: u8) -> Self {
        Self { hops, ..self }
    }

    pub fn hops(self) -> u8 {
        self.hops
    }

    /// Whether a message that could also wait for the sweeper may still be sent.
    pub fn has_room(self) -> bool {
        self.hops < MAX_HOPS
    }

    /// Returns a result for each wake-up, in order.
    pub async fn wake(self, wakes: &[Wake], now: Time) -> Vec<Result<()>> {
        self.queues.wake(wakes, self.hops, now).await
    }

    /// Fails if any wake-up does.
    pub async fn wake_all(self, wakes: &[Wake], now: Time) -> Result<()> {
        self.wake(wakes, now).await.into_iter().collect()
    }
}
