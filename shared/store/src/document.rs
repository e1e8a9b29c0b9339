//! Where each kind of document lives, which partitions list it, and when it is deleted.

use crate::partition::{Partition, SEARCH_SHARDS, SHARDS};
use hookledger_core::access::allowance::Allowance;
use hookledger_core::access::receipt::{Receipt, SubjectLock};
use hookledger_core::access::{ApiKey, EndedSession, KeyName};
use hookledger_core::attempt::DeliveryStatus;
use hookledger_core::audit::AuditEntry;
use hookledger_core::delivery::{Delivery, State};
use hookledger_core::event::rejected::{Rejected, RejectedPart};
use hookledger_core::event::{Event, EventKey, SearchEntry};
use hookledger_core::id::{DeliveryId, JobId, KeyId, RejectedId, Uid, WebhookId};
use hookledger_core::job::{Job, JobPage};
use hookledger_core::time::{MINUTE, Time};
use hookledger_core::webhook::merchant::{CountShard, Merchant};
use hookledger_core::webhook::rate_limit::Limiter;
use hookledger_core::webhook::{Status, Webhook};
use serde::{Serialize, de::DeserializeOwned};
use std::ops::Deref;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Table {
    Ledger,
    Audit,
}

/// Where one item is: its table, partition key and sort key. Ids and event keys convert into one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub(crate) table: Table,
    pub(crate) partition: String,
    pub(crate) sort: String,
}

impl Key {
    pub(crate) fn ledger(partition: impl ToString, sort: impl ToString) -> Self {
        Self { table: Table::Ledger, partition: partition.to_string(), sort: sort.to_string() }
    }

    fn alone(partition: impl ToString) -> Self {
        Self::ledger(partition, "-")
    }

    /// The key of a merchant's list of webhooks.
    pub fn merchant(id: &str) -> Self {
        Self::alone(format_args!("merchant#{}", Uid::hash(&[id.as_bytes()])))
    }

    /// The key that reserves an API key's name. It ignores case, since `Ann` and `ann` would be confused in the audit.
    pub fn key_name(name: &str) -> Self {
        Self::alone(format_args!("name#{}", Uid::hash(&[name.to_lowercase().as_bytes()])))
    }

    /// The key of the record that a session was signed out.
    pub fn ended_session(id: Uid) -> Self {
        Self::alone(format_args!("ended#{id}"))
    }

    /// The key of a form's receipt.
    pub fn receipt(form: Uid) -> Self {
        Self::alone(format_args!("form#{form}"))
    }

    /// The key of the lock that a form holds on what it is changing.
    pub fn subject_lock(subject: Uid) -> Self {
        Self::alone(format_args!("lock#{subject}"))
    }

    /// The key of one shard of the webhook counts.
    pub fn counts(shard: u8) -> Self {
        Self::alone(format_args!("census#{shard}"))
    }

    /// The key of a webhook's rate limiter.
    pub fn limiter(webhook: WebhookId) -> Self {
        Self::alone(format_args!("limiter#{webhook}"))
    }

    /// The key of what a merchant has used of its allowance.
    pub fn allowance(merchant_id: &str) -> Self {
        Self::alone(format_args!("allowance#{}", Uid::hash(&[merchant_id.as_bytes()])))
    }

    /// The key of a page that a job has worked through.
    pub fn job_page(job: JobId, number: u32) -> Self {
        Self::ledger(format_args!("pages#{job}"), number)
    }

    /// The key of one piece of a rejected message's body.
    pub fn rejected_part(of: RejectedId, index: usize) -> Self {
        Self::ledger(of, index)
    }

    /// The id of the document, if it is of that kind.
    pub fn id<I: std::str::FromStr>(&self) -> Option<I> {
        self.partition.parse().ok()
    }

    /// Whether it is an event's key. Those hold a hash, so [`Self::id`] cannot tell.
    pub fn is_event(&self) -> bool {
        self.partition.starts_with("e#")
    }
}

impl From<EventKey> for Key {
    fn from(EventKey(id, source): EventKey) -> Self {
        Self::ledger(format_args!("e#{id}"), source.map_or("-".into(), |source| source.to_string()))
    }
}

macro_rules! keyed_by_id {
    ($($id:ty),+) => {$(
        impl From<$id> for Key {
            fn from(id: $id) -> Self {
                Self::alone(id)
            }
        }
    )+};
}

keyed_by_id!(DeliveryId, WebhookId, JobId, KeyId, RejectedId);

/// A document as it was read.
#[derive(Clone, Debug)]
pub struct Stored<T> {
    pub value: T,
    pub(crate) version: String,
}

impl<T> Stored<T> {
    /// Changes with every write.
    pub fn version(&self) -> &str {
        &self.version
    }
}

impl<T> Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// Which index partitions list a document, and when it expires.
#[derive(Default)]
pub struct Placement {
    /// Each partition that lists it, with its position there.
    pub(crate) partitions: Vec<(Partition, Uid)>,
    pub(crate) expires_at: Option<Time>,
}

impl Placement {
    pub(crate) fn expiring(at: Time) -> Self {
        Self { partitions: Vec::new(), expires_at: Some(at) }
    }

    fn on(mut self, partition: impl Into<Option<Partition>>, order: Uid) -> Self {
        self.partitions.extend(partition.into().map(|partition| (partition, order)));
        self
    }
}

/// A value that is stored as one item.
pub trait Document: Clone + Serialize + DeserializeOwned + Send + Sync {
    /// Where it is stored. This must never change.
    fn key(&self) -> Key;

    /// Where it is listed and when it expires, given its present state. By default, nowhere and never.
    fn placement(&self) -> Placement {
        Placement::default()
    }
}

impl Document for Delivery {
    fn key(&self) -> Key {
        self.id.into()
    }

    fn placement(&self) -> Placement {
        let (id, webhook, shard) = (self.id.0, self.webhook, self.shard);
        let placement = Placement::expiring(self.event.expires_at);
        if self.is_marker() && self.unwanted {
            return placement;
        }
        if self.is_marker() {
            return placement.on(Partition::missed(webhook, shard), id).on(Partition::all_missed(id.shard(SHARDS)), id);
        }
        // A retry in flight stays where it was, since each move costs index writes.
        let trouble = self.last_error.map(|_| match self.state {
            State::Delivering(_) => DeliveryStatus::RetryScheduled,
            _ => self.delivery_status(),
        });
        let attention = trouble
            .map(|_| Partition::failing(webhook, shard))
            .or(self.slot.map(|_| Partition::waiting(webhook, shard)));
        placement
            .on(Partition::deliveries(webhook, shard), id)
            .on(trouble.map(|status| Partition::trouble(status, id.shard(SHARDS))), id)
            .on(attention, id)
            .on(self.sweep_at.map(|_| Partition::due(id.shard(SHARDS))), id.at(self.sweep_at.unwrap_or_default()))
    }
}

impl Document for Webhook {
    fn key(&self) -> Key {
        self.id.into()
    }

    fn placement(&self) -> Placement {
        let id = self.id.0;
        let placement = match self.status {
            Status::Deleted { at, keep_until } => {
                Placement::expiring(keep_until).on(Partition::deleted_webhooks(&self.merchant_id), id.at(at))
            }
            _ => Placement::default().on(Partition::webhooks(id.shard(SHARDS)), id),
        };
        let pending_since = self.outbox.entries().first().map(|change| change.at);
        placement
            .on(self.disabled().map(|(_, reason)| Partition::disabled(reason)), id)
            .on(pending_since.map(|_| Partition::due_tasks()), id.at(pending_since.unwrap_or_default() + MINUTE))
    }
}

impl Document for Job {
    fn key(&self) -> Key {
        self.id.into()
    }

    fn placement(&self) -> Placement {
        let unfinished = self.has_work_left();
        Placement::expiring(self.expires_at)
            .on(Partition::jobs(), self.id.0)
            .on(unfinished.then(Partition::due_tasks), self.id.0)
    }
}

impl Document for Event {
    fn key(&self) -> Key {
        self.header.key().into()
    }

    fn placement(&self) -> Placement {
        Placement::expiring(self.header.expires_at)
    }
}

impl Document for SearchEntry {
    fn key(&self) -> Key {
        Key::ledger(Partition::search_entry(self.term, self.order.shard(SEARCH_SHARDS)).name, self.order)
    }

    fn placement(&self) -> Placement {
        Placement::expiring(self.expires_at)
    }
}

impl Document for AuditEntry {
    fn key(&self) -> Key {
        let partition = self
            .delivery_id
            .map_or_else(|| self.id.to_string(), |delivery| Partition::audit_of_delivery(delivery).name);
        Key { table: Table::Audit, partition, sort: self.id.0.to_string() }
    }

    fn placement(&self) -> Placement {
        let (id, shard) = (self.id.0, self.id.0.shard(SHARDS));
        let by_webhook = self.webhook_id.map(|webhook| Partition::audit_of_webhook(webhook, shard));
        Placement::default().on(Partition::audit(shard), id).on(by_webhook, id)
    }
}

impl Document for ApiKey {
    fn key(&self) -> Key {
        self.id.into()
    }

    fn placement(&self) -> Placement {
        Placement::default().on(Partition::keys(), self.id.0.at(self.created_at))
    }
}

impl Document for Rejected {
    fn key(&self) -> Key {
        self.id.into()
    }

    fn placement(&self) -> Placement {
        Placement::expiring(self.expires_at).on(Partition::rejected(self.id.0.shard(SHARDS)), self.id.0)
    }
}

impl Document for RejectedPart {
    fn key(&self) -> Key {
        Key::rejected_part(self.of, self.index)
    }

    fn placement(&self) -> Placement {
        Placement::expiring(self.expires_at)
    }
}

impl Document for Limiter {
    fn key(&self) -> Key {
        Key::limiter(self.webhook)
    }

    fn placement(&self) -> Placement {
        Placement::expiring(self.idle_at())
    }
}

impl Document for Allowance {
    fn key(&self) -> Key {
        Key::allowance(&self.merchant_id)
    }

    fn placement(&self) -> Placement {
        Placement::expiring(self.renews_at())
    }
}

impl Document for JobPage {
    fn key(&self) -> Key {
        Key::job_page(self.job, self.number)
    }

    fn placement(&self) -> Placement {
        Placement::expiring(self.expires_at)
    }
}

impl Document for Merchant {
    fn key(&self) -> Key {
        Key::merchant(&self.id)
    }
}

impl Document for CountShard {
    fn key(&self) -> Key {
        Key::counts(self.shard)
    }
}

impl Document for KeyName {
    fn key(&self) -> Key {
        Key::key_name(&self.name)
    }
}

impl Document for EndedSession {
    fn key(&self) -> Key {
        Key::ended_session(self.id)
    }

    fn placement(&self) -> Placement {
        Placement::expiring(self.expires_at)
    }
}

impl Document for Receipt {
    fn key(&self) -> Key {
        Key::receipt(self.id)
    }

    fn placement(&self) -> Placement {
        Placement::expiring(self.expires_at)
    }
}

impl Document for SubjectLock {
    fn key(&self) -> Key {
        Key::subject_lock(self.subject)
    }

    fn placement(&self) -> Placement {
        Placement::expiring(self.expires_at)
    }
}
