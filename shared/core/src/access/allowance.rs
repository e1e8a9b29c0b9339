//! How much a merchant may do by itself, so that its requests cannot take the API, the audit or the bill from others.

use crate::id::Uid;
use crate::time::{HOUR, Time};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// How many webhook changes and test sends one merchant may make in an hour.
pub const ACTIONS_PER_HOUR: u32 = 1000;
/// How many test sends one merchant may have in flight.
pub const TESTS_AT_ONCE: usize = 5;
/// Longer than the API function can live, so a test that died frees its place.
const LONGEST_TEST: Duration = Duration::from_secs(30);

/// What one merchant has used of its hourly actions and its concurrent tests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    pub merchant_id: String,
    hour_began: Time,
    actions: u32,
    /// The tests in flight. Each id holds the time at which its test began.
    tests: Vec<Uid>,
}

/// The limit that a merchant's request ran into.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Exceeded {
    #[error("a merchant may make {ACTIONS_PER_HOUR} changes and tests in an hour; try again at {0}")]
    Actions(Time),
    #[error("a merchant may run {TESTS_AT_ONCE} tests at once; wait for one to end")]
    Tests,
    #[error("this merchant is making too many changes at once; send fewer at a time")]
    Requests,
}

impl Allowance {
    /// An unused allowance, whose hour begins at `now`.
    pub fn new(merchant_id: String, now: Time) -> Self {
        Self { merchant_id, hour_began: now, actions: 0, tests: Vec::new() }
    }

    /// When the count of actions starts again from zero.
    pub fn renews_at(&self) -> Time {
        self.hour_began + HOUR
    }

    /// Counts one action, or refuses it if the hour's actions are used up.
    pub fn spend(&mut self, now: Time) -> Result<(), Exceeded> {
        if now >= self.renews_at() {
            (self.hour_began, self.actions) = (now, 0);
        }
        if self.actions >= ACTIONS_PER_HOUR {
            return Err(Exceeded::Actions(self.renews_at()));
        }
        self.actions += 1;
        Ok(())
    }

    /// Takes a place for a test send, and counts it as an action. Beginning the same test again changes nothing.
    pub fn begin_test(&mut self, test: Uid, now: Time) -> Result<(), Exceeded> {
        if self.tests.contains(&test) {
            return Ok(());
        }
        self.tests.retain(|test| test.time() + LONGEST_TEST > now);
        if self.tests.len() >= TESTS_AT_ONCE {
            return Err(Exceeded::Tests);
        }
        self.spend(now)?;
        self.tests.push(test);
        Ok(())
    }

    /// Frees the test's place. It still counts as one of the hour's actions.
    pub fn end_test(&mut self, test: Uid) {
        self.tests.retain(|running| *running != test);
    }
}
