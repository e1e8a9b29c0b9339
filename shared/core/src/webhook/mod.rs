//! One merchant's subscription: where its events go, which ones, and whether it is switched on.
//!
//! - Its **controls** are the optional settings, and its **credentials** everything that is never shown.
//! - Its **breaker** counts failed deliveries, and disables it after twenty in a row.
//! - Its **epoch** rises with each fix, so that failures from before the fix do not count.
//!
//! It uses `access` and `attempt`.

pub mod address;
pub mod breaker;
pub mod controls;
pub mod credentials;
pub mod endpoint;
pub mod filter;
pub mod merchant;
pub mod rate_limit;
pub mod signing;
pub mod subscription;
pub mod token;
pub mod typed_events;

use crate::access::{Actor, Party};
use crate::id::{JobId, WebhookId};
use crate::outbox::Outbox;
use crate::seal::DataKey;
use crate::time::{MINUTE, Time};
use crate::webhook::breaker::{Breaker, Outage};
use crate::webhook::controls::Controls;
use crate::webhook::credentials::Credentials;
use crate::webhook::subscription::Subscription;
use serde::{Deserialize, Serialize};

const RECOVERIES_KEPT: usize = 8;
/// The most shards that one webhook's deliveries are spread over.
pub const MAX_SHARDS: u8 = 64;

crate::named_enum! {
    /// Why a webhook was disabled.
    pub enum DisabledReason {
        ConsecutiveFailures = "consecutive-failures",
        Manual = "manual",
        RotationRequired = "legacy-secret-rotation-required",
    }
}

/// Whether a webhook is active, disabled or deleted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Active,
    Disabled {
        at: Time,
        reason: DisabledReason,
    },
    /// Kept until its deliveries have expired, since the ledger outlives it.
    Deleted {
        at: Time,
        keep_until: Time,
    },
}

/// An endpoint's URL, with its secrets, event types, settings and status.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Webhook {
    pub id: WebhookId,
    pub merchant_id: String,
    pub merchant_name: Option<String>,
    pub description: Option<String>,
    pub external_id: Option<String>,
    /// As staff see it. The whole URL is in `sealed`.
    pub url: String,
    pub events: Subscription,
    pub controls: Controls,
    /// The [`Credentials`], encrypted.
    pub sealed: String,
    #[serde(rename = "standing")]
    pub status: Status,
    /// The person who switched it off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disabler: Option<Disabler>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_secret_signs_until: Option<Time>,
    /// It was imported without a usable secret.
    pub needs_rotation: bool,
    /// Rises with each activation, URL change and rotation. Failures claimed under an older one do not count.
    pub epoch: u32,
    pub breaker: Breaker,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_outage: Option<Outage>,
    /// The latest recover jobs, so that the marker of a missed event that is written late can find its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recoveries: Vec<Recovery>,
    /// When the latest job that releases its rate limit's queue starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release_at: Option<Time>,
    /// How many index partitions its deliveries are spread over. It only grows.
    #[serde(rename = "lanes")]
    pub shards: u8,
    /// Changes of status that have yet to be announced.
    #[serde(rename = "owed")]
    pub outbox: Outbox<StatusChange>,
    pub updated_at: Time,
}

/// The person who disabled a webhook or put it on hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Disabler {
    pub party: Party,
    pub name: String,
}

/// A recovery job that was started for a webhook.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Recovery {
    pub id: JobId,
    pub started_at: Time,
}

/// What a person's request to switch a webhook off did.
#[derive(Debug, PartialEq)]
pub enum SwitchedOff {
    Disabled,
    /// It was off already, and now only staff can switch it on.
    Held,
    Unchanged,
}

/// The webhook was activated, if `reason` is `None`, or else disabled.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StatusChange {
    pub epoch: u32,
    pub at: Time,
    pub reason: Option<DisabledReason>,
}

impl Webhook {
    /// Active and subscribed to everything, with no URL yet.
    pub fn new(merchant_id: String, now: Time) -> Self {
        Self {
            id: WebhookId::new(now),
            merchant_id,
            merchant_name: None,
            description: None,
            external_id: None,
            url: String::new(),
            events: Subscription::default(),
            controls: Controls::default(),
            sealed: String::new(),
            status: Status::Active,
            disabler: None,
            old_secret_signs_until: None,
            needs_rotation: false,
            epoch: 0,
            breaker: Breaker::default(),
            last_outage: None,
            recoveries: Vec::new(),
            release_at: None,
            shards: 1,
            outbox: Outbox::default(),
            updated_at: now,
        }
    }

    /// Whether events are sent to it: it is neither disabled nor deleted.
    pub fn is_active(&self) -> bool {
        self.status == Status::Active
    }

    /// Whether it was deleted, and is kept only until its deliveries expire.
    pub fn is_deleted(&self) -> bool {
        matches!(self.status, Status::Deleted { .. })
    }

    /// When and why it was disabled. `None` if it is active or deleted.
    pub fn disabled(&self) -> Option<(Time, DisabledReason)> {
        match self.status {
            Status::Disabled { at, reason } => Some((at, reason)),
            _ => None,
        }
    }

    /// Which party disabled it, or `None` if no person did. A manual disable that names nobody counts as staff's.
    pub fn disabled_by(&self) -> Option<Party> {
        let (_, reason) = self.disabled()?;
        let recorded = self.disabler.as_ref().map(|disabler| disabler.party);
        recorded.or((reason == DisabledReason::Manual).then_some(Party::Staff))
    }

    /// Decrypts its credentials. `None` if they are damaged, or were sealed with another key or for another webhook.
    pub fn credentials(&self, key: &DataKey) -> Option<Credentials> {
        key.open(&self.id.to_string(), &self.sealed)
    }

    /// Replaces its credentials, encrypted so that they open only for this webhook.
    pub fn seal(&mut self, credentials: &Credentials, key: &DataKey) {
        self.sealed = key.seal(&self.id.to_string(), credentials);
    }

    /// Makes it active, with no failures counted. The change is announced, unless its merchant had disabled it.
    pub fn activate(&mut self, now: Time) {
        self.epoch += 1;
        let outage = self.breaker.reset(now);
        if !self.is_active() {
            if self.disabled_by() != Some(Party::Merchant) {
                self.outbox.push(StatusChange { epoch: self.epoch, at: now, reason: None });
            }
            (self.status, self.disabler, self.last_outage) = (Status::Active, None, Some(outage));
        }
    }

    /// Disables it, and announces that. A webhook that is already disabled keeps its reason.
    pub fn disable(&mut self, reason: DisabledReason, now: Time) {
        if self.is_active() {
            self.status = Status::Disabled { at: now, reason };
            self.outbox.push(StatusChange { epoch: self.epoch, at: now, reason: Some(reason) });
        }
    }

    /// A person disables it, or staff put it on hold. A merchant's own choice is not announced.
    pub fn switch_off(&mut self, actor: &Actor, now: Time) -> SwitchedOff {
        let (party, reason) = (actor.party(), DisabledReason::Manual);
        let done = match (self.is_active(), party) {
            (true, _) => SwitchedOff::Disabled,
            (false, Party::Staff) if self.disabled_by() != Some(Party::Staff) => SwitchedOff::Held,
            (false, _) => return SwitchedOff::Unchanged,
        };
        if party == Party::Staff && (self.is_active() || self.disabled_by() == Some(Party::Merchant)) {
            self.outbox.push(StatusChange { epoch: self.epoch, at: now, reason: Some(reason) });
        }
        if self.is_active() {
            self.status = Status::Disabled { at: now, reason };
        }
        self.disabler = Some(Disabler { party, name: actor.name.clone() });
        done
    }

    /// Remembers that a recovery has started. Only the latest few are kept.
    pub fn note_recovery(&mut self, id: JobId, now: Time) {
        self.recoveries.retain(|known| known.id != id);
        self.recoveries.insert(0, Recovery { id, started_at: now });
        self.recoveries.truncate(RECOVERIES_KEPT);
    }

    /// The rate limit has changed. Returns when a new job should release the deliveries that wait, unless one is still
    /// to start. Each job wakes the whole queue, so a merchant gets one a minute.
    pub fn plan_release(&mut self, party: Party, now: Time) -> Option<Time> {
        let start = match (party, self.release_at) {
            (Party::Merchant, Some(planned)) if planned > now => return None,
            (Party::Merchant, Some(last)) => now.max(last + MINUTE),
            _ => now,
        };
        self.release_at = Some(start);
        Some(start)
    }

    /// The URL or the secret changed, so earlier failures say nothing about what comes next.
    pub fn reconfigured(&mut self, now: Time) {
        self.epoch += 1;
        self.breaker.note_fix(now);
    }

    /// Spreads its deliveries over four times as many shards. Returns `false`, and changes nothing, if it has
    /// [`MAX_SHARDS`] or was updated in the past minute.
    pub fn widen(&mut self, now: Time) -> bool {
        let due = self.shards < MAX_SHARDS && now.since(self.updated_at) >= MINUTE;
        if due {
            self.shards *= 4;
        }
        due
    }
}
