//! Automatic deactivation: twenty failed deliveries in a row disable a webhook.
//!
//! The streak holds the deliveries' ids rather than a number, so counting one twice changes nothing.

use crate::attempt::{Attempt, Cause, ErrorClass};
use crate::id::DeliveryId;
use crate::time::{MINUTE, Time};
use serde::{Deserialize, Serialize};

/// How many failed deliveries in a row disable a webhook.
pub const THRESHOLD: usize = 20;

/// A webhook's recent health: its streak of failed deliveries, and the latest signs of a failure or a fix.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Breaker {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    streak: Vec<FailedDelivery>,
    /// Failed deliveries before this were followed by a success or an activation.
    #[serde(skip_serializing_if = "Option::is_none")]
    counting_since: Option<Time>,
    /// The latest recorded success, passing test, URL change or rotation.
    #[serde(skip_serializing_if = "Option::is_none")]
    fixed_at: Option<Time>,
    /// A replay failed, so the next success is worth a write: it is the evidence of a fix.
    #[serde(skip_serializing_if = "Option::is_none")]
    replay_failed_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_failure: Option<FailedAttempt>,
    /// Every attempt since this time has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    failing_since: Option<Time>,
}

/// The stretch of time in which a webhook last delivered nothing, and was then disabled.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    /// Whatever failed before this was followed by a success or an activation.
    pub after: Time,
    /// When the webhook was activated again.
    pub until: Time,
    /// How the endpoint was failing in the end, if it was.
    pub class: Option<ErrorClass>,
}

/// The latest failure noted on a webhook, which tells people why its endpoint is failing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedAttempt {
    pub delivery: DeliveryId,
    /// When it ended.
    pub at: Time,
    pub class: ErrorClass,
    pub cause: Option<Cause>,
}

/// A delivery that ended terminal or exhausted, with the times of its last attempt.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedDelivery {
    pub id: DeliveryId,
    pub started_at: Time,
    pub ended_at: Time,
}

/// A delivery that may have been sent alongside a streak.
pub struct Neighbour {
    pub delivered_at: Option<Time>,
    pub in_flight_since: Option<Time>,
}

/// What the deliveries around a full streak say about it.
#[derive(Debug, PartialEq)]
pub enum Review {
    Dead,
    /// One of them was delivered meanwhile, before there was a streak for its success to reset.
    Alive {
        succeeded_at: Time,
    },
    /// One of them is in flight, and may yet succeed.
    Undecided,
}

impl Breaker {
    /// How many deliveries have failed in a row, up to [`THRESHOLD`].
    pub fn consecutive_failures(&self) -> usize {
        self.streak.len()
    }

    /// The time of the first failure noted since the last success or activation, if there is one.
    pub fn failing_since(&self) -> Option<Time> {
        self.streak.iter().map(|failed| failed.ended_at).chain(self.failing_since).min()
    }

    /// The latest failure noted. A later success or an activation clears it.
    pub fn last_failure(&self) -> Option<FailedAttempt> {
        self.last_failure
    }

    /// Whether a success, a passing test, a URL change or a rotation was noted at or after `time`.
    pub fn fixed_since(&self, time: Time) -> bool {
        self.fixed_at.is_some_and(|fixed_at| fixed_at >= time)
    }

    /// It was fixed since `time`, and no failure has been noted after that.
    pub fn works_again_since(&self, time: Time) -> bool {
        self.fixed_since(self.last_failure.map_or(time, |failure| failure.at.max(time)))
    }

    /// Adds the delivery to the streak, unless it is in it, the streak is full, or a success or activation came later.
    pub fn note_failed_delivery(&mut self, failed: FailedDelivery) {
        let known = self.streak.iter().any(|known| known.id == failed.id);
        if !known && self.streak.len() < THRESHOLD && self.counting_since.is_none_or(|since| failed.ended_at > since) {
            self.streak.push(failed);
        }
    }

    /// Notes that the endpoint is failing, from the latest attempt of a delivery that has never arrived. Each change
    /// costs a write of the webhook, so a first attempt that will be retried is not news, nor is the same failure again
    /// within a minute.
    pub fn note_failure(&mut self, delivery: DeliveryId, attempt: &Attempt) {
        let Some(class) = attempt.outcome.class() else { return };
        let failure = FailedAttempt { delivery, at: attempt.ended_at(), class, cause: attempt.cause };
        let about_the_endpoint =
            class != ErrorClass::Interrupted && !(attempt.manual && class == ErrorClass::PayloadRejected);
        let outdated = self.counting_since >= Some(failure.at) || self.fixed_at > Some(attempt.started_at);
        let news = match self.last_failure {
            Some(last) if failure.at < last.at => false,
            Some(last) => {
                (last.class, last.cause) != (class, failure.cause)
                    || self.fixed_at > Some(last.at)
                    || failure.at.since(last.at) >= MINUTE
            }
            None if attempt.next_retry_at.is_none() => true,
            None => attempt.number > 1 && self.counting_since.is_none_or(|since| failure.at.since(since) >= MINUTE),
        };
        if about_the_endpoint && !outdated && news {
            self.last_failure = Some(failure);
            self.failing_since.get_or_insert(failure.at);
        }
    }

    /// Notes that a replay failed like the attempt before it, so that the next success is recorded as a fix.
    pub fn note_failed_replay(&mut self, at: Time) {
        self.replay_failed_at = self.replay_failed_at.max(Some(at));
    }

    /// Drops the failures up to `at`. It changes nothing on a healthy webhook, so that a success costs no write.
    pub fn note_success(&mut self, at: Time) {
        if self.failing_since().is_some_and(|since| since <= at)
            || self.replay_failed_at.is_some_and(|replay| replay <= at)
        {
            self.streak.retain(|failed| failed.ended_at > at);
            self.last_failure.take_if(|failure| failure.at <= at);
            self.failing_since = self.last_failure.map(|failure| failure.at);
            self.counting_since = self.counting_since.max(Some(at));
            self.note_fix(at);
        }
    }

    /// Notes a sign that the endpoint was fixed, such as a passing test. The streak stays as it is.
    pub fn note_fix(&mut self, at: Time) {
        self.fixed_at = self.fixed_at.max(Some(at));
        self.replay_failed_at.take_if(|failed| *failed <= at);
    }

    /// Starts counting afresh, and returns what came before.
    pub fn reset(&mut self, now: Time) -> Outage {
        self.streak.clear();
        self.failing_since = None;
        let class = self.last_failure.take().map(|failure| failure.class);
        Outage { after: self.counting_since.replace(now).unwrap_or_default(), until: now, class }
    }

    /// The first and last delivery of a full streak.
    pub fn full_span(&self) -> Option<(DeliveryId, DeliveryId)> {
        let ids = || self.streak.iter().map(|failed| failed.id);
        ids().min().zip(ids().max()).filter(|_| self.streak.len() >= THRESHOLD)
    }

    /// Concurrent senders can count twenty failed deliveries while the successes between them still see a healthy
    /// webhook. So before disabling it, look at the deliveries that were sent alongside.
    pub fn review(&self, neighbours: &[Neighbour], now: Time) -> Review {
        let began = self.streak.iter().map(|failed| failed.started_at).min().unwrap_or(now);
        let first_end = self.streak.iter().map(|failed| failed.ended_at).min().unwrap_or(now);
        let ended = self.streak.iter().map(|failed| failed.ended_at).max().unwrap_or(now);
        if let Some(at) = neighbours.iter().filter_map(|other| other.delivered_at).filter(|at| *at > began).max() {
            return Review::Alive { succeeded_at: at.max(first_end) };
        }
        let may_yet_succeed = |other: &Neighbour| other.in_flight_since.is_some_and(|since| since <= ended);
        if neighbours.iter().any(may_yet_succeed) { Review::Undecided } else { Review::Dead }
    }
}
