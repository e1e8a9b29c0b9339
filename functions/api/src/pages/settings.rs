//! A webhook's settings as the fields of a form, and back.

use super::{form::Form, token::Seen};
use hookledger_core::webhook::typed_events;
use hookledger_wire::merchant_views::HIDDEN;
use hookledger_wire::problem::Problem;
use hookledger_wire::requests::{self, WebhookSettings};
use hookledger_wire::views::WebhookView;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

/// One of the API's settings, and the fields that make it up.
pub struct Setting {
    pub name: &'static str,
    pub fields: &'static [&'static str],
    kind: Kind,
}

enum Kind {
    Text,
    Number,
    Check,
    Json,
    Events,
    Headers,
    RateLimit,
    OAuth2,
    LegacySignature,
}

const fn setting(name: &'static str, fields: &'static [&'static str], kind: Kind) -> Setting {
    Setting { name, fields, kind }
}

pub const SETTINGS: [Setting; 15] = [
    setting("merchant_id", &["merchant_id"], Kind::Text),
    setting("url", &["url"], Kind::Text),
    setting("secret", &["secret"], Kind::Text),
    setting("merchant_name", &["merchant_name"], Kind::Text),
    setting("description", &["description"], Kind::Text),
    setting("external_id", &["external_id"], Kind::Text),
    setting("body", &["body"], Kind::Text),
    setting("events", &["events"], Kind::Events),
    setting("client_error_retries", &["client_error_retries"], Kind::Number),
    setting("honor_retry_after", &["honor_retry_after"], Kind::Check),
    setting("filter", &["filter"], Kind::Json),
    setting("headers", &["headers"], Kind::Headers),
    setting("rate_limit", &["rate_count", "rate_per_seconds"], Kind::RateLimit),
    setting(
        "oauth2",
        &["token_url", "client_id", "client_secret", "scope", "audience", "credentials_in_body"],
        Kind::OAuth2,
    ),
    setting("legacy_signature", &["legacy_style", "legacy_secret", "legacy_header"], Kind::LegacySignature),
];

pub fn as_form(webhook: &WebhookView) -> Form {
    let (endpoint, mut form) = (&webhook.endpoint, Form::default());
    form.set("url", &endpoint.url);
    form.set("events", endpoint.events.join("\n"));
    form.set("merchant_name", endpoint.merchant_name.as_deref().unwrap_or_default());
    form.set("description", webhook.description.clone().flatten().unwrap_or_default());
    form.set("external_id", webhook.external_id.clone().flatten().unwrap_or_default());
    form.set("client_error_retries", endpoint.client_error_retries);
    form.set("honor_retry_after", if endpoint.honor_retry_after { "true" } else { "" });
    form.set("body", endpoint.body);
    let headers = endpoint.headers.iter().flatten().map(|(name, hidden)| format!("{name}: {hidden}\n"));
    form.set("headers", headers.collect::<String>());
    if let Some(limit) = endpoint.rate_limit {
        form.set("rate_count", limit.count);
        form.set("rate_per_seconds", limit.per_seconds);
    }
    if let Some(filter) = &endpoint.filter {
        form.set("filter", format_args!("{filter:#}"));
    }
    if let Some(client) = &endpoint.oauth2 {
        form.set("token_url", &client.token_url);
        form.set("client_id", &client.client_id);
        form.set("scope", client.scope.as_deref().unwrap_or_default());
        form.set("credentials_in_body", if client.credentials_in_body { "true" } else { "" });
        form.set("audience", client.audience.as_deref().unwrap_or_default());
    }
    if let Some(legacy) = &endpoint.legacy_signature {
        form.set("legacy_style", legacy.style);
        form.set("legacy_header", if legacy.header == legacy.style.default_header() { "" } else { &legacy.header });
    }
    form
}

/// Only the settings that differ from those `stored`, so that those whose secrets were not typed again stay as they
/// are.
pub fn changes(typed: &Form, stored: Option<&WebhookView>) -> Result<WebhookSettings, Problem> {
    let shown = stored.map(as_form).unwrap_or_default();
    let stored_events = stored.map_or(&[][..], |webhook| &webhook.endpoint.events);
    let mut settings = BTreeMap::new();
    for setting in SETTINGS.iter().filter(|setting| setting.differs(typed, &shown)) {
        settings.insert(setting.name, setting.read(typed, &shown, stored_events)?);
    }
    requests::parse(&serde_json::to_string(&settings).expect("the values are JSON"))
}

impl Setting {
    pub fn differs(&self, one: &Form, other: &Form) -> bool {
        self.fields.iter().any(|field| one.filled(field) != other.filled(field))
    }

    fn read(&self, typed: &Form, shown: &Form, stored_events: &[String]) -> Result<Box<RawValue>, Problem> {
        let text = |field: &str| typed.filled(field).unwrap_or_default();
        let needed = |field: &str| {
            typed.filled(field).ok_or_else(|| Problem::invalid(field, format_args!("is needed for `{}`", self.name)))
        };
        let value = match self.kind {
            Kind::Text => json!(text(self.name)),
            Kind::Number => json!(typed.filled(self.name).map(number)),
            Kind::Check => json!(typed.filled(self.name).is_some()),
            // Passed on as text, since a parsed value can take many times the memory.
            Kind::Json => return Ok(typed.json(self.name)?.unwrap_or_default()),
            Kind::Events => json!(event_patterns(text(self.name), stored_events)),
            Kind::Headers => headers(text(self.name))?,
            Kind::RateLimit if self.fields.iter().all(|field| typed.filled(field).is_none()) => Value::Null,
            Kind::RateLimit => {
                json!({"count": number(needed("rate_count")?), "per_seconds": number(needed("rate_per_seconds")?)})
            }
            Kind::OAuth2 | Kind::LegacySignature if self.is_turned_off(typed, shown) => Value::Null,
            Kind::OAuth2 => json!({
                "token_url": needed("token_url")?,
                "client_id": needed("client_id")?,
                "client_secret": needed("client_secret")?,
                "scope": text("scope"),
                "audience": text("audience"),
                "credentials_in_body": typed.filled("credentials_in_body").is_some(),
            }),
            Kind::LegacySignature => json!({
                "style": needed("legacy_style")?,
                "secret": needed("legacy_secret")?,
                "header": typed.filled("legacy_header"),
            }),
        };
        Ok(to_raw_value(&value).expect("a value is JSON"))
    }

    /// Emptying a section's first field turns it off, unless something new was typed in the others.
    fn is_turned_off(&self, typed: &Form, shown: &Form) -> bool {
        let is_new = |field: &&str| typed.filled(field).is_some_and(|value| Some(value) != shown.filled(field));
        typed.filled(self.fields[0]).is_none() && !self.fields.iter().any(is_new)
    }
}

/// Anything else is passed on as text, for the API's parser to refuse.
fn number(text: &str) -> Value {
    text.parse::<u64>().map_or_else(|_| json!(text), Value::from)
}

fn event_patterns(text: &str, stored: &[String]) -> Vec<String> {
    Some(typed_events::split(text, stored)).filter(|patterns| !patterns.is_empty()).unwrap_or(vec!["*".into()])
}

pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

fn headers(text: &str) -> Result<Value, Problem> {
    let mut headers = Map::new();
    for (at, line) in lines(text).enumerate() {
        let wrong = |why| Problem::invalid("headers", format_args!("line {} {why}", at + 1));
        let header = line.split_once(':').filter(|(_, value)| !value.is_empty());
        let (name, value) = header.ok_or_else(|| wrong("needs a name, a colon and a value"))?;
        if headers.insert(name.trim().to_owned(), value.trim().into()).is_some() {
            return Err(wrong("repeats a name"));
        }
    }
    Ok(headers.into())
}

/// Before a refused form is shown again. Password fields are never filled in, but these can hold credentials too.
pub fn forget_credentials(typed: &mut Form, seen: &Seen) {
    // An empty token URL would turn OAuth 2.0 off, while the mask is refused until it is typed over.
    for (field, stand_in) in [("url", ""), ("token_url", HIDDEN)] {
        if typed.get(field).contains(['@', '?']) && !seen.matches(field, typed.get(field)) {
            typed.set(field, stand_in);
        }
    }
    let headers = lines(typed.get("headers")).filter_map(|line| line.split_once(':'));
    let blanked =
        headers.map(|(name, value)| format!("{name}: {}\n", if value.trim() == HIDDEN { HIDDEN } else { "" }));
    let blanked: String = blanked.collect();
    typed.set("headers", blanked);
}
