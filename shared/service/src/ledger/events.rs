//! An event with its payload, and why each webhook did or did not get it.

use super::Ledger;
use crate::Result;
use crate::error::reported;
use crate::lists::merchant_in_view;
use hookledger_core::access::{Actor, Grant, ViewPayload};
use hookledger_core::delivery::Delivery;
use hookledger_core::digest::fingerprint;
use hookledger_core::event::{Event, EventKey, Route, Target};
use hookledger_core::id::{DeliveryId, WebhookId};
use hookledger_store::StoreError;
use hookledger_wire::merchant_views::WebhookLabel;
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::EventQuery;
use hookledger_wire::views::{EventSummary, EventView, NotRouted, Routing};
use serde_json::value::RawValue;

const MAX_SOURCES: i32 = 20;

impl Ledger<'_> {
    /// An event with its payload, and what became of it at each webhook.
    pub async fn event(&self, by: &Grant<ViewPayload>, query: &EventQuery) -> Result<EventView> {
        let merchant_id = merchant_in_view(by, Some(&query.merchant_id))?.unwrap_or_default();
        if let Some(source) = &query.source {
            return self.event_view(by, EventKey::new(merchant_id, &query.id, Some(source))).await;
        }
        let events = self.events_named(merchant_id, &query.id).await?;
        match &events[..] {
            [] => Err(Problem::not_found("event").into()),
            // An event without a source sorts first.
            [first, rest @ ..] if rest.is_empty() || first.header.source.is_none() => {
                self.event_view(by, first.header.key()).await
            }
            _ => {
                let sources: Vec<_> = events.iter().filter_map(|event| event.header.source.as_deref()).collect();
                let detail = format!("several CloudEvents have this id; add `source`, one of: {}", sources.join(", "));
                Err(Problem::conflict("ambiguous_event", detail).into())
            }
        }
    }

    /// The event that the delivery carries.
    pub async fn event_of_delivery(&self, by: &Grant<ViewPayload>, id: DeliveryId) -> Result<EventView> {
        self.event_view(by, self.visible_delivery(by, id).await?.event.key()).await
    }

    /// Ids are the publisher's own text, so the id as typed is tried before the id trimmed.
    pub(super) async fn events_named(&self, merchant_id: &str, id: &str) -> Result<Vec<Event>> {
        let named = |id| self.store.events_named(EventKey::new(merchant_id, id, None), MAX_SOURCES);
        let mut events = named(id).await?;
        if events.is_empty() && id != id.trim() {
            events = named(id.trim()).await?;
        }
        Ok(events.into_iter().map(|event| event.value).collect())
    }

    async fn event_view(&self, reader: &Actor, key: EventKey) -> Result<EventView> {
        let found = self.store.read(&[key.into()]).await?;
        let item = found.item(key).ok_or(Problem::not_found("event"))?;
        let event = item.open::<Event>()?.value;
        if event.header.expires_at <= self.clock.now() {
            return Err(Problem::new(404, "event_expired", "the event is past its retention").into());
        }
        let payload = item.payload()?;
        let payload_hash = fingerprint(payload.as_bytes());
        let data = RawValue::from_string(payload).map_err(|error| StoreError::Unreadable(error.to_string()))?;
        Ok(EventView {
            routing: self.routing(reader, &event).await?,
            summary: EventSummary::of(&event),
            payload_hash,
            data,
        })
    }

    async fn routing(&self, reader: &Actor, event: &Event) -> Result<Vec<Routing>> {
        let mut reasons = self.reasons_of_targets(event).await?;
        // Without the merchant's item, the event's own targets are still worth showing.
        let members = reported(self.registry.webhooks_of(&event.header.merchant_id).await);
        for webhook in members.iter().flat_map(|members| members.iter()).filter(|webhook| !webhook.is_deleted()) {
            if event.targets.iter().all(|target| target.webhook != webhook.id) {
                let is_newer = webhook.id.0.time() > event.created_at;
                reasons.push((
                    webhook.id,
                    Some(if is_newer { NotRouted::CreatedLater } else { NotRouted::NotSubscribed }),
                ));
            }
        }
        let webhooks = self.registry.look_up_webhooks(reasons.iter().map(|(id, _)| *id).collect()).await?;
        let routing = |(id, reason): (_, Option<_>)| Routing {
            webhook: WebhookLabel::of(id, webhooks.get(id), reader),
            dispatch_id: reason.is_none().then(|| event.delivery_id(id)),
            reason,
        };
        Ok(reasons.into_iter().map(routing).collect())
    }

    /// For each target, why it has no delivery, if it has none.
    async fn reasons_of_targets(&self, event: &Event) -> Result<Vec<(WebhookId, Option<NotRouted>)>> {
        let missed = event.routed(Route::Missed).chain(event.routed(Route::Undecided));
        let missed: Vec<_> = missed.map(|target| event.delivery_id(target.webhook)).collect();
        let markers = self.lists.readable::<Delivery>(missed).await?;
        let reason = |target: &Target| match (
            target.route,
            markers.iter().find(|delivery| delivery.webhook == target.webhook),
        ) {
            (Route::Send, _) => None,
            (Route::Filtered, _) => Some(NotRouted::Filtered),
            (_, Some(delivery)) if !delivery.is_marker() => None,
            (_, Some(marker)) if marker.unwanted => Some(NotRouted::Filtered),
            (Route::Missed, _) => Some(NotRouted::WebhookDisabled),
            (Route::Undecided, _) => Some(NotRouted::Undecided),
        };
        Ok(event.targets.iter().map(|target| (target.webhook, reason(target))).collect())
    }
}
