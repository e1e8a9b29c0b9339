//! Rows, in the ledger's view and the runbook's.

use super::{merchant_in_view, scan_limit};
use crate::{Result, Service};
use hookledger_core::access::{Actor, Grant, View, ViewSafe};
use hookledger_core::dispatch::{DeliveryStatus, Dispatch, LedgerStatus};
use hookledger_core::id::DispatchId;
use hookledger_core::subscription::type_matches;
use hookledger_core::verdict::ErrorClass;
use hookledger_core::webhook::Webhook;
use hookledger_store::{Page, Shelf, Stored, Window};
use hookledger_wire::merchant_views::{Delivery, DeliveryDetail};
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::{AnyStatus, Paging, RowFilter};
use hookledger_wire::views::{DispatchView, List};

impl Service {
    pub async fn dispatch(&self, by: &Grant<View>, id: DispatchId) -> Result<DispatchView> {
        Ok(DispatchView::of(&self.visible_row(by, id).await?.value))
    }

    pub async fn list_dispatches(
        &self,
        by: &Grant<View>,
        filter: &RowFilter,
        paging: &Paging,
    ) -> Result<List<DispatchView>> {
        Ok(self.rows(by, filter, paging).await?.map(|row| DispatchView::of(&row)))
    }

    pub async fn delivery(&self, by: &Grant<ViewSafe>, id: DispatchId) -> Result<DeliveryDetail> {
        let row = self.visible_row(by, id).await?;
        Ok(DeliveryDetail::of(&row, self.store.get::<Webhook>(row.webhook).await?.as_deref()))
    }

    pub async fn list_deliveries(
        &self,
        by: &Grant<ViewSafe>,
        filter: &RowFilter,
        paging: &Paging,
    ) -> Result<List<Delivery>> {
        let rows = self.rows(by, filter, paging).await?;
        let webhooks = self.webhooks_by_id(rows.data.iter().map(|row| row.webhook).collect()).await?;
        Ok(rows.map(|row| Delivery::of(&row, webhooks.get(&row.webhook).map(|webhook| &webhook.value))))
    }

    pub(super) async fn visible_row(&self, actor: &Actor, id: DispatchId) -> Result<Stored<Dispatch>> {
        let row =
            self.store.get::<Dispatch>(id).await?.filter(|row| !row.is_marker() && actor.sees(&row.event.merchant_id));
        Ok(row.ok_or(Problem::not_found("delivery"))?)
    }

    pub(super) async fn rows(&self, actor: &Actor, filter: &RowFilter, paging: &Paging) -> Result<List<Dispatch>> {
        let (limit, window) = (paging.limit()?, self.retained(filter.from, filter.to)?.after(paging.position()?));
        let merchant_id = merchant_in_view(actor, filter.merchant_id.as_deref())?;
        let filtered = filter.status.is_some()
            || filter.event.is_some()
            || filter.error_class.is_some()
            || filter.failure_class.is_some();
        let page = self.candidates(actor, merchant_id, filter, window, scan_limit(limit, filtered)).await?;
        let now = self.now();
        let wanted = |row: &Dispatch| {
            !row.is_marker()
                && !row.is_expired(now)
                && merchant_id.is_none_or(|id| row.event.merchant_id == id)
                && matches(filter, row)
        };
        self.fill(page, limit, wanted).await
    }

    /// Picks the narrowest shelves that hold every row the filter wants.
    async fn candidates(
        &self,
        actor: &Actor,
        merchant_id: Option<&str>,
        filter: &RowFilter,
        window: Window,
        limit: usize,
    ) -> Result<Page> {
        let troubles = troubles(filter);
        let shelf = if troubles.is_some() { Shelf::failing } else { Shelf::rows };
        let shelves: Vec<_> = match (filter.webhook_id, merchant_id, troubles) {
            (Some(id), ..) => {
                match self.store.get::<Webhook>(id).await?.filter(|webhook| actor.sees(&webhook.merchant_id)) {
                    Some(webhook) => Shelf::lanes(webhook.id, webhook.lanes, shelf).collect(),
                    None if actor.role.is_merchant() => return Err(Problem::not_found("webhook").into()),
                    None => Vec::new(),
                }
            }
            (None, Some(id), _) => self
                .webhooks_of(id)
                .await?
                .iter()
                .flat_map(|webhook| Shelf::lanes(webhook.id, webhook.lanes, shelf))
                .collect(),
            (None, None, Some(statuses)) => {
                statuses.iter().flat_map(|status| Shelf::all(|shard| Shelf::trouble(*status, shard))).collect()
            }
            (None, None, None) => return Ok(self.store.all_rows(window, limit).await?),
        };
        Ok(self.store.page(&shelves, window, limit).await?)
    }
}

/// The failure shelves that the filter is confined to, if it wants only failures.
fn troubles(filter: &RowFilter) -> Option<Vec<DeliveryStatus>> {
    use DeliveryStatus::{Failed, RetryScheduled, Undeliverable};
    let all = vec![RetryScheduled, Failed, Undeliverable];
    match filter.status {
        Some(AnyStatus::Ledger(LedgerStatus::Error)) => Some(all),
        Some(AnyStatus::Ledger(LedgerStatus::Exhausted)) => Some(vec![Undeliverable]),
        Some(AnyStatus::Delivery(status)) if all.contains(&status) => Some(vec![status]),
        _ => (filter.error_class.is_some() || filter.failure_class.is_some()).then_some(all),
    }
}

fn matches(filter: &RowFilter, row: &Dispatch) -> bool {
    let statuses = [AnyStatus::Ledger(row.ledger_status()), AnyStatus::Delivery(row.delivery_status())];
    filter.status.is_none_or(|status| statuses.contains(&status))
        && filter.event.as_deref().is_none_or(|pattern| type_matches(pattern.trim(), &row.event.event_type))
        && filter.error_class.is_none_or(|class| row.last_error == Some(class))
        && filter.failure_class.is_none_or(|class| row.last_error.map(ErrorClass::short) == Some(class))
}
