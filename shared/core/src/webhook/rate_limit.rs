//! A webhook's rate limit, shared by all senders.
//!
//! Two things work together. The **log** of recent sends is the limit itself. The **queue** gives each
//! waiting delivery its own slot, so that a backlog wakes once per delivery instead of polling.
//!
//! A sender is given a **window** in which its POST must start, and the log holds the window's end. A sender that
//! misses its window does not send. So the limit holds however slow anything is between the permit and the POST.

use crate::id::WebhookId;
use crate::time::Time;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A sender sleeps this long at most for a permit. Queues count in whole seconds, so without the
/// sleep every slot would start a little later than the last.
pub const MAX_SLEEP: Duration = Duration::from_secs(2);
/// The log groups sends into this many steps per period, which bounds its size.
const LOG_STEPS: u32 = 50;
/// The time that a sender gets to store its permit and claim its delivery.
const TIME_TO_CLAIM: Duration = Duration::from_millis(250);
/// A window stays open for one step of the log, and at most this long. That time is lost from each period.
const MAX_WINDOW: Duration = Duration::from_millis(200);
/// The time to claim and the window both double with each window that a delivery has missed, at most this often.
const MAX_DOUBLINGS: u8 = 6;
/// Deliveries come this late for their slot at most, unless the queue has a backlog.
const MAX_LATENESS: Duration = Duration::from_secs(120);
/// The gap between slots within a period, so that a large allowance does not wake all at once.
const MAX_SLOT_GAP: Duration = Duration::from_millis(10);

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
    /// Checks a limit that someone entered. The error continues a sentence that starts with the field's name.
    pub fn check(self) -> Result<Self, &'static str> {
        let valid = (1..=1_000_000).contains(&self.count) && (1..=86_400).contains(&self.per_seconds);
        valid.then_some(self).ok_or("needs a `count` from 1 to 1000000 and `per_seconds` from 1 to 86400")
    }

    fn period(self) -> Duration {
        Duration::from_secs(self.per_seconds.into())
    }

    fn step(self) -> Duration {
        self.period() / LOG_STEPS
    }

    fn window(self) -> Duration {
        self.step().min(MAX_WINDOW)
    }
}

/// A delivery's place in the queue.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub at: Time,
    /// The limit it was given under. A slot means nothing under another.
    pub limit: RateLimit,
    /// It came for its slot while the log was full, and kept its place. The next time, it goes to the back.
    pub postponed: bool,
    /// How many windows in a row the delivery has missed.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub missed: u8,
}

/// When a POST may start: from `opens_at`, and before `closes_at`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub opens_at: Time,
    pub closes_at: Time,
    limit: RateLimit,
    missed: u8,
}

impl Window {
    /// For a delivery that was too late for this window. It asks again at once, and gets a longer one.
    pub fn missed(self, now: Time) -> Slot {
        Slot { at: now, limit: self.limit, postponed: false, missed: self.missed.saturating_add(1) }
    }
}

/// A limiter's answer to a delivery: send within this window, or wait for this slot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Permit {
    Send(Window),
    Wait(Slot),
}

/// The stored state of one webhook's rate limit: its log and its queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limiter {
    pub webhook: WebhookId,
    limit: RateLimit,
    /// Oldest first.
    log: Vec<Sends>,
    /// The start of the last period that has slots, and how many it has.
    #[serde(rename = "line")]
    queue: Option<(Time, u32)>,
}

/// How many sends started in one step, and the time by which they all had.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Sends(Time, u32);

impl Limiter {
    /// A limiter that has seen no sends.
    pub fn new(webhook: WebhookId, limit: RateLimit) -> Self {
        Self { webhook, limit, log: Vec::new(), queue: None }
    }

    /// Replaces a limiter whose log is lost. To be safe, it assumes that the limit has just been reached.
    pub fn full(webhook: WebhookId, limit: RateLimit, now: Time) -> Self {
        Self { log: vec![Sends(now, limit.count)], ..Self::new(webhook, limit) }
    }

    /// After this the limiter holds nothing that matters.
    pub fn idle_at(&self) -> Time {
        self.last_send().max(self.queue.map(|(start, _)| start)).unwrap_or_default() + self.limit.period()
    }

    /// Forgets the queue, whose deliveries are about to be woken ahead of their slots. Says whether there was one.
    pub fn clear_queue(&mut self) -> bool {
        self.queue.take().is_some()
    }

    /// Decides for a delivery that is due. `slot` is the one it was given earlier, if any.
    pub fn admit(&mut self, limit: RateLimit, slot: Option<Slot>, expires_at: Time, now: Time) -> Permit {
        // While anything waits, something is sent in every period. If not, the deliveries in the queue are gone.
        let deserted = self.last_send().is_none_or(|at| at + limit.period() + MAX_LATENESS < now);
        if self.limit != limit || deserted {
            (self.limit, self.queue) = (limit, None);
        }
        let latest = self.last_send();
        self.log.retain(|sends| sends.0 + limit.period() > now || Some(sends.0) == latest);

        let slot = slot.filter(|slot| slot.limit == limit);
        let missed = slot.map_or(0, |slot| slot.missed);
        let queue_is_empty = self.queue.is_none_or(|(start, _)| start <= now);
        let opens_at = self.opens_at(now);
        match slot {
            _ if (slot.is_some() || queue_is_empty) && opens_at.since(now) <= MAX_SLEEP => {
                let patience = 1 << missed.min(MAX_DOUBLINGS);
                let closes_at = opens_at.max(now + TIME_TO_CLAIM * patience) + limit.window() * patience;
                self.record(closes_at);
                Permit::Send(Window { opens_at, closes_at, limit, missed })
            }
            Some(slot) if !slot.postponed => Permit::Wait(Slot { at: opens_at, postponed: true, ..slot }),
            _ => Permit::Wait(Slot { at: self.next_slot(opens_at, expires_at), postponed: false, limit, missed }),
        }
    }

    /// Takes back a window in which nothing was sent. Never do this twice for one window.
    pub fn refund(&mut self, window: Window) {
        let step = self.limit.step();
        let logged = self.log.iter_mut().find(|sends| sends.0.floor(step) == window.closes_at.floor(step));
        if let Some(sends) = logged.filter(|_| self.limit == window.limit) {
            sends.1 = sends.1.saturating_sub(1);
        }
    }

    fn last_send(&self) -> Option<Time> {
        self.log.last().map(|sends| sends.0)
    }

    /// When fewer than `count` logged sends lie within one period.
    fn opens_at(&self, now: Time) -> Time {
        let mut newer = 0;
        let blocking = self.log.iter().rev().find(|sends| {
            newer += sends.1;
            newer >= self.limit.count
        });
        blocking.map_or(now, |sends| sends.0 + self.limit.period()).max(now)
    }

    /// Sends of one step are logged at the time of the last, which errs on the side of the limit.
    fn record(&mut self, at: Time) {
        let step = self.limit.step();
        match self.log.binary_search_by_key(&at.floor(step), |sends| sends.0.floor(step)) {
            Ok(found) => self.log[found] = Sends(at.max(self.log[found].0), self.log[found].1 + 1),
            Err(place) => self.log.insert(place, Sends(at, 1)),
        }
    }

    /// A delivery that would expire before its slot takes no place in the queue. It waits, in case the limit changes.
    fn next_slot(&mut self, opens_at: Time, expires_at: Time) -> Time {
        let (period, count) = (self.limit.period() + self.limit.window(), self.limit.count);
        let (start, taken) = match self.queue {
            Some((start, taken)) if taken < count && start + period > opens_at => (start, taken),
            Some((start, _)) => ((start + period).max(opens_at), 0),
            None => (opens_at, 0),
        };
        let slot = (start + (self.limit.period() / count).min(MAX_SLOT_GAP) * taken).max(opens_at);
        if slot + MAX_LATENESS >= expires_at {
            return expires_at;
        }
        self.queue = Some((start, taken + 1));
        slot
    }
}
