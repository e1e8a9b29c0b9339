//! A webhook's settings as the fields of a form, and back.

use super::{form::Form, token::Seen};
use hookledger_core::webhook::typed_events;
use hookledger_wire::merchant_views::HIDDEN;
use hookledger_wire::problem::Problem;
use hookledger_wire::requests::{self, Kind, SETTINGS, Setting, WebhookSettings};
use hookledger_wire::views::WebhookView;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

/// The fields of the form that make up a setting. Most have one, under their own name.
pub fn fields(setting: &Setting) -> &[&'static str] {
    match setting.kind {
        Kind::RateLimit => &["rate_count", "rate_per_seconds"],
        Kind::OAuth2 => &["token_url", "client_id", "client_secret", "scope", "audience", "credentials_in_body"],
        Kind::LegacySignature => &["legacy_style", "legacy_secret", "legacy_header"],
        _ => std::slice::from_ref(&setting.name),
    }
}

/// The form that edits a webhook, filled in. It has no field for the merchant, which is fixed.
pub fn as_form(webhook: &WebhookView) -> Form {
    let (endpoint, view, mut form) = (&webhook.endpoint, json!(webhook), Form::default());
    for &Setting { name, kind } in SETTINGS.iter().filter(|setting| setting.name != "merchant_id") {
        match (kind, &view[name]) {
            (_, Value::Null | Value::Bool(false)) => {}
            (Kind::Text | Kind::Id, text) => form.set(name, text.as_str().unwrap_or_default()),
            (Kind::Count | Kind::Flag | Kind::Json, value) => form.set(name, format_args!("{value:#}")),
            (Kind::Events, _) => form.set(name, endpoint.events.join("\n")),
            (Kind::Headers, _) => {
                let headers = endpoint.headers.iter().flatten().map(|(name, hidden)| format!("{name}: {hidden}\n"));
                form.set(name, headers.collect::<String>());
            }
            // These have several fields each, which are filled in below.
            (Kind::RateLimit | Kind::OAuth2 | Kind::LegacySignature, _) => {}
        }
    }
    if let Some(limit) = endpoint.rate_limit {
        form.set("rate_count", limit.count);
        form.set("rate_per_seconds", limit.per_seconds);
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
    for setting in SETTINGS.iter().filter(|setting| differs(setting, typed, &shown)) {
        settings.insert(setting.name, read(setting, typed, &shown, stored_events)?);
    }
    requests::parse(&serde_json::to_string(&settings).expect("the values are JSON"))
}

pub fn differs(setting: &Setting, one: &Form, other: &Form) -> bool {
    fields(setting).iter().any(|field| one.filled(field) != other.filled(field))
}

fn read(setting: &Setting, typed: &Form, shown: &Form, stored_events: &[String]) -> Result<Box<RawValue>, Problem> {
    let text = |field: &str| typed.filled(field).unwrap_or_default();
    let needed = |field: &str| {
        typed.filled(field).ok_or_else(|| Problem::invalid(field, format_args!("is needed for `{}`", setting.name)))
    };
    let value = match setting.kind {
        Kind::Text | Kind::Id => json!(text(setting.name)),
        Kind::Count => json!(typed.filled(setting.name).map(number)),
        Kind::Flag => json!(typed.filled(setting.name).is_some()),
        // Passed on as text, since a parsed value can take many times the memory.
        Kind::Json => return Ok(typed.json(setting.name)?.unwrap_or_default()),
        Kind::Events => json!(event_patterns(text(setting.name), stored_events)),
        Kind::Headers => headers(text(setting.name))?,
        Kind::RateLimit if fields(setting).iter().all(|field| typed.filled(field).is_none()) => Value::Null,
        Kind::RateLimit => {
            json!({"count": number(needed("rate_count")?), "per_seconds": number(needed("rate_per_seconds")?)})
        }
        Kind::OAuth2 | Kind::LegacySignature if is_turned_off(setting, typed, shown) => Value::Null,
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
fn is_turned_off(setting: &Setting, typed: &Form, shown: &Form) -> bool {
    let is_new = |field: &&str| typed.filled(field).is_some_and(|value| Some(value) != shown.filled(field));
    typed.filled(fields(setting)[0]).is_none() && !fields(setting).iter().any(is_new)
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
