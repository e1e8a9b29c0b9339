//! The partitions that can be listed. Whatever can be written fast is spread over several.

use crate::document::Table;
use hookledger_core::attempt::DeliveryStatus;
use hookledger_core::id::{DispatchId, Uid, WebhookId};
use hookledger_core::webhook::DisabledReason;

pub(crate) const SHARDS: u8 = 16;
pub(crate) const MENTION_SHARDS: u8 = 4;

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

#[derive(Clone, Debug, PartialEq)]
pub struct Shelf {
    pub(crate) table: Table,
    /// `None` for a partition of the table itself.
    pub(crate) index: Option<Index>,
    pub(crate) name: String,
}

impl Shelf {
    fn of(table: Table, index: Option<Index>, name: String) -> Self {
        Self { table, index, name }
    }

    fn ledger(index: Index, name: String) -> Self {
        Self::of(Table::Ledger, Some(index), name)
    }

    /// All the shards of a shelf.
    pub fn all(shelf: impl Fn(u8) -> Self) -> Vec<Self> {
        (0..SHARDS).map(shelf).collect()
    }

    /// All the lanes of one of a webhook's shelves.
    pub fn lanes(webhook: WebhookId, lanes: u8, shelf: fn(WebhookId, u8) -> Self) -> impl Iterator<Item = Self> {
        (0..lanes).map(move |lane| shelf(webhook, lane))
    }

    pub fn rows(webhook: WebhookId, lane: u8) -> Self {
        Self::ledger(Index::Listed, format!("{webhook}#{lane}"))
    }

    /// Rows whose latest result is a failure, retried or not.
    pub fn failing(webhook: WebhookId, lane: u8) -> Self {
        Self::ledger(Index::Attention, format!("{webhook}#failing#{lane}"))
    }

    pub fn missed(webhook: WebhookId, lane: u8) -> Self {
        Self::ledger(Index::Attention, format!("{webhook}#missed#{lane}"))
    }

    /// The missed events of every webhook.
    pub fn all_missed(shard: u8) -> Self {
        Self::ledger(Index::Trouble, format!("missed#{shard}"))
    }

    /// Pending rows in the line of a rate limit.
    pub fn waiting(webhook: WebhookId, lane: u8) -> Self {
        Self::ledger(Index::Attention, format!("{webhook}#waiting#{lane}"))
    }

    /// Rows of every webhook that are `retry_scheduled`, `failed` or `undeliverable`.
    pub fn trouble(status: DeliveryStatus, shard: u8) -> Self {
        Self::ledger(Index::Trouble, format!("{status}#{shard}"))
    }

    pub fn webhooks(shard: u8) -> Self {
        Self::ledger(Index::Listed, format!("webhooks#{shard}"))
    }

    /// A merchant's deleted webhooks, by the time of their deletion, for as long as their rows are retained.
    pub fn deleted_webhooks(merchant_id: &str) -> Self {
        Self::ledger(Index::Listed, format!("deleted#{}", Uid::hash(&[merchant_id.as_bytes()])))
    }

    pub fn disabled(reason: DisabledReason) -> Self {
        Self::ledger(Index::Trouble, format!("disabled#{reason}"))
    }

    pub fn keys() -> Self {
        Self::ledger(Index::Listed, "keys".into())
    }

    pub fn jobs() -> Self {
        Self::ledger(Index::Listed, "jobs".into())
    }

    pub fn rejected(shard: u8) -> Self {
        Self::ledger(Index::Listed, format!("rejected#{shard}"))
    }

    /// What the sweeper watches, in the order it falls due.
    pub fn due(shard: u8) -> Self {
        Self::ledger(Index::Due, format!("rows#{shard}"))
    }

    /// Jobs and webhooks have their own, so that a backlog of rows cannot starve them.
    pub fn due_chores() -> Self {
        Self::ledger(Index::Due, "chores".into())
    }

    pub fn mentions(term: Uid) -> Vec<Self> {
        (0..MENTION_SHARDS).map(|shard| Self::mention(term, shard)).collect()
    }

    pub(crate) fn mention(term: Uid, shard: u8) -> Self {
        Self::of(Table::Ledger, None, format!("mention#{term}#{shard}"))
    }

    pub fn audit(shard: u8) -> Self {
        Self::of(Table::Audit, Some(Index::Listed), format!("all#{shard}"))
    }

    pub fn audit_of_webhook(webhook: WebhookId, shard: u8) -> Self {
        Self::of(Table::Audit, Some(Index::Attention), format!("{webhook}#{shard}"))
    }

    pub fn audit_of_row(row: DispatchId) -> Self {
        Self::of(Table::Audit, None, row.to_string())
    }
}
