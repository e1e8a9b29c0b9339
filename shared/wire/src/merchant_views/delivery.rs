//! A delivery, as its merchant may see it.

use hookledger_core::access::Actor;
use hookledger_core::advice::{Advice, Failure, Offer, WebhookLookup, WebhookStatus};
use hookledger_core::attempt::{Attempt, Cause, DeliveryStatus, ErrorClass, FailureClass, ResponseCode};
use hookledger_core::delivery::{Delivery, State};
use hookledger_core::id::{DeliveryId, WebhookId};
use hookledger_core::time::Time;
use hookledger_core::webhook::endpoint;
use serde::Serialize;
use utoipa::ToSchema;

/// A delivery as it stands, or as it stood when one of its attempts ended.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Delivery)]
pub struct DeliveryView {
    pub delivery_id: DeliveryId,
    pub attempt_id: Option<String>,
    /// 0 before the first attempt.
    pub attempt_number: u32,
    pub status: DeliveryStatus,
    pub event_type: String,
    pub event_id: String,
    pub merchant_id: String,
    pub merchant_name: Option<String>,
    pub webhook_id: WebhookId,
    /// Where the attempt went, or before the first, where it will go.
    pub webhook_url: Option<String>,
    /// As it stands now.
    pub webhook_status: WebhookStatus,
    pub response_code: Option<ResponseCode>,
    pub latency_ms: Option<u32>,
    /// Only if that retry is really coming: not while the webhook is off, nor after the event's expiry.
    pub next_retry_at: Option<Time>,
    /// When its slot under the webhook's rate limit comes.
    pub rate_limited_until: Option<Time>,
    /// The latest success. A replay that fails afterwards changes `status`, but not this.
    pub delivered_at: Option<Time>,
    /// Automatic POSTs, the first included.
    pub retry_count: u32,
    pub manual_retry_count: u32,
    pub last_error_class: Option<ErrorClass>,
    pub failure_class: Option<FailureClass>,
    /// What is known about the failure beyond its class.
    pub cause: Option<Cause>,
    pub summary: String,
    /// What to do now, also in an earlier attempt's record.
    pub next_action: String,
    /// What the caller can do now.
    pub actions: Vec<Offer>,
    pub request_id: Option<String>,
    pub session_id: Option<String>,
    pub payload_hash: String,
    pub created_at: Time,
    pub updated_at: Time,
    pub last_attempt_at: Option<Time>,
}

impl DeliveryView {
    pub fn of(delivery: &Delivery, lookup: WebhookLookup, reader: &Actor, now: Time) -> Self {
        let (advice, webhook) = (Advice::new(delivery, lookup, now), lookup.found());
        let (status, class) = (delivery.delivery_status(), delivery.last_error);
        let lease = if let State::Delivering(lease) = &delivery.state { Some(lease) } else { None };
        let last = delivery.history.last().filter(|_| lease.is_none());
        let url = lease.map(|lease| &lease.url).or(last.map(|last| &last.url)).or(webhook.map(|webhook| &webhook.url));
        Self {
            delivery_id: delivery.id,
            attempt_id: (delivery.attempts > 0).then(|| delivery.attempt_id(delivery.attempts)),
            attempt_number: delivery.attempts,
            status,
            event_type: delivery.event.event_type.clone(),
            event_id: delivery.event.id.clone(),
            merchant_id: delivery.event.merchant_id.clone(),
            merchant_name: webhook.and_then(|webhook| webhook.merchant_name.clone()),
            webhook_id: delivery.webhook,
            webhook_url: url.map(|url| endpoint::for_merchant(url)),
            webhook_status: lookup.status(),
            response_code: last.map(|last| last.outcome.into()),
            latency_ms: last.map(|last| last.latency_ms),
            next_retry_at: advice.next_retry_at(),
            rate_limited_until: advice.rate_limited_until(),
            delivered_at: delivery.delivered_at,
            retry_count: delivery.automatic_attempts,
            manual_retry_count: delivery.manual.replays,
            last_error_class: class,
            failure_class: class.map(ErrorClass::short),
            cause: advice.failure().and_then(|failure| failure.cause),
            summary: advice.summary(),
            next_action: advice.next_action(),
            actions: advice.offers(reader),
            request_id: delivery.event.request_id.clone(),
            session_id: delivery.event.session_id.clone(),
            payload_hash: delivery.payload_hash.clone(),
            created_at: delivery.created_at(),
            updated_at: delivery.updated_at,
            last_attempt_at: lease.map(|lease| lease.started_at).or(last.map(|last| last.started_at)),
        }
    }

    pub fn offers(&self, offer: Offer) -> bool {
        self.actions.contains(&offer)
    }

    pub fn failure(&self) -> Option<Failure> {
        Some(Failure { class: self.last_error_class?, cause: self.cause })
    }

    fn as_of(&self, delivery: &Delivery, attempt: &Attempt, advice: Advice) -> Self {
        let (status, class) = (attempt.status, attempt.outcome.class());
        Self {
            attempt_id: Some(delivery.attempt_id(attempt.number)),
            attempt_number: attempt.number,
            status,
            webhook_url: Some(endpoint::for_merchant(&attempt.url)),
            response_code: Some(attempt.outcome.into()),
            latency_ms: Some(attempt.latency_ms),
            next_retry_at: attempt.next_retry_at,
            rate_limited_until: None,
            retry_count: attempt.automatic_attempts,
            manual_retry_count: attempt.replays,
            last_error_class: class,
            failure_class: class.map(ErrorClass::short),
            cause: attempt.cause,
            summary: advice.summary_of(attempt),
            updated_at: attempt.ended_at(),
            last_attempt_at: Some(attempt.started_at),
            ..self.clone()
        }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct DeliveryDetail {
    #[serde(flatten)]
    pub delivery: DeliveryView,
    /// Oldest first.
    pub attempts: Vec<DeliveryView>,
}

impl DeliveryDetail {
    pub fn of(delivery: &Delivery, webhook: WebhookLookup, reader: &Actor, now: Time) -> Self {
        let view = DeliveryView::of(delivery, webhook, reader, now);
        let advice = Advice::new(delivery, webhook, now);
        Self {
            attempts: delivery.history.iter().map(|attempt| view.as_of(delivery, attempt, advice)).collect(),
            delivery: view,
        }
    }
}

/// Names a webhook where something else refers to it, whatever has become of it.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct WebhookLabel {
    pub webhook_id: WebhookId,
    /// Masked as in the webhook's own view.
    pub webhook_url: Option<String>,
    pub webhook_status: WebhookStatus,
    pub merchant_name: Option<String>,
}

impl WebhookLabel {
    pub fn of(id: WebhookId, lookup: WebhookLookup, reader: &Actor) -> Self {
        let masked = |url: &str| if reader.role.is_merchant() { endpoint::for_merchant(url) } else { url.to_owned() };
        Self {
            webhook_id: id,
            webhook_url: lookup.found().map(|webhook| masked(&webhook.url)),
            webhook_status: lookup.status(),
            merchant_name: lookup.found().and_then(|webhook| webhook.merchant_name.clone()),
        }
    }
}

/// An event that has no delivery for a webhook until a recovery makes one.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct MissedEvent {
    pub event_id: String,
    pub source: Option<String>,
    pub event_type: String,
    pub merchant_id: String,
    #[serde(flatten)]
    pub webhook: WebhookLabel,
    /// Nobody knows yet whether the webhook wants it. Otherwise it came while the webhook was disabled.
    pub undecided: bool,
    pub created_at: Time,
    pub expires_at: Time,
}

impl MissedEvent {
    pub fn of(marker: &Delivery, webhook: WebhookLookup, reader: &Actor) -> Self {
        Self {
            event_id: marker.event.id.clone(),
            source: marker.event.source.clone(),
            event_type: marker.event.event_type.clone(),
            merchant_id: marker.event.merchant_id.clone(),
            webhook: WebhookLabel::of(marker.webhook, webhook, reader),
            undecided: marker.undecided,
            created_at: marker.created_at(),
            expires_at: marker.event.expires_at,
        }
    }
}
