//! Where a webhook's settings are declared: each is a field of [`WebhookSettings`] and a row of [`SETTINGS`].
//!
//! Import, the reading and filling of the form, and the command line's output follow from the row. The test
//! `every_setting_can_be_set_in_every_way` names whatever else a new setting still lacks.

use super::{Identifier, present};
use hookledger_core::input::punctuation;
use hookledger_core::webhook::controls::{BodyStyle, OAuth2};
use hookledger_core::webhook::{filter, rate_limit::RateLimit, signing::LegacySignature};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use utoipa::ToSchema;

/// No legal setting has more brackets, commas and colons: the largest is a filter of 4,096 bytes.
const MAX_SETTING_PUNCTUATION: usize = 4096;

/// A webhook's settings. Creating one needs `merchant_id` and `url`. In a change, an absent field is left as it
/// is and `null` clears it; `merchant_id` is fixed, and `secret` changes only by rotation.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WebhookSettings {
    pub merchant_id: Option<Identifier>,
    #[schema(example = "https://example.com/webhooks")]
    pub url: Option<String>,
    /// `whsec_` and the base64 of 24 to 64 bytes. Generated when absent.
    pub secret: Option<String>,
    /// Exact types, prefixes such as `invoice.*`, or `*`.
    #[serde(deserialize_with = "few_values")]
    pub events: Option<Vec<String>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub merchant_name: Option<Option<String>>,
    /// For staff. Merchants never see it.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub description: Option<Option<String>>,
    /// Unique per merchant.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub external_id: Option<Option<Identifier>>,
    #[schema(maximum = 4)]
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub client_error_retries: Option<Option<u8>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub honor_retry_after: Option<Option<bool>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub body: Option<Option<BodyStyle>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub rate_limit: Option<Option<RateLimit>>,
    /// A pattern over the payload, in EventBridge's syntax.
    #[serde(deserialize_with = "present_pattern", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub filter: Option<Option<serde_json::Value>>,
    /// Replaces all custom headers. A value of `***` keeps the stored one.
    #[serde(deserialize_with = "present_with_few_values", skip_serializing_if = "Option::is_none")]
    pub headers: Option<Option<BTreeMap<String, String>>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub oauth2: Option<Option<OAuth2>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub legacy_signature: Option<Option<LegacySignature>>,
}

/// Every field of [`WebhookSettings`].
pub const SETTINGS: &[Setting] = &[
    Setting { name: "merchant_id", kind: Kind::Id },
    Setting { name: "url", kind: Kind::Text },
    Setting { name: "secret", kind: Kind::Text },
    Setting { name: "events", kind: Kind::Events },
    Setting { name: "external_id", kind: Kind::Id },
    Setting { name: "merchant_name", kind: Kind::Text },
    Setting { name: "description", kind: Kind::Text },
    Setting { name: "client_error_retries", kind: Kind::Count },
    Setting { name: "honor_retry_after", kind: Kind::Flag },
    Setting { name: "body", kind: Kind::Text },
    Setting { name: "rate_limit", kind: Kind::RateLimit },
    Setting { name: "filter", kind: Kind::Json },
    Setting { name: "headers", kind: Kind::Headers },
    Setting { name: "oauth2", kind: Kind::OAuth2 },
    Setting { name: "legacy_signature", kind: Kind::LegacySignature },
];

/// What a form or a file needs to know of a setting, to read it from text.
#[derive(Clone, Copy, PartialEq)]
pub struct Setting {
    /// The same in requests, views, forms and files.
    pub name: &'static str,
    pub kind: Kind,
}

/// The kind of value that a setting holds. Those from `Events` on each have a notation of their own.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Free text, or the name of a choice.
    Text,
    /// Text that a spreadsheet may have mistaken for a number.
    Id,
    /// A whole number.
    Count,
    /// True or false.
    Flag,
    /// An object, typed as JSON.
    Json,
    Events,
    Headers,
    RateLimit,
    OAuth2,
    LegacySignature,
}

/// For a list or an object. Built as values, `[{"":0}, ...]` takes 80 times its size, so it is measured first.
fn measured<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<RawValue>, D::Error> {
    let json = Box::<RawValue>::deserialize(deserializer)?;
    if punctuation(json.get()).nth(MAX_SETTING_PUNCTUATION).is_some() {
        return Err(Error::custom("it has too many values"));
    }
    Ok(json)
}

fn few_values<'de, T: DeserializeOwned, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    serde_json::from_str(measured(deserializer)?.get()).map_err(Error::custom)
}

fn present_pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<serde_json::Value>>, D::Error> {
    let pattern =
        filter::parse_json(measured(deserializer)?.get()).map_err(|why| Error::custom(format!("it {why}")))?;
    Ok(Some((!pattern.is_null()).then_some(pattern)))
}

fn present_with_few_values<'de, T: DeserializeOwned, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    few_values(deserializer).map(Some)
}
