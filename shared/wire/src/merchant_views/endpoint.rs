//! A webhook, as its merchant may see it.

use hookledger_core::access::Party;
use hookledger_core::attempt::{Cause, ErrorClass, ResponseCode};
use hookledger_core::id::{DeliveryId, WebhookId};
use hookledger_core::time::Time;
use hookledger_core::webhook::controls::{BodyStyle, LegacySummary, OAuth2Summary};
use hookledger_core::webhook::rate_limit::RateLimit;
use hookledger_core::webhook::{DisabledReason, Webhook, endpoint};
use serde::{Deserialize, Serialize};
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
    /// Every attempt since this time has failed.
    pub failing_since: Option<Time>,
    /// A recent failure, unless a delivery has succeeded since.
    pub last_failure: Option<LastFailure>,
    pub disabled_at: Option<Time>,
    pub disabled_reason: Option<DisabledReason>,
    /// Who switched it off, if a person did. What `staff` switched off, only staff can switch on.
    pub disabled_by: Option<Party>,
    /// It was imported without a valid secret, and cannot be activated until that is rotated.
    pub needs_rotation: bool,
    /// When the secret from before the last rotation stops signing, or stopped. `null` if it had no grace.
    pub old_secret_signs_until: Option<Time>,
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

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct LastFailure {
    pub delivery_id: DeliveryId,
    pub at: Time,
    pub error_class: ErrorClass,
    pub cause: Option<Cause>,
    /// The URL or a credential has changed since, or a test has passed.
    pub fixed_since: bool,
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
            last_failure: webhook.breaker.last_failure().map(|failure| LastFailure {
                delivery_id: failure.delivery,
                at: failure.at,
                error_class: failure.class,
                cause: failure.cause,
                fixed_since: webhook.breaker.fixed_since(failure.at),
            }),
            needs_rotation: webhook.needs_rotation,
            disabled_by: webhook.disabled_by(),
            old_secret_signs_until: webhook.old_secret_signs_until,
            disabled_at: webhook.disabled().map(|(at, _)| at),
            disabled_reason: webhook.disabled().map(|(_, reason)| reason),
            client_error_retries: controls.client_error_retries,
            honor_retry_after: controls.honor_retry_after,
            body: controls.body,
            rate_limit: controls.rate_limit,
            filter: controls.filter.as_ref().map(|filter| filter.source()),
            headers: (headers.len() > 0).then(|| headers.collect()),
            oauth2: controls.oauth2.as_ref().map(oauth2),
            legacy_signature: controls.legacy_signature.clone(),
            created_at: webhook.id.0.time(),
            updated_at: webhook.updated_at,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TestResult {
    pub ok: bool,
    pub response_code: ResponseCode,
    pub latency_ms: u32,
    pub error_class: Option<ErrorClass>,
    pub cause: Option<Cause>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct NewSecret {
    /// Shown this once.
    pub secret: String,
}
