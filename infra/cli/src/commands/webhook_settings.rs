//! The flags that `webhook create` and `webhook update` share.

use crate::{exit::Failure, input};
use anyhow::{Result, ensure};
use hookledger_core::webhook::controls::{self, BodyStyle};
use hookledger_core::webhook::filter;
use hookledger_core::webhook::rate_limit::RateLimit;
use hookledger_core::webhook::signing::{self, LegacyStyle};
use hookledger_core::webhook::typed_events;
use hookledger_wire::import_file;
use hookledger_wire::requests::{Identifier, WebhookSettings};
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

const CONTROLS: &str = "Controls";

#[derive(clap::Args)]
pub struct Settings {
    /// Where events are sent, or @FILE. A user and password in it are sent as Basic auth
    #[arg(long, value_parser = input::text)]
    url: Option<String>,
    /// Exact types, prefixes such as 'invoice.*', or '*' (the default), with commas between them
    #[arg(long, alias = "event", value_name = "TYPES")]
    events: Option<Vec<String>>,
    /// Shown beside the merchant's id
    #[arg(long, value_name = "NAME")]
    merchant_name: Option<String>,
    /// For staff. Merchants never see it
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Your own id for it, unique per merchant
    #[arg(long, value_name = "ID")]
    external_id: Option<String>,
    /// How often to retry a 4xx that is otherwise final, from 0 to 4
    #[arg(long, help_heading = CONTROLS, value_name = "N")]
    client_error_retries: Option<u8>,
    /// On 429 and 503, wait as long as Retry-After asks
    #[arg(long, help_heading = CONTROLS, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    honor_retry_after: Option<bool>,
    /// envelope (the default), or raw for the payload alone
    #[arg(long, help_heading = CONTROLS, value_name = "STYLE")]
    body: Option<BodyStyle>,
    /// Such as 10/s, 100/5m or 1000/h
    #[arg(long, help_heading = CONTROLS, value_name = "COUNT/PERIOD", value_parser = import_file::rate_limit)]
    rate_limit: Option<RateLimit>,
    /// Only payloads that match this EventBridge pattern, or @FILE
    #[arg(long, help_heading = CONTROLS, value_name = "JSON", value_parser = pattern)]
    filter: Option<Value>,
    /// 'Name: value', or @FILE with one on each line. Repeatable. Replaces all; 'Name: ***' keeps a stored value
    #[arg(long, short = 'H', help_heading = CONTROLS, value_parser = input::text)]
    header: Vec<String>,
    #[command(flatten)]
    oauth2: Option<OAuth2>,
    #[command(flatten)]
    legacy_signature: Option<LegacySignature>,
}

#[derive(clap::Args)]
#[group(requires_all = ["token_url", "client_id", "client_secret"])]
struct OAuth2 {
    /// Get a bearer token here, with OAuth 2.0 client credentials
    #[arg(long = "oauth2-token-url", help_heading = CONTROLS, value_name = "URL")]
    token_url: Option<String>,
    /// The client's id
    #[arg(long = "oauth2-client-id", help_heading = CONTROLS, value_name = "ID")]
    client_id: Option<String>,
    /// The client's secret, or @FILE
    #[arg(long = "oauth2-client-secret", help_heading = CONTROLS, value_name = "SECRET", value_parser = input::text)]
    client_secret: Option<String>,
    /// Sent with the request for a token
    #[arg(long = "oauth2-scope", help_heading = CONTROLS)]
    scope: Option<String>,
    /// Sent with the request for a token
    #[arg(long = "oauth2-audience", help_heading = CONTROLS)]
    audience: Option<String>,
    /// Send the id and secret in the form, not as Basic auth
    #[arg(long = "oauth2-credentials-in-body", help_heading = CONTROLS)]
    credentials_in_body: bool,
}

#[derive(clap::Args)]
#[group(requires_all = ["style", "legacy_secret"])]
struct LegacySignature {
    /// Also sign as github, stripe or svix does
    #[arg(long = "legacy-signature", alias = "legacy-style", help_heading = CONTROLS)]
    style: Option<LegacyStyle>,
    /// The secret that the subscriber already has, or @FILE
    #[arg(long, help_heading = CONTROLS, value_name = "SECRET", value_parser = input::text)]
    legacy_secret: Option<String>,
    /// The signature header's name, where it is not the style's own
    #[arg(long, help_heading = CONTROLS, value_name = "NAME")]
    legacy_header: Option<String>,
}

impl OAuth2 {
    fn request(self) -> Option<controls::OAuth2> {
        let Self { scope, audience, credentials_in_body, .. } = self;
        let (token_url, client_id, client_secret) = (self.token_url?, self.client_id?, self.client_secret?);
        Some(controls::OAuth2 { token_url, client_id, client_secret, scope, audience, credentials_in_body })
    }
}

impl LegacySignature {
    fn request(self) -> Option<signing::LegacySignature> {
        Some(signing::LegacySignature { style: self.style?, secret: self.legacy_secret?, header: self.legacy_header })
    }
}

#[derive(Clone, clap::ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Clearable {
    MerchantName,
    Description,
    ExternalId,
    RateLimit,
    Filter,
    Headers,
    Oauth2,
    LegacySignature,
}

fn pattern(typed: &str) -> Result<Value> {
    filter::parse_json(input::json(typed)?.get()).map_err(|why| Failure::usage(format_args!("it {why}")))
}

impl Settings {
    /// The settings that were given. The others are absent.
    pub fn request(self) -> Result<WebhookSettings> {
        let split = |lists: Vec<String>| lists.iter().flat_map(|list| typed_events::split(list, &[])).collect();
        Ok(WebhookSettings {
            merchant_id: None,
            secret: None,
            headers: if self.header.is_empty() { None } else { Some(Some(self.headers()?)) },
            url: self.url,
            events: self.events.map(split),
            merchant_name: self.merchant_name.map(Some),
            description: self.description.map(Some),
            external_id: self.external_id.map(Identifier).map(Some),
            client_error_retries: self.client_error_retries.map(Some),
            honor_retry_after: self.honor_retry_after.map(Some),
            body: self.body.map(Some),
            rate_limit: self.rate_limit.map(Some),
            filter: self.filter.map(Some),
            oauth2: self.oauth2.and_then(OAuth2::request).map(Some),
            legacy_signature: self.legacy_signature.and_then(LegacySignature::request).map(Some),
        })
    }

    /// The body of an update: the settings that were given, and `null` for those to `clear`.
    pub fn changes(self, clear: &[Clearable]) -> Result<Map<String, Value>> {
        let mut body: Map<_, _> = serde_json::from_value(json!(self.request()?))?;
        body.retain(|_, value| !value.is_null());
        for setting in clear {
            let name: String = serde_json::from_value(json!(setting))?;
            let given = body.insert(name.clone(), Value::Null).is_some_and(|value| !value.is_null());
            ensure!(!given, Failure::Usage(format!("`{name}` is both set and cleared; choose one")));
        }
        Ok(body)
    }

    /// Not a value parser, whose error would repeat the value.
    fn headers(&self) -> Result<BTreeMap<String, String>> {
        let mut headers = BTreeMap::new();
        for line in self.header.iter().flat_map(|text| text.split('\n')) {
            let (name, value) =
                line.split_once(':').ok_or_else(|| Failure::usage("write --header as 'Name: value'"))?;
            let repeated = headers.insert(name.trim().into(), value.trim().into()).is_some();
            ensure!(!repeated, Failure::Usage(format!("--header names {name} twice")));
        }
        Ok(headers)
    }
}
