//! Deliveries, in the ledger's view and the runbook's, and the markers of missed events.

use super::Ledger;
use super::candidates::Subset;
use crate::Result;
use crate::lists::merchant_in_view;
use crate::lists::scan::{FULL_DEPTH, Scan};
use hookledger_core::access::{Actor, Grant, View, ViewSafe};
use hookledger_core::advice::{WebhookLookup, WebhookStatus};
use hookledger_core::attempt::{DeliveryStatus, ErrorClass, LedgerStatus};
use hookledger_core::delivery::Delivery;
use hookledger_core::id::DeliveryId;
use hookledger_core::webhook::subscription::type_matches;
use hookledger_store::Stored;
use hookledger_wire::merchant_views::{DeliveryDetail, DeliveryView, MissedEvent};
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::{AnyStatus, DeliveryFilter, Flag, Owner, Paging};
use hookledger_wire::views::{DispatchView, List};

/// The deliveries that a list wants.
pub(super) struct Selection {
    filter: DeliveryFilter,
    kind: Subset,
}

impl Selection {
    pub fn deliveries(filter: &DeliveryFilter) -> Self {
        Self { kind: kind_for(filter), filter: filter.clone() }
    }

    /// A deleted webhook's missed events are left out, since nothing can send them.
    pub fn missed(owner: &Owner) -> Self {
        Self { kind: Subset::Missed, filter: DeliveryFilter { unresolved: Some(Flag::True), ..owner.into() } }
    }
}

impl Ledger<'_> {
    /// One delivery, in the ledger view.
    pub async fn dispatch(&self, by: &Grant<View>, id: DeliveryId) -> Result<DispatchView> {
        let delivery = self.visible_delivery(by, id).await?;
        let webhooks = self.registry.look_up_webhooks([delivery.webhook].into()).await?;
        Ok(DispatchView::of(&delivery, webhooks.get(delivery.webhook), self.clock.now()))
    }

    /// Newest first, in the ledger view.
    pub async fn list_dispatches(
        &self,
        by: &Grant<View>,
        filter: &DeliveryFilter,
        paging: &Paging,
    ) -> Result<List<DispatchView>> {
        let deliveries = self.page_of_deliveries(by, &Selection::deliveries(filter), paging, FULL_DEPTH).await?;
        self.views(deliveries, |delivery, webhook| DispatchView::of(delivery, webhook, self.clock.now())).await
    }

    /// One delivery with its attempts, in the merchant view.
    pub async fn delivery(&self, by: &Grant<ViewSafe>, id: DeliveryId) -> Result<DeliveryDetail> {
        let delivery = self.visible_delivery(by, id).await?;
        let webhooks = self.registry.look_up_webhooks([delivery.webhook].into()).await?;
        Ok(DeliveryDetail::of(&delivery, webhooks.get(delivery.webhook), by, self.clock.now()))
    }

    /// Newest first, in the merchant view.
    pub async fn list_deliveries(
        &self,
        by: &Grant<ViewSafe>,
        filter: &DeliveryFilter,
        paging: &Paging,
    ) -> Result<List<DeliveryView>> {
        let deliveries = self.page_of_deliveries(by, &Selection::deliveries(filter), paging, FULL_DEPTH).await?;
        self.views(deliveries, |delivery, webhook| DeliveryView::of(delivery, webhook, by, self.clock.now())).await
    }

    /// The runbook's view of what a search found.
    pub async fn deliveries_by_id(&self, by: &Grant<View>, ids: Vec<DeliveryId>) -> Result<Vec<DeliveryView>> {
        let deliveries = List::whole(self.lists.readable(ids).await?);
        Ok(self
            .views(deliveries, |delivery, webhook| DeliveryView::of(delivery, webhook, by, self.clock.now()))
            .await?
            .data)
    }

    /// The events that webhooks missed and no recovery has sent, newest first.
    pub async fn list_missed(&self, by: &Grant<ViewSafe>, owner: &Owner, paging: &Paging) -> Result<List<MissedEvent>> {
        let markers = self.page_of_deliveries(by, &Selection::missed(owner), paging, FULL_DEPTH).await?;
        self.views(markers, |marker, webhook| MissedEvent::of(marker, webhook, by)).await
    }

    pub(super) async fn visible_delivery(&self, actor: &Actor, id: DeliveryId) -> Result<Stored<Delivery>> {
        let delivery = self
            .store
            .get::<Delivery>(id)
            .await?
            .filter(|delivery| !delivery.is_marker() && actor.sees(&delivery.event.merchant_id));
        Ok(delivery.ok_or(Problem::not_found("delivery"))?)
    }

    /// Each delivery's view, made from it and its webhook.
    pub(super) async fn views<V>(
        &self,
        deliveries: List<Delivery>,
        view: impl Fn(&Delivery, WebhookLookup) -> V,
    ) -> Result<List<V>> {
        let webhooks =
            self.registry.look_up_webhooks(deliveries.data.iter().map(|delivery| delivery.webhook).collect()).await?;
        Ok(deliveries.map(|delivery| view(&delivery, webhooks.get(delivery.webhook))))
    }

    /// `depth` is how many deliveries it looks at for a first match.
    pub(super) async fn page_of_deliveries(
        &self,
        actor: &Actor,
        Selection { filter, kind }: &Selection,
        paging: &Paging,
        depth: usize,
    ) -> Result<List<Delivery>> {
        let (limit, window) = (paging.limit()?, self.lists.retained(filter.from, filter.to)?.after(paging.position()?));
        let merchant_id = merchant_in_view(actor, filter.merchant_id.as_deref())?;
        let mut source = self.source(actor, filter.webhook_id, merchant_id, kind).await?;
        if filter.unresolved == Some(Flag::True) {
            source = source.without_deleted_webhooks();
        }
        let now = self.clock.now();
        let wanted = |delivery: &Delivery| {
            delivery.is_marker() == matches!(kind, Subset::Missed)
                && !delivery.unwanted
                && !delivery.is_expired(now)
                && merchant_id.is_none_or(|id| delivery.event.merchant_id == id)
                && matches(filter, delivery)
        };
        let mut scan = Scan::new(window, limit, depth);
        while let Some(stretch) = scan.next_stretch() {
            let page = self.candidates(&source, kind, &stretch).await?;
            let mut deliveries = self.lists.readable::<Delivery>(page.keys()).await?;
            deliveries.retain(wanted);
            if let Some(flag) = filter.unresolved {
                let webhooks = self
                    .registry
                    .look_up_webhooks(deliveries.iter().map(|delivery| delivery.webhook).collect())
                    .await?;
                deliveries
                    .retain(|delivery| is_unresolved(delivery, webhooks.get(delivery.webhook)) == (flag == Flag::True));
            }
            scan.add(deliveries, page.cursor, |delivery| delivery.id.0);
        }
        Ok(scan.into_list())
    }
}

/// It has never arrived, and still could.
fn is_unresolved(delivery: &Delivery, webhook: WebhookLookup) -> bool {
    delivery.delivered_at.is_none() && webhook.status() != WebhookStatus::Deleted
}

/// Failures have indexes of their own, which serve a filter that wants nothing else.
fn kind_for(filter: &DeliveryFilter) -> Subset {
    use DeliveryStatus::{Failed, RetryScheduled, Undeliverable};
    let all = vec![RetryScheduled, Failed, Undeliverable];
    match filter.status {
        Some(AnyStatus::Ledger(LedgerStatus::Error)) => Subset::Failing(all),
        Some(AnyStatus::Ledger(LedgerStatus::Exhausted)) => Subset::Failing(vec![Undeliverable]),
        Some(AnyStatus::Delivery(status)) if all.contains(&status) => Subset::Failing(vec![status]),
        _ if filter.error_class.is_some() || filter.failure_class.is_some() => Subset::Failing(all),
        _ => Subset::Any,
    }
}

fn matches(filter: &DeliveryFilter, delivery: &Delivery) -> bool {
    let statuses = [AnyStatus::Ledger(delivery.ledger_status()), AnyStatus::Delivery(delivery.delivery_status())];
    filter.status.is_none_or(|status| statuses.contains(&status))
        && filter.event.as_deref().is_none_or(|pattern| type_matches(pattern.trim(), &delivery.event.event_type))
        && filter.error_class.is_none_or(|class| delivery.last_error == Some(class))
        && filter.failure_class.is_none_or(|class| delivery.last_error.map(ErrorClass::short) == Some(class))
}
