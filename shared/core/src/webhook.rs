//! A webhook, and the changes to it that the rules care about.

use crate::address::Party;
use crate::breaker::Breaker;
use crate::controls::{Controls, OAuth2};
use crate::id::WebhookId;
use crate::seal::DataKey;
use crate::signing::{LegacySignature, Secret};
use crate::subscription::Subscription;
use crate::time::{MINUTE, Time};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

const MAX_LANES: u8 = 64;

crate::named_enum! {
    pub enum DisabledReason {
        ConsecutiveFailures = "consecutive-failures",
        Manual = "manual",
        RotationRequired = "legacy-secret-rotation-required",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Active,
    Disabled {
        at: Time,
        reason: DisabledReason,
    },
    /// Kept until its rows have expired, since the ledger outlives it.
    Deleted {
        at: Time,
        keep_until: Time,
    },
}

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
    pub standing: Standing,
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
    /// How many index partitions its rows are spread over. It only grows.
    pub lanes: u8,
    /// Changes of standing that have yet to be announced.
    pub owed: Vec<Switch>,
    pub updated_at: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Disabler {
    pub party: Party,
    pub name: String,
}

/// The webhook was switched on (no reason) or off.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Switch {
    pub epoch: u32,
    pub at: Time,
    pub reason: Option<DisabledReason>,
}

/// Everything about a webhook that is never shown.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credentials {
    pub url: String,
    pub secret: Secret,
    /// Earlier secrets, each signing until its time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retiring: Vec<(Secret, Time)>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oauth2: Option<OAuth2>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub legacy_signature: Option<LegacySignature>,
    #[serde(default)]
    pub set_by: SetBy,
}

/// Who set each part of the [`Credentials`]. What was set before this was recorded counts as staff's.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SetBy {
    pub url: Party,
    pub oauth2: Party,
    /// The custom headers whose values a merchant gave.
    pub merchant_headers: Vec<String>,
}

impl Credentials {
    const MAX_RETIRING: usize = 4;

    pub fn new(secret: Secret) -> Self {
        Self {
            url: String::new(),
            secret,
            retiring: vec![],
            headers: BTreeMap::new(),
            oauth2: None,
            legacy_signature: None,
            set_by: SetBy::default(),
        }
    }

    /// No earlier secret outlasts the new grace, so a grace of zero revokes them all.
    pub fn rotate(&mut self, secret: Secret, grace: Duration, now: Time) {
        let old = std::mem::replace(&mut self.secret, secret);
        self.retiring.insert(0, (old, now + grace));
        self.retiring.iter_mut().for_each(|(_, until)| *until = (now + grace).min(*until));
        self.retiring.retain(|(secret, until)| *until > now && *secret != self.secret);
        self.retiring.truncate(Self::MAX_RETIRING);
    }

    pub fn signing_secrets(&self, now: Time) -> impl Iterator<Item = &Secret> {
        let retiring = self.retiring.iter().filter(move |(_, until)| *until > now).map(|(secret, _)| secret);
        std::iter::once(&self.secret).chain(retiring)
    }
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
            standing: Standing::Active,
            disabler: None,
            old_secret_signs_until: None,
            needs_rotation: false,
            epoch: 0,
            breaker: Breaker::default(),
            lanes: 1,
            owed: Vec::new(),
            updated_at: now,
        }
    }

    pub fn is_active(&self) -> bool {
        self.standing == Standing::Active
    }

    pub fn is_deleted(&self) -> bool {
        matches!(self.standing, Standing::Deleted { .. })
    }

    pub fn disabled(&self) -> Option<(Time, DisabledReason)> {
        match self.standing {
            Standing::Disabled { at, reason } => Some((at, reason)),
            _ => None,
        }
    }

    /// Where a manual disable does not say who made it, it counts as staff's.
    pub fn disabled_by(&self) -> Option<Party> {
        let (_, reason) = self.disabled()?;
        let recorded = self.disabler.as_ref().map(|disabler| disabler.party);
        recorded.or((reason == DisabledReason::Manual).then_some(Party::Staff))
    }

    pub fn credentials(&self, key: &DataKey) -> Option<Credentials> {
        key.open(&self.id.to_string(), &self.sealed)
    }

    pub fn seal(&mut self, credentials: &Credentials, key: &DataKey) {
        self.sealed = key.seal(&self.id.to_string(), credentials);
    }

    pub fn activate(&mut self, now: Time) {
        self.epoch += 1;
        self.breaker.reset(now);
        if !self.is_active() {
            self.standing = Standing::Active;
            self.owed.push(Switch { epoch: self.epoch, at: now, reason: None });
        }
    }

    /// A webhook that is already off keeps its reason.
    pub fn disable(&mut self, reason: DisabledReason, now: Time) {
        if self.is_active() {
            self.standing = Standing::Disabled { at: now, reason };
            self.owed.push(Switch { epoch: self.epoch, at: now, reason: Some(reason) });
        }
    }

    /// The URL or the secret changed, so earlier failures say nothing about what comes next.
    pub fn reconfigured(&mut self, now: Time) {
        self.epoch += 1;
        self.breaker.note_fix(now);
    }

    /// Spreads its rows over more index partitions, at most once a minute.
    pub fn widen(&mut self, now: Time) -> bool {
        let due = self.lanes < MAX_LANES && now.since(self.updated_at) >= MINUTE;
        if due {
            self.lanes *= 4;
        }
        due
    }
}
