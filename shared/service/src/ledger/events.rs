//! An event with its payload, and why each webhook did or did not get it.

use super::merchant_in_view;
use crate::{Result, Service};
use hookledger_core::access::{Grant, ViewPayload};
use hookledger_core::digest::fingerprint;
use hookledger_core::dispatch::Dispatch;
use hookledger_core::event::{Event, EventKey, Route};
use hookledger_core::id::DispatchId;
use hookledger_store::StoreError;
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::EventQuery;
use hookledger_wire::views::{EventSummary, EventView, NotRouted, Routing};
use serde_json::value::RawValue;

const MAX_SOURCES: i32 = 20;

impl Service {
    pub async fn event(&self, by: &Grant<ViewPayload>, query: &EventQuery) -> Result<EventView> {
        let merchant_id = merchant_in_view(by, Some(&query.merchant_id))?.unwrap_or_default();
        if let Some(source) = &query.source {
            return self.event_view(EventKey::new(merchant_id, &query.id, Some(source))).await;
        }
        let events = self.events_named(merchant_id, &query.id).await?;
        match &events[..] {
            [] => Err(Problem::not_found("event").into()),
            // An event without a source sorts first.
            [first, rest @ ..] if rest.is_empty() || first.header.source.is_none() => {
                self.event_view(first.header.key()).await
            }
            _ => {
                let sources: Vec<_> = events.iter().filter_map(|event| event.header.source.as_deref()).collect();
                let detail = format!("several CloudEvents have this id; add `source`, one of: {}", sources.join(", "));
                Err(Problem::conflict("ambiguous_event", detail).into())
            }
        }
    }

    pub async fn event_of_delivery(&self, by: &Grant<ViewPayload>, id: DispatchId) -> Result<EventView> {
        self.event_view(self.visible_row(by, id).await?.event.key()).await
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

    async fn event_view(&self, key: EventKey) -> Result<EventView> {
        let found = self.store.read(&[key.into()]).await?;
        let item = found.item(key).ok_or(Problem::not_found("event"))?;
        let event = item.open::<Event>()?.value;
        if event.header.expires_at <= self.now() {
            return Err(Problem::new(404, "event_expired", "the event is past its retention").into());
        }
        let payload = item.payload()?;
        let payload_hash = fingerprint(payload.as_bytes());
        let data = RawValue::from_string(payload).map_err(|error| StoreError::Unreadable(error.to_string()))?;
        Ok(EventView { routing: self.routing(&event).await?, summary: EventSummary::of(&event), payload_hash, data })
    }

    async fn routing(&self, event: &Event) -> Result<Vec<Routing>> {
        let missed: Vec<_> = event
            .routed(Route::Missed)
            .chain(event.routed(Route::Undecided))
            .map(|target| event.dispatch_id(target.webhook))
            .collect();
        let markers = self.store.get_all::<Dispatch>(missed).await?;
        let recovered = |webhook| markers.iter().any(|row| row.webhook == webhook && !row.is_marker());
        let targets = event.targets.iter().map(|target| match target.route {
            Route::Filtered => (target.webhook, Some(NotRouted::Filtered)),
            Route::Missed if !recovered(target.webhook) => (target.webhook, Some(NotRouted::WebhookDisabled)),
            Route::Undecided if !recovered(target.webhook) => (target.webhook, Some(NotRouted::Undecided)),
            Route::Send | Route::Missed | Route::Undecided => (target.webhook, None),
        });
        let targets: Vec<_> = targets.collect();
        let webhooks = self.webhooks_of(&event.header.merchant_id).await?;
        let others =
            webhooks.iter().filter(|webhook| !webhook.is_deleted() && targets.iter().all(|(id, _)| *id != webhook.id));
        let others = others.map(|webhook| {
            (
                webhook.id,
                Some(if webhook.id.0.time() > event.created_at {
                    NotRouted::CreatedLater
                } else {
                    NotRouted::NotSubscribed
                }),
            )
        });
        let routing = |(webhook_id, reason): (_, Option<_>)| Routing {
            webhook_id,
            dispatch_id: reason.is_none().then(|| event.dispatch_id(webhook_id)),
            reason,
        };
        Ok(targets.iter().copied().chain(others).map(routing).collect())
    }
}
