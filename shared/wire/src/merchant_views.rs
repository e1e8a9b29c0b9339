//! What a merchant may see. Each field is copied by name, so a new stored field stays hidden until it is added here.

use hookledger_core::audit::ResponseCode;
use hookledger_core::controls::{BodyStyle, LegacySummary, OAuth2Summary};
use hookledger_core::dispatch::{Attempt, DeliveryStatus, Dispatch, State};
use hookledger_core::id::{DispatchId, WebhookId};
use hookledger_core::rate_limit::RateLimit;
use hookledger_core::time::Time;
use hookledger_core::verdict::{ErrorClass, FailureClass};
use hookledger_core::webhook::{DisabledReason, Webhook};
use hookledger_core::{advice, endpoint};
use serde::Serialize;
use std::collections::BTreeMap;
use utoipa::ToSchema;

/// Stands for the value of a custom header.
pub const HIDDEN: &str = "***";

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Endpoint {
    pub id: WebhookId,
    pub merchant_id: String,
    pub merchant_name: Option<String>,
    /// Credentials and query values are masked. For merchants, so are addresses and internal host names.
    pub url: String,
    pub events: Vec<String>,
    pub is_actived: bool,
    pub consecutive_failures: usize,
    pub failing_since: Option<Time>,
    pub disabled_at: Option<Time>,
    pub disabled_reason: Option<DisabledReason>,
    pub client_error_retries: u8,
    pub honor_retry_after: bool,
    pub body: BodyStyle,
    pub rate_limit: Option<RateLimit>,
    #[schema(value_type = Option<Object>)]
    pub filter: Option<serde_json::Value>,
    /// The names of the custom headers. Every value is `***`.
    pub headers: Option<BTreeMap<String, String>>,
    pub oauth2: Option<OAuth2Summary>,
    pub legacy_signature: Option<LegacySummary>,
    pub created_at: Time,
    pub updated_at: Time,
}

impl Endpoint {
    pub fn of(webhook: &Webhook) -> Self {
        let controls = &webhook.controls;
        let headers = controls.header_names.iter().map(|name| (name.clone(), HIDDEN.to_owned()));
        let oauth2 = |shown: &OAuth2Summary| OAuth2Summary {
            token_url: endpoint::for_merchant(&shown.token_url),
            ..shown.clone()
        };
        Self {
            id: webhook.id,
            merchant_id: webhook.merchant_id.clone(),
            merchant_name: webhook.merchant_name.clone(),
            url: endpoint::for_merchant(&webhook.url),
            events: webhook.events.patterns().into(),
            is_actived: webhook.is_active(),
            consecutive_failures: webhook.breaker.consecutive_failures(),
            failing_since: webhook.breaker.failing_since(),
            disabled_at: webhook.disabled().map(|(at, _)| at),
            disabled_reason: webhook.disabled().map(|(_, reason)| reason),
            client_error_retries: controls.client_error_retries,
            honor_retry_after: controls.honor_retry_after,
            body: controls.body,
            rate_limit: controls.rate_limit,
            filter: controls.filter.as_ref().map(|filter| filter.source().clone()),
            headers: (headers.len() > 0).then(|| headers.collect()),
            oauth2: controls.oauth2.as_ref().map(oauth2),
            legacy_signature: controls.legacy_signature.clone(),
            created_at: webhook.id.0.time(),
            updated_at: webhook.updated_at,
        }
    }
}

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

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct TestResult {
    pub ok: bool,
    pub response_code: ResponseCode,
    pub latency_ms: u32,
    pub error_class: Option<ErrorClass>,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct NewSecret {
    /// Shown this once.
    pub secret: String,
}
