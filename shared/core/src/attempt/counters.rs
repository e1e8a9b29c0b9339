//! Counts of attempts for the dashboard.

use crate::attempt::{Attempt, DeliveryStatus, ErrorClass};
use std::collections::BTreeMap;

/// The upper bounds of the latency buckets. The last one takes everything slower.
pub const LATENCY_BOUNDS_MS: [u32; 9] = [25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000];

/// Named counters, which the store adds up as they are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AttemptCounters(pub BTreeMap<String, u64>);

impl AttemptCounters {
    /// Counts the attempt under its status, its error class if it failed, and its latency bucket.
    pub fn count(&mut self, attempt: &Attempt) {
        self.add(attempt.status.as_str(), 1);
        if let Some(class) = attempt.outcome.class() {
            self.add(&format!("c_{class}"), 1);
        }
        let bound = LATENCY_BOUNDS_MS.into_iter().find(|bound| attempt.latency_ms <= *bound);
        self.add(&format!("l_{}", bound.unwrap_or(10_000)), 1);
    }

    /// Adds to a counter by its stored name, such as `c_timeout`.
    pub fn add(&mut self, name: &str, count: u64) {
        *self.0.entry(name.to_owned()).or_default() += count;
    }

    /// Adds each of `other`'s counters to these.
    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(name, count)| self.add(name, *count));
    }

    /// How many attempts left their delivery in `status`.
    pub fn ended_as(&self, status: DeliveryStatus) -> u64 {
        self.get(status.as_str())
    }

    /// How many attempts failed with `class`.
    pub fn failed_with(&self, class: ErrorClass) -> u64 {
        self.get(&format!("c_{class}"))
    }

    /// How many attempts are in the bucket that ends at `bound_ms`, one of [`LATENCY_BOUNDS_MS`]. It is not cumulative.
    pub fn took_up_to(&self, bound_ms: u32) -> u64 {
        self.get(&format!("l_{bound_ms}"))
    }

    fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or_default()
    }
}
