//! The partitions that can be listed. Whatever can be written fast is spread over several.

use crate::document::Table;
use hookledger_core::attempt::DeliveryStatus;
use hookledger_core::id::{DeliveryId, Uid, WebhookId};
use hookledger_core::webhook::DisabledReason;

pub(crate) const SHARDS: u8 = 16;
pub(crate) const SEARCH_SHARDS: u8 = 4;

/// Every index projects keys only, so a change to a document writes to none unless it moves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Index {
    Listed,
    Trouble,
    Attention,
    Due,
}

impl Index {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Listed => "listed",
            Self::Trouble => "trouble",
            Self::Attention => "attention",
            Self::Due => "due",
        }
    }

    /// The partition and sort attributes.
    pub(crate) fn attributes(self) -> (&'static str, &'static str) {
        match self {
            Self::Listed => ("lk", "o"),
            Self::Trouble => ("tk", "o"),
            Self::Attention => ("ak", "o"),
            Self::Due => ("dk", "dt"),
        }
    }
}

/// A list that one query can read: the items that share a partition key, in an index or in a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    pub(crate) table: Table,
    /// `None` for a partition of the table itself.
    pub(crate) index: Option<Index>,
    pub(crate) name: String,
}

impl Partition {
    fn of(table: Table, index: Option<Index>, name: String) -> Self {
        Self { table, index, name }
    }

    fn ledger(index: Index, name: String) -> Self {
        Self::of(Table::Ledger, Some(index), name)
    }

    /// All the shards of a partition.
    pub fn all(partition: impl Fn(u8) -> Self) -> Vec<Self> {
        (0..SHARDS).map(partition).collect()
    }

    /// All the shards of one of a webhook's partitions.
    pub fn shards(webhook: WebhookId, shards: u8, partition: fn(WebhookId, u8) -> Self) -> impl Iterator<Item = Self> {
        (0..shards).map(move |shard| partition(webhook, shard))
    }

    /// All of a webhook's deliveries in that shard. Markers of missed events are not among them.
    pub fn deliveries(webhook: WebhookId, shard: u8) -> Self {
        Self::ledger(Index::Listed, format!("{webhook}#{shard}"))
    }

    /// Deliveries whose latest result is a failure, retried or not.
    pub fn failing(webhook: WebhookId, shard: u8) -> Self {
        Self::ledger(Index::Attention, format!("{webhook}#failing#{shard}"))
    }

    /// The markers of the events that a webhook missed.
    pub fn missed(webhook: WebhookId, shard: u8) -> Self {
        Self::ledger(Index::Attention, format!("{webhook}#missed#{shard}"))
    }

    /// The missed events of every webhook.
    pub fn all_missed(shard: u8) -> Self {
        Self::ledger(Index::Trouble, format!("missed#{shard}"))
    }

    /// Pending deliveries in the queue of a rate limit.
    pub fn waiting(webhook: WebhookId, shard: u8) -> Self {
        Self::ledger(Index::Attention, format!("{webhook}#waiting#{shard}"))
    }

    /// Deliveries of every webhook that are `retry_scheduled`, `failed` or `undeliverable`.
    pub fn trouble(status: DeliveryStatus, shard: u8) -> Self {
        Self::ledger(Index::Trouble, format!("{status}#{shard}"))
    }

    /// Every merchant's webhooks, except the deleted ones.
    pub fn webhooks(shard: u8) -> Self {
        Self::ledger(Index::Listed, format!("webhooks#{shard}"))
    }

    /// A merchant's deleted webhooks, by the time of their deletion, for as long as their deliveries are retained.
    pub fn deleted_webhooks(merchant_id: &str) -> Self {
        Self::ledger(Index::Listed, format!("deleted#{}", Uid::hash(&[merchant_id.as_bytes()])))
    }

    /// The webhooks that are disabled for that reason.
    pub fn disabled(reason: DisabledReason) -> Self {
        Self::ledger(Index::Trouble, format!("disabled#{reason}"))
    }

    /// All API keys, by the time of their creation.
    pub fn keys() -> Self {
        Self::ledger(Index::Listed, "keys".into())
    }

    /// All jobs, running or ended.
    pub fn jobs() -> Self {
        Self::ledger(Index::Listed, "jobs".into())
    }

    /// The queue messages that ingest rejected.
    pub fn rejected(shard: u8) -> Self {
        Self::ledger(Index::Listed, format!("rejected#{shard}"))
    }

    /// What the sweeper watches, in the order it falls due.
    pub fn due(shard: u8) -> Self {
        Self::ledger(Index::Due, format!("rows#{shard}"))
    }

    /// The jobs and webhooks that the sweeper watches, kept apart so that no backlog of deliveries delays them.
    pub fn due_tasks() -> Self {
        Self::ledger(Index::Due, "chores".into())
    }

    /// Every shard of the search entries for one session or request id.
    pub fn search_entries(term: Uid) -> Vec<Self> {
        (0..SEARCH_SHARDS).map(|shard| Self::search_entry(term, shard)).collect()
    }

    pub(crate) fn search_entry(term: Uid, shard: u8) -> Self {
        Self::of(Table::Ledger, None, format!("mention#{term}#{shard}"))
    }

    /// All audit entries in that shard.
    pub fn audit(shard: u8) -> Self {
        Self::of(Table::Audit, Some(Index::Listed), format!("all#{shard}"))
    }

    /// The audit entries about a webhook or its deliveries. Read every shard, with [`Self::all`].
    pub fn audit_of_webhook(webhook: WebhookId, shard: u8) -> Self {
        Self::of(Table::Audit, Some(Index::Attention), format!("{webhook}#{shard}"))
    }

    /// The audit entries about one delivery.
    pub fn audit_of_delivery(delivery: DeliveryId) -> Self {
        Self::of(Table::Audit, None, delivery.to_string())
    }
}
