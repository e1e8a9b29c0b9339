//! A webhook, as staff see it.

use crate::merchant_views::Endpoint;
use crate::problem::Problem;
use hookledger_core::access::Actor;
use hookledger_core::webhook::Webhook;
use serde::Serialize;
use utoipa::ToSchema;

/// The fields beyond a merchant's are left out for merchants.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct WebhookView {
    #[serde(flatten)]
    pub endpoint: Endpoint,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_id: Option<Option<String>>,
    /// The name of the key that switched it off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disabled_by_name: Option<String>,
    /// Only in the answer that creates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

impl WebhookView {
    pub fn of(webhook: &Webhook, actor: &Actor) -> Self {
        let endpoint = Endpoint::of(webhook);
        if actor.role.is_merchant() {
            return Self { endpoint, description: None, external_id: None, disabled_by_name: None, secret: None };
        }
        Self {
            endpoint: Endpoint { url: webhook.url.clone(), oauth2: webhook.controls.oauth2.clone(), ..endpoint },
            description: Some(webhook.description.clone()),
            external_id: Some(webhook.external_id.clone()),
            disabled_by_name: webhook.disabler.as_ref().map(|disabler| disabler.name.clone()),
            secret: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Imported {
    #[serde(flatten)]
    pub webhook: WebhookView,
    /// False when its `external_id` was already there.
    pub created: bool,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(untagged)]
pub enum ImportResult {
    Imported(Box<Imported>),
    Refused(Problem),
}
