//! One event on its way to one webhook. [`transition`] is the state machine that moves it.
//!
//! - A **marker** stands for an event that a webhook missed. A recovery turns it into a delivery.
//! - A **lease** is the right to make one POST and record its result.
//! - The **generation** rises whenever a delivery needs a new wake-up, which makes the earlier ones stale.
//! - A **replay** is an attempt that an operator asked for.
//! - The **outbox** holds what must follow from a result. It is written with the result, and flushed afterwards.
//!
//! It uses `event`, `webhook`, `attempt` and `audit`.

mod audit;
pub mod backoff;
pub mod outbound;
pub mod replay;
pub mod transition;

use crate::attempt::{Attempt, DeliveryStatus, ErrorClass, LedgerStatus};
use crate::audit::AuditEntry;
use crate::event::{Event, Header, Route, Target};
use crate::id::{ApprovalId, DeliveryId, JobId, Uid, WebhookId};
use crate::is_default;
use crate::outbox::Outbox;
use crate::time::Time;
use crate::webhook::breaker::{FailedDelivery, Neighbour};
use crate::webhook::rate_limit::Slot;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Longer than the sender's timeout, so an expired lease has no living holder.
pub const LEASE: Duration = Duration::from_secs(45);

/// Where a delivery stands. The API's two sets of status names are both derived from this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Not a delivery, but a marker of an event that was held back from the webhook. Only a recovery sends it.
    Missed,
    Pending,
    Delivering(Lease),
    Delivered,
    RetryScheduled {
        at: Time,
    },
    /// No retry follows. `repeated` means the same error class as the attempt before, such as a second `404`.
    Failed {
        repeated: bool,
    },
    /// The last attempt failed in a way that is worth a retry, but the retries are used up.
    Exhausted,
}

/// The right to make one POST and record its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub token: Uid,
    #[serde(rename = "at")]
    pub started_at: Time,
    /// The webhook's epoch and URL when it was taken.
    pub epoch: u32,
    pub url: String,
}

impl Lease {
    /// When another sender may assume that the holder has died.
    pub fn ends_at(&self) -> Time {
        self.started_at + LEASE
    }

    /// Whether its holder may still be at work.
    pub fn is_live(&self, now: Time) -> bool {
        self.ends_at() > now
    }
}

/// One event on its way to one webhook, with its state and its attempts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    pub id: DeliveryId,
    #[serde(rename = "w")]
    pub webhook: WebhookId,
    #[serde(rename = "e")]
    pub event: Header,
    #[serde(rename = "hash")]
    pub payload_hash: String,
    #[serde(rename = "lane", default, skip_serializing_if = "is_default")]
    pub shard: u8,
    pub state: State,
    /// Set on a marker when nobody knows yet whether the webhook wants the event.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undecided: bool,
    /// Set on such a marker once a recovery has found that the webhook does not want the event.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unwanted: bool,
    /// Rises whenever the delivery needs a new wake-up, which makes the earlier ones stale.
    #[serde(rename = "gen", default, skip_serializing_if = "is_default")]
    pub generation: u32,
    #[serde(rename = "at")]
    pub updated_at: Time,
    /// POSTs in its whole life, the one in flight included.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: u32,
    /// Those of them that no operator asked for.
    #[serde(rename = "auto", default, skip_serializing_if = "is_default")]
    pub automatic_attempts: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub client_errors: u8,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Attempt>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_error: Option<ErrorClass>,
    #[serde(rename = "done", default, skip_serializing_if = "Option::is_none")]
    pub delivered_at: Option<Time>,
    /// It has counted towards its webhook's deactivation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counted: bool,
    /// The statuses for which the service has published its own event.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub announced: Vec<DeliveryStatus>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub manual: Manual,
    /// Its place in the queue of a rate limit.
    #[serde(rename = "turn", default, skip_serializing_if = "Option::is_none")]
    pub slot: Option<Slot>,
    #[serde(rename = "owed", default, skip_serializing_if = "Outbox::is_empty")]
    pub outbox: Outbox<Effect>,
    /// When the sweeper assumes that its wake-up was lost. `None` on a first send, which its queue message covers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sweep_at: Option<Time>,
    /// How often the sweeper has found this generation unfinished.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sweeps: u32,
}

/// What operators have done to a delivery.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manual {
    pub replays: u32,
    /// The times of the latest replays, as many as the cap.
    pub recent: Vec<Time>,
    /// The audit entry of a replay that has not ended yet.
    pub open: Option<Box<AuditEntry>>,
    /// When the latest replay failed like the attempt before it.
    pub failed_alike_at: Option<Time>,
    /// The unspent approvals, with the time each expires.
    pub approvals: Vec<(ApprovalId, Time)>,
    /// The latest jobs that queued it, and whether it was a missed event then.
    pub jobs: Vec<(JobId, bool)>,
}

/// What must follow from a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Add the delivery to its webhook's streak of failures, if the webhook's epoch is still this one.
    Count {
        #[serde(rename = "loss")]
        failed: FailedDelivery,
        epoch: u32,
    },
    /// Tell the webhook's breaker that a replay failed like the attempt before it.
    FailedReplay {
        at: Time,
    },
    Audit(Box<AuditEntry>),
    /// Publish the service's own event about the failed delivery.
    Announce {
        status: DeliveryStatus,
        class: ErrorClass,
        attempts: u32,
    },
}

impl Delivery {
    /// A pending delivery if the target's route is [`Route::Send`], and otherwise a marker.
    pub fn new(event: &Event, target: &Target, payload_hash: &str) -> Self {
        Self {
            id: event.delivery_id(target.webhook),
            webhook: target.webhook,
            event: event.header.clone(),
            payload_hash: payload_hash.to_owned(),
            shard: target.shard,
            state: if target.route == Route::Send { State::Pending } else { State::Missed },
            undecided: target.route == Route::Undecided,
            unwanted: false,
            generation: 0,
            updated_at: event.created_at,
            attempts: 0,
            automatic_attempts: 0,
            client_errors: 0,
            history: Vec::new(),
            last_error: None,
            delivered_at: None,
            counted: false,
            announced: Vec::new(),
            manual: Manual::default(),
            slot: None,
            outbox: Outbox::default(),
            sweep_at: None,
            sweeps: 0,
        }
    }

    /// The event's time.
    pub fn created_at(&self) -> Time {
        self.id.0.time()
    }

    /// The public id of its attempt with that number. The first attempt is number 1.
    pub fn attempt_id(&self, number: u32) -> String {
        format!("att_{}_{number}", self.id.0)
    }

    /// Whether it only stands for a missed event, and is not a delivery yet.
    pub fn is_marker(&self) -> bool {
        self.state == State::Missed
    }

    /// Whether its event is past its retention, so that it can no longer be sent.
    pub fn is_expired(&self, now: Time) -> bool {
        self.event.expires_at <= now
    }

    /// Whether it is queued, in flight or waiting for a retry. A marker is none of these.
    pub fn is_unfinished(&self) -> bool {
        matches!(self.state, State::Pending | State::Delivering(_) | State::RetryScheduled { .. })
    }

    /// When the scheduled retry is due, or its rate limit's slot if that is later. `None` if no retry is scheduled.
    pub fn next_retry_at(&self) -> Option<Time> {
        match self.state {
            State::RetryScheduled { at } => Some(self.slot.map_or(at, |slot| slot.at.max(at))),
            _ => None,
        }
    }

    /// What the breaker needs to know of this delivery to review a streak of failures.
    pub fn as_neighbour(&self, now: Time) -> Neighbour {
        let in_flight_since = match &self.state {
            State::Delivering(lease) if lease.is_live(now) => Some(lease.started_at),
            _ => None,
        };
        Neighbour { delivered_at: self.delivered_at, in_flight_since }
    }

    /// Its status in the ledger view.
    pub fn ledger_status(&self) -> LedgerStatus {
        match self.state {
            State::Missed | State::Pending => LedgerStatus::Pending,
            State::Delivering(_) => LedgerStatus::Delivering,
            State::Delivered => LedgerStatus::Success,
            State::RetryScheduled { .. } | State::Failed { .. } => LedgerStatus::Error,
            State::Exhausted => LedgerStatus::Exhausted,
        }
    }

    /// Its status in the merchant view.
    pub fn delivery_status(&self) -> DeliveryStatus {
        match self.state {
            State::Missed | State::Pending => DeliveryStatus::Queued,
            State::Delivering(_) => DeliveryStatus::Sending,
            State::Delivered => DeliveryStatus::Delivered,
            State::RetryScheduled { .. } => DeliveryStatus::RetryScheduled,
            State::Failed { repeated: false } => DeliveryStatus::Failed,
            State::Failed { repeated: true } | State::Exhausted => DeliveryStatus::Undeliverable,
        }
    }
}
