//! A webhook's rate limit, shared by all senders.
//!
//! Two things work together. The **log** of recent sends is the limit itself. The **line** gives each
//! waiting row its own turn, so that a backlog wakes once per row instead of polling.

use crate::id::WebhookId;
use crate::time::Time;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A sender sleeps this long at most for a permit. Queues count in whole seconds, so without the
/// sleep every turn would start a little later than the last.
pub const MAX_NAP: Duration = Duration::from_secs(2);
/// The log groups sends into this many steps per period, which bounds its size.
const LOG_STEPS: u32 = 50;
/// The gap between turns within a period, so that a large allowance does not wake all at once.
const MAX_TURN_GAP: Duration = Duration::from_millis(10);

/// At most `count` POSTs start in any `per_seconds` seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RateLimit {
    #[schema(minimum = 1, maximum = 1_000_000)]
    pub count: u32,
    #[schema(minimum = 1, maximum = 86_400)]
    pub per_seconds: u32,
}

impl RateLimit {
    pub fn check(self) -> Result<Self, &'static str> {
        let valid = (1..=1_000_000).contains(&self.count) && (1..=86_400).contains(&self.per_seconds);
        valid.then_some(self).ok_or("needs a `count` from 1 to 1000000 and `per_seconds` from 1 to 86400")
    }

    fn period(self) -> Duration {
        Duration::from_secs(self.per_seconds.into())
    }
}

/// A row's place in the line.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub at: Time,
    /// The limit it was given under. A turn means nothing under another.
    pub limit: RateLimit,
    /// It already kept its place once when the log was full.
    pub postponed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Permit {
    SendAt(Time),
    Wait(Turn),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limiter {
    pub webhook: WebhookId,
    limit: RateLimit,
    /// Oldest first.
    log: Vec<Sends>,
    /// The start of the last period that has turns, and how many it has.
    line: Option<(Time, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Sends(Time, u32);

impl Limiter {
    pub fn new(webhook: WebhookId, limit: RateLimit) -> Self {
        Self { webhook, limit, log: Vec::new(), line: None }
    }

    /// After this the limiter holds nothing that matters.
    pub fn idle_at(&self) -> Time {
        let last_send = self.log.last().map(|sends| sends.0);
        last_send.max(self.line.map(|(start, _)| start)).unwrap_or_default() + self.limit.period()
    }

    /// Its rows are about to be woken out of turn. Says whether there was a line.
    pub fn clear_line(&mut self) -> bool {
        self.line.take().is_some()
    }

    /// Decides for a row that is due. `turn` is the one it was given earlier, if any.
    pub fn admit(&mut self, limit: RateLimit, turn: Option<Turn>, now: Time) -> Permit {
        if self.limit != limit {
            (self.limit, self.line) = (limit, None);
        }
        self.log.retain(|sends| sends.0 + limit.period() > now);
        let turn = turn.filter(|turn| turn.limit == limit);
        let line_is_empty = self.line.is_none_or(|(start, _)| start <= now);
        let opens_at = self.opens_at(now);
        match turn {
            _ if (turn.is_some() || line_is_empty) && opens_at.since(now) <= MAX_NAP => {
                self.record(opens_at);
                Permit::SendAt(opens_at)
            }
            Some(turn) if !turn.postponed => Permit::Wait(Turn { at: opens_at, postponed: true, limit }),
            _ => Permit::Wait(Turn { at: self.next_turn(opens_at), postponed: false, limit }),
        }
    }

    /// When fewer than `count` logged sends lie within one period.
    fn opens_at(&self, now: Time) -> Time {
        let mut newer = 0;
        let blocking = self.log.iter().rev().find(|sends| {
            newer += sends.1;
            newer >= self.limit.count
        });
        let latest = self.log.last().map_or(now, |sends| sends.0);
        blocking.map_or(now, |sends| sends.0 + self.limit.period()).max(now).max(latest)
    }

    /// Sends of one step are logged at the time of the last, which errs on the side of the limit.
    fn record(&mut self, at: Time) {
        let step = self.limit.period() / LOG_STEPS;
        match self.log.last_mut() {
            Some(last) if last.0.floor(step) == at.floor(step) => *last = Sends(at, last.1 + 1),
            _ => self.log.push(Sends(at, 1)),
        }
    }

    fn next_turn(&mut self, opens_at: Time) -> Time {
        let (period, count) = (self.limit.period(), self.limit.count);
        let (start, taken) = match self.line {
            Some((start, taken)) if taken < count && start + period > opens_at => (start, taken),
            Some((start, _)) => ((start + period).max(opens_at), 0),
            None => (opens_at, 0),
        };
        self.line = Some((start, taken + 1));
        (start + (period / count).min(MAX_TURN_GAP) * taken).max(opens_at)
    }
}
