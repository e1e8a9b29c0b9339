//! Rows, in the ledger's view and the runbook's, and the markers of missed events.

use super::candidates::RowKind;
use super::merchant_in_view;
use super::scan::{FULL_DEPTH, Scan};
use crate::{Result, Service};
use hookledger_core::access::{Actor, Grant, View, ViewSafe};
use hookledger_core::advice::{WebhookLookup, WebhookStatus};
use hookledger_core::attempt::{DeliveryStatus, ErrorClass, LedgerStatus};
use hookledger_core::delivery::Dispatch;
use hookledger_core::id::DispatchId;
use hookledger_core::webhook::subscription::type_matches;
use hookledger_store::Stored;
use hookledger_wire::merchant_views::{Delivery, DeliveryDetail, MissedEvent};
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::{AnyStatus, Flag, Owner, Paging, RowFilter};
use hookledger_wire::views::{DispatchView, List};

/// The rows that a list wants.
pub(super) struct Selection {
    filter: RowFilter,
    kind: RowKind,
}

impl Selection {
    pub fn deliveries(filter: &RowFilter) -> Self {
        Self { kind: kind_for(filter), filter: filter.clone() }
    }

    /// A deleted webhook's missed events are left out, since nothing can send them.
    pub fn missed(owner: &Owner) -> Self {
        Self { kind: RowKind::Missed, filter: RowFilter { unresolved: Some(Flag::True), ..owner.into() } }
    }
}

impl Service {
    pub async fn dispatch(&self, by: &Grant<View>, id: DispatchId) -> Result<DispatchView> {
        let row = self.visible_row(by, id).await?;
        let webhooks = self.look_up_webhooks([row.webhook].into()).await?;
        Ok(DispatchView::of(&row, webhooks.get(row.webhook), self.now()))
    }

    pub async fn list_dispatches(
        &self,
        by: &Grant<View>,
        filter: &RowFilter,
        paging: &Paging,
    ) -> Result<List<DispatchView>> {
        let rows = self.rows(by, &Selection::deliveries(filter), paging, FULL_DEPTH).await?;
        self.views(rows, |row, webhook| DispatchView::of(row, webhook, self.now())).await
    }

    pub async fn delivery(&self, by: &Grant<ViewSafe>, id: DispatchId) -> Result<DeliveryDetail> {
        let row = self.visible_row(by, id).await?;
        let webhooks = self.look_up_webhooks([row.webhook].into()).await?;
        Ok(DeliveryDetail::of(&row, webhooks.get(row.webhook), by, self.now()))
    }

    pub async fn list_deliveries(
        &self,
        by: &Grant<ViewSafe>,
        filter: &RowFilter,
        paging: &Paging,
    ) -> Result<List<Delivery>> {
        let rows = self.rows(by, &Selection::deliveries(filter), paging, FULL_DEPTH).await?;
        self.views(rows, |row, webhook| Delivery::of(row, webhook, by, self.now())).await
    }

    /// The runbook's view of what a search found.
    pub async fn deliveries_by_id(&self, by: &Grant<View>, ids: Vec<DispatchId>) -> Result<Vec<Delivery>> {
        let rows = List::whole(self.readable(ids).await?);
        Ok(self.views(rows, |row, webhook| Delivery::of(row, webhook, by, self.now())).await?.data)
    }

    pub async fn list_missed(&self, by: &Grant<ViewSafe>, owner: &Owner, paging: &Paging) -> Result<List<MissedEvent>> {
        let markers = self.rows(by, &Selection::missed(owner), paging, FULL_DEPTH).await?;
        self.views(markers, |marker, webhook| MissedEvent::of(marker, webhook, by)).await
    }

    pub(super) async fn visible_row(&self, actor: &Actor, id: DispatchId) -> Result<Stored<Dispatch>> {
        let row =
            self.store.get::<Dispatch>(id).await?.filter(|row| !row.is_marker() && actor.sees(&row.event.merchant_id));
        Ok(row.ok_or(Problem::not_found("delivery"))?)
    }

    /// Each row's view, made from it and its webhook.
    pub(super) async fn views<V>(
        &self,
        rows: List<Dispatch>,
        view: impl Fn(&Dispatch, WebhookLookup) -> V,
    ) -> Result<List<V>> {
        let webhooks = self.look_up_webhooks(rows.data.iter().map(|row| row.webhook).collect()).await?;
        Ok(rows.map(|row| view(&row, webhooks.get(row.webhook))))
    }

    /// `depth` is how many rows it looks at for a first match.
    pub(super) async fn rows(
        &self,
        actor: &Actor,
        Selection { filter, kind }: &Selection,
        paging: &Paging,
        depth: usize,
    ) -> Result<List<Dispatch>> {
        let (limit, window) = (paging.limit()?, self.retained(filter.from, filter.to)?.after(paging.position()?));
        let merchant_id = merchant_in_view(actor, filter.merchant_id.as_deref())?;
        let source = self.source(actor, filter.webhook_id, merchant_id, kind).await?;
        let now = self.now();
        let wanted = |row: &Dispatch| {
            row.is_marker() == matches!(kind, RowKind::Missed)
                && !row.unwanted
                && !row.is_expired(now)
                && merchant_id.is_none_or(|id| row.event.merchant_id == id)
                && matches(filter, row)
        };
        let mut scan = Scan::new(window, limit, depth);
        while let Some(stretch) = scan.next_stretch() {
            let page = self.candidates(&source, kind, &stretch).await?;
            let mut rows = self.readable::<Dispatch>(page.keys()).await?;
            rows.retain(wanted);
            if let Some(flag) = filter.unresolved {
                let webhooks = self.look_up_webhooks(rows.iter().map(|row| row.webhook).collect()).await?;
                rows.retain(|row| is_unresolved(row, webhooks.get(row.webhook)) == (flag == Flag::True));
            }
            scan.add(rows, page.cursor, |row| row.id.0);
        }
        Ok(scan.into_list())
    }
}

/// It has never arrived, and still could.
fn is_unresolved(row: &Dispatch, webhook: WebhookLookup) -> bool {
    row.delivered_at.is_none() && webhook.status() != WebhookStatus::Deleted
}

/// Failures have indexes of their own, which serve a filter that wants nothing else.
fn kind_for(filter: &RowFilter) -> RowKind {
    use DeliveryStatus::{Failed, RetryScheduled, Undeliverable};
    let all = vec![RetryScheduled, Failed, Undeliverable];
    match filter.status {
        Some(AnyStatus::Ledger(LedgerStatus::Error)) => RowKind::Failing(all),
        Some(AnyStatus::Ledger(LedgerStatus::Exhausted)) => RowKind::Failing(vec![Undeliverable]),
        Some(AnyStatus::Delivery(status)) if all.contains(&status) => RowKind::Failing(vec![status]),
        _ if filter.error_class.is_some() || filter.failure_class.is_some() => RowKind::Failing(all),
        _ => RowKind::Any,
    }
}

fn matches(filter: &RowFilter, row: &Dispatch) -> bool {
    let statuses = [AnyStatus::Ledger(row.ledger_status()), AnyStatus::Delivery(row.delivery_status())];
    filter.status.is_none_or(|status| statuses.contains(&status))
        && filter.event.as_deref().is_none_or(|pattern| type_matches(pattern.trim(), &row.event.event_type))
        && filter.error_class.is_none_or(|class| row.last_error == Some(class))
        && filter.failure_class.is_none_or(|class| row.last_error.map(ErrorClass::short) == Some(class))
}
