//! The service's clock: real time plus an offset that only grows.

use hookledger_core::time::Time;
use hookledger_service::{Clock, SystemClock};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;
use tokio::time::Instant;

/// The start of 2030.
const SIMULATIONS_BEGIN_MS: u64 = 1_893_456_000_000;

/// A clock that can be moved forward, so that nobody has to wait for a retry.
pub struct MovableClock {
    /// Set in a simulation, where time passes as tokio says.
    simulated_from: Option<(Time, Instant)>,
    offset_ms: AtomicU64,
}

impl MovableClock {
    pub fn new(offset_ms: u64, simulated: bool) -> Self {
        Self {
            simulated_from: simulated.then(|| (Time::from_millis(SIMULATIONS_BEGIN_MS), Instant::now())),
            offset_ms: offset_ms.into(),
        }
    }

    /// Returns the whole offset, in milliseconds.
    pub fn advance(&self, by: Duration) -> u64 {
        let by = by.as_millis() as u64;
        self.offset_ms.fetch_add(by, SeqCst) + by
    }
}

impl Clock for MovableClock {
    fn now(&self) -> Time {
        let real = self.simulated_from.map_or_else(|| SystemClock.now(), |(time, instant)| time + instant.elapsed());
        real + Duration::from_millis(self.offset_ms.load(SeqCst))
    }
}
