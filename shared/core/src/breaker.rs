//! Automatic deactivation: twenty lost deliveries in a row.
//!
//! The streak holds the deliveries' ids rather than a number, so counting one twice changes nothing.

use crate::cause::Cause;
use crate::dispatch::{Dispatch, State};
use crate::id::DispatchId;
use crate::time::Time;
use crate::verdict::ErrorClass;
use serde::{Deserialize, Serialize};

pub const THRESHOLD: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Breaker {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    streak: Vec<Loss>,
    /// Losses before this were followed by a success or an activation.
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
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedAttempt {
    pub delivery: DispatchId,
    /// When it ended.
    pub at: Time,
    pub class: ErrorClass,
    pub cause: Option<Cause>,
}

/// A delivery that ended terminal or exhausted, with the times of its last attempt.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    pub id: DispatchId,
    pub started_at: Time,
    pub ended_at: Time,
}

/// What the rows around a full streak say about it.
#[derive(Debug, PartialEq)]
pub enum Review {
    Dead,
    /// One of them was delivered meanwhile, and found nothing to reset.
    Alive {
        succeeded_at: Time,
    },
    /// One of them is in flight, and may yet succeed.
    Undecided,
}

impl Breaker {
    pub fn consecutive_failures(&self) -> usize {
        self.streak.len()
    }

    pub fn failing_since(&self) -> Option<Time> {
        self.streak.iter().map(|loss| loss.ended_at).min()
    }

    pub fn last_failure(&self) -> Option<FailedAttempt> {
        self.last_failure
    }

    pub fn fixed_since(&self, time: Time) -> bool {
        self.fixed_at.is_some_and(|fixed_at| fixed_at >= time)
    }

    pub fn note_loss(&mut self, loss: Loss) {
        let known = self.streak.iter().any(|known| known.id == loss.id);
        if !known && self.streak.len() < THRESHOLD && self.counting_since.is_none_or(|since| loss.ended_at > since) {
            self.streak.push(loss);
        }
    }

    pub fn note_failed_replay(&mut self, at: Time) {
        self.replay_failed_at = self.replay_failed_at.max(Some(at));
    }

    /// Changes nothing on a healthy webhook, so that a success costs no write.
    pub fn note_success(&mut self, at: Time) {
        if self.streak.iter().any(|loss| loss.ended_at <= at)
            || self.replay_failed_at.is_some_and(|failed| failed <= at)
        {
            self.streak.retain(|loss| loss.ended_at > at);
            self.counting_since = self.counting_since.max(Some(at));
            self.note_fix(at);
        }
    }

    pub fn note_fix(&mut self, at: Time) {
        self.fixed_at = self.fixed_at.max(Some(at));
        self.replay_failed_at.take_if(|failed| *failed <= at);
    }

    pub fn reset(&mut self, now: Time) {
        self.streak.clear();
        self.counting_since = Some(now);
    }

    /// The first and last row of a full streak.
    pub fn full_span(&self) -> Option<(DispatchId, DispatchId)> {
        let ids = || self.streak.iter().map(|loss| loss.id);
        ids().min().zip(ids().max()).filter(|_| self.streak.len() >= THRESHOLD)
    }

    /// Concurrent senders can count twenty losses while the successes between them still see a healthy
    /// webhook. So before disabling it, look at the rows that were sent alongside.
    pub fn review<'a>(&self, neighbours: impl Iterator<Item = &'a Dispatch> + Clone, now: Time) -> Review {
        let began = self.streak.iter().map(|loss| loss.started_at).min().unwrap_or(now);
        let ended = self.streak.iter().map(|loss| loss.ended_at).max().unwrap_or(now);
        if let Some(at) = neighbours.clone().filter_map(|row| row.delivered_at).filter(|at| *at > began).max() {
            return Review::Alive { succeeded_at: at.max(self.failing_since().unwrap_or(at)) };
        }
        let in_flight = |row: &Dispatch| matches!(&row.state, State::Delivering(lease) if lease.started_at <= ended && lease.is_live(now));
        if neighbours.into_iter().any(in_flight) { Review::Undecided } else { Review::Dead }
    }
}
