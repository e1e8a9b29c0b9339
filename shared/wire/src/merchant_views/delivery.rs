//! A delivery, as its merchant may see it.

use hookledger_core::audit::ResponseCode;
use hookledger_core::dispatch::{Attempt, DeliveryStatus, Dispatch, State};
use hookledger_core::id::{DispatchId, WebhookId};
use hookledger_core::time::Time;
use hookledger_core::verdict::{ErrorClass, FailureClass};
use hookledger_core::webhook::Webhook;
use hookledger_core::{advice, endpoint};
use serde::Serialize;
use utoipa::ToSchema;

/// A delivery as it stands, or as it stood when one of its attempts ended.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Delivery {
    pub delivery_id: DispatchId,
    pub attempt_id: Option<String>,
    /// 0 before the first attempt.
    pub attempt_number: u32,
    pub status: DeliveryStatus,
    pub event_type: String,
    pub event_id: String,
    pub merchant_id: String,
    pub merchant_name: Option<String>,
    pub webhook_id: WebhookId,
    pub webhook_url: Option<String>,
    pub response_code: Option<ResponseCode>,
    pub latency_ms: Option<u32>,
    pub next_retry_at: Option<Time>,
    /// Automatic POSTs, the first included.
    pub retry_count: u32,
    pub manual_retry_count: u32,
    pub last_error_class: Option<ErrorClass>,
    pub failure_class: Option<FailureClass>,
    pub summary: String,
    pub next_action: String,
    pub request_id: Option<String>,
    pub session_id: Option<String>,
    pub payload_hash: String,
    pub created_at: Time,
    pub updated_at: Time,
    pub last_attempt_at: Option<Time>,
}

impl Delivery {
    pub fn of(row: &Dispatch, webhook: Option<&Webhook>) -> Self {
        let (status, class) = (row.delivery_status(), row.last_error);
        let lease = if let State::Delivering(lease) = &row.state { Some(lease) } else { None };
        let last = row.history.last().filter(|_| lease.is_none());
        let url = lease.map(|lease| &lease.url).or(last.map(|last| &last.url)).or(webhook.map(|webhook| &webhook.url));
        Self {
            delivery_id: row.id,
            attempt_id: (row.attempts > 0).then(|| row.attempt_id(row.attempts)),
            attempt_number: row.attempts,
            status,
            event_type: row.event.event_type.clone(),
            event_id: row.event.id.clone(),
            merchant_id: row.event.merchant_id.clone(),
            merchant_name: webhook.and_then(|webhook| webhook.merchant_name.clone()),
            webhook_id: row.webhook,
            webhook_url: url.map(|url| endpoint::for_merchant(url)),
            response_code: last.map(|last| last.outcome.into()),
            latency_ms: last.map(|last| last.latency_ms),
            next_retry_at: row.next_retry_at(),
            retry_count: row.automatic_attempts,
            manual_retry_count: row.manual.replays,
            last_error_class: class,
            failure_class: class.map(ErrorClass::short),
            summary: advice::summary(status, class),
            next_action: advice::next_action(status, class),
            request_id: row.event.request_id.clone(),
            session_id: row.event.session_id.clone(),
            payload_hash: row.payload_hash.clone(),
            created_at: row.created_at(),
            updated_at: row.updated_at,
            last_attempt_at: lease.map(|lease| lease.started_at).or(last.map(|last| last.started_at)),
        }
    }

    fn as_of(&self, row: &Dispatch, attempt: &Attempt) -> Self {
        let (status, class) = (attempt.status, attempt.outcome.class());
        Self {
            attempt_id: Some(row.attempt_id(attempt.number)),
            attempt_number: attempt.number,
            status,
            webhook_url: Some(endpoint::for_merchant(&attempt.url)),
            response_code: Some(attempt.outcome.into()),
            latency_ms: Some(attempt.latency_ms),
            next_retry_at: attempt.next_retry_at,
            retry_count: attempt.automatic_attempts,
            manual_retry_count: attempt.replays,
            last_error_class: class,
            failure_class: class.map(ErrorClass::short),
            summary: advice::summary(status, class),
            next_action: advice::next_action(status, class),
            updated_at: attempt.ended_at(),
            last_attempt_at: Some(attempt.started_at),
            ..self.clone()
        }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct DeliveryDetail {
    #[serde(flatten)]
    pub delivery: Delivery,
    /// Oldest first.
    pub attempts: Vec<Delivery>,
}

impl DeliveryDetail {
    pub fn of(row: &Dispatch, webhook: Option<&Webhook>) -> Self {
        let delivery = Delivery::of(row, webhook);
        Self { attempts: row.history.iter().map(|attempt| delivery.as_of(row, attempt)).collect(), delivery }
    }
}
