//! Which index partitions hold the deliveries that a list wants, and one page of their entries.

use super::Ledger;
use crate::Result;
use crate::error::reported;
use crate::lists::scan::Stretch;
use hookledger_core::access::Actor;
use hookledger_core::advice::WebhookLookup;
use hookledger_core::attempt::DeliveryStatus;
use hookledger_core::id::{Uid, WebhookId};
use hookledger_core::time::{MINUTE, Time};
use hookledger_core::webhook::MAX_SHARDS;
use hookledger_store::{Page, Partition, Window};
use hookledger_wire::problem::Problem;
use std::cmp::Reverse;
use std::time::Duration;

/// An event that was being accepted while its webhook was deleted can be this much newer than the deletion.
const DELETION_SLACK: Duration = MINUTE;
const DELETIONS_PER_ROUND: usize = 100;
/// After querying this many deleted webhooks, a page ends early.
const MAX_DELETED_PER_PAGE: usize = 1000;

/// The kind of deliveries that a list is confined to.
pub(super) enum Subset {
    Any,
    /// Those whose latest result is a failure, in these statuses.
    Failing(Vec<DeliveryStatus>),
    Missed,
}

/// Whose deliveries a list reads.
pub(super) enum Source<'a> {
    Everyone,
    Webhooks(Vec<Partition>),
    /// `live` leaves out the merchant's deleted webhooks.
    Merchant {
        id: &'a str,
        live: Vec<Partition>,
    },
}

impl Source<'_> {
    pub fn without_deleted_webhooks(self) -> Self {
        match self {
            Self::Merchant { live, .. } => Self::Webhooks(live),
            other => other,
        }
    }
}

impl Subset {
    fn partitions_of(&self, webhook: WebhookId, shards: u8) -> impl Iterator<Item = Partition> + use<> {
        let partition = match self {
            Self::Any => Partition::deliveries,
            Self::Failing(_) => Partition::failing,
            Self::Missed => Partition::missed,
        };
        Partition::shards(webhook, shards, partition)
    }
}

fn shards_of(webhook: WebhookLookup) -> u8 {
    match webhook {
        WebhookLookup::Found(webhook) => webhook.shards,
        WebhookLookup::Unreadable => MAX_SHARDS,
        WebhookLookup::Gone => 0,
    }
}

impl Ledger<'_> {
    /// The narrowest source that holds every delivery of the webhook or merchant.
    pub(super) async fn source<'a>(
        &self,
        actor: &Actor,
        webhook_id: Option<WebhookId>,
        merchant_id: Option<&'a str>,
        kind: &Subset,
    ) -> Result<Source<'a>> {
        if let Some(id) = webhook_id {
            let webhooks = self.registry.look_up_webhooks([id].into()).await?;
            if actor.role.is_merchant() && !self.registry.sees_webhook(actor, id, webhooks.get(id)).await? {
                return Err(Problem::not_found("webhook").into());
            }
            return Ok(Source::Webhooks(kind.partitions_of(id, shards_of(webhooks.get(id))).collect()));
        }
        let Some(id) = merchant_id else { return Ok(Source::Everyone) };
        // Without the merchant's item, its deliveries can still be picked out of everyone's.
        let Some(webhooks) = reported(self.registry.webhooks_of(id).await) else { return Ok(Source::Everyone) };
        let live = webhooks.iter().flat_map(|webhook| {
            kind.partitions_of(webhook.id, if webhook.is_unreadable() { MAX_SHARDS } else { webhook.shards })
        });
        Ok(Source::Merchant { id, live: live.collect() })
    }

    pub(super) async fn candidates(&self, source: &Source<'_>, kind: &Subset, stretch: &Stretch) -> Result<Page> {
        let Stretch { window, length } = *stretch;
        let partitions = match (source, kind) {
            (Source::Everyone, Subset::Any) => return Ok(self.store.all_deliveries(window, length).await?),
            (Source::Everyone, Subset::Missed) => &Partition::all(Partition::all_missed),
            (Source::Everyone, Subset::Failing(statuses)) => {
                &statuses.iter().flat_map(|status| Partition::all(|shard| Partition::trouble(*status, shard))).collect()
            }
            (Source::Webhooks(partitions) | Source::Merchant { live: partitions, .. }, _) => partitions,
        };
        let page = self.store.page(partitions, window, length).await?;
        match source {
            Source::Merchant { id, .. } => self.with_deleted_webhooks(page, id, kind, stretch).await,
            _ => Ok(page),
        }
    }

    /// Merges in the deliveries of the merchant's deleted webhooks, latest deletion first, until the page is newer than
    /// the next deletion.
    async fn with_deleted_webhooks(
        &self,
        mut page: Page,
        merchant_id: &str,
        kind: &Subset,
        stretch: &Stretch,
    ) -> Result<Page> {
        let Stretch { window, length } = *stretch;
        let (partition, mut cursor, mut queried) = ([Partition::deleted_webhooks(merchant_id)], None, 0);
        loop {
            let oldest_wanted = page.cursor.unwrap_or(window.first).time();
            let unread = Window::during(oldest_wanted - DELETION_SLACK, Time::MAX).after(cursor);
            let deletions = self.store.page(&partition, unread, DELETIONS_PER_ROUND).await?;
            let ids = deletions.entries.iter().filter_map(|entry| entry.key.id::<WebhookId>());
            let ids: Vec<_> = ids.filter(|id| id.0.time() <= window.last.time() + DELETION_SLACK).collect();
            let webhooks = self.registry.look_up_webhooks(ids.iter().copied().collect()).await?;
            let partitions: Vec<_> =
                ids.iter().flat_map(|id| kind.partitions_of(*id, shards_of(webhooks.get(*id)))).collect();
            page = merge(page, self.store.page(&partitions, window, length).await?, length);

            let Some(last_read) = deletions.cursor else { return Ok(page) };
            (cursor, queried) = (Some(last_read), queried + ids.len());
            // No webhook that is still unread has a delivery from here on.
            let complete_from = Uid::last_at(last_read.time() + DELETION_SLACK).next();
            if queried >= MAX_DELETED_PER_PAGE && complete_from <= window.last {
                page.entries.retain(|entry| entry.order >= complete_from);
                page.cursor = page.cursor.max(Some(complete_from));
                return Ok(page);
            }
        }
    }
}

/// The newest `length` entries of two pages of that length.
fn merge(first: Page, second: Page, length: usize) -> Page {
    let goes_on = first.cursor.max(second.cursor);
    let mut entries = [first.entries, second.entries].concat();
    entries.sort_by_key(|entry| Reverse(entry.order));
    entries.dedup_by_key(|entry| entry.order);
    let page = Page::cut(entries, length);
    Page { cursor: page.cursor.or(goes_on), ..page }
}
