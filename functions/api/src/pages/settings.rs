//! A webhook's settings as the fields of a form, and back.

use super::form::Form;
use hookledger_wire::merchant_views::HIDDEN;
use hookledger_wire::problem::Problem;
use hookledger_wire::requests::{self, WebhookSettings};
use hookledger_wire::views::WebhookView;
use serde_json::{Map, Value, json};

const TEXTS: [&str; 7] = ["merchant_id", "url", "secret", "merchant_name", "description", "external_id", "body"];
const OAUTH2: [&str; 6] = ["token_url", "client_id", "client_secret", "scope", "audience", "credentials_in_body"];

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

/// Only the settings that differ from `shown`, so that those whose secrets were not typed again stay as they are.
pub fn changes(typed: &Form, shown: &Form) -> Result<WebhookSettings, Problem> {
    let mut settings = Map::new();
    let mut offer = |name: &str, fields: &[&str], value: Value| {
        if fields.iter().any(|field| typed.filled(field) != shown.filled(field)) {
            settings.insert(name.to_owned(), value);
        }
    };
    let text = |field| typed.filled(field).unwrap_or_default();
    let number = |field| text(field).parse::<u64>().map_or_else(|_| json!(text(field)), Value::from);
    let any_of = |fields: &[&str]| fields.iter().any(|field| typed.filled(field).is_some());

    for field in TEXTS {
        offer(field, &[field], json!(text(field)));
    }
    let events: Vec<_> = lines(text("events")).collect();
    offer("events", &["events"], if events.is_empty() { json!(["*"]) } else { json!(events) });
    let retries = if any_of(&["client_error_retries"]) { number("client_error_retries") } else { json!(0) };
    offer("client_error_retries", &["client_error_retries"], retries);
    offer("honor_retry_after", &["honor_retry_after"], json!(any_of(&["honor_retry_after"])));
    offer("filter", &["filter"], typed.json("filter")?.unwrap_or_default());
    offer("headers", &["headers"], headers(text("headers"))?);

    let rate = ["rate_count", "rate_per_seconds"];
    let limit = json!({"count": number("rate_count"), "per_seconds": number("rate_per_seconds")});
    offer("rate_limit", &rate, json!(any_of(&rate).then_some(limit)));

    let mut client: Value = OAUTH2.into_iter().map(|field| (field, text(field))).collect();
    client["credentials_in_body"] = any_of(&["credentials_in_body"]).into();
    offer("oauth2", &OAUTH2, json!(any_of(&["token_url", "client_secret"]).then_some(client)));

    let legacy = json!({"style": text("legacy_style"), "secret": text("legacy_secret"), "header": typed.filled("legacy_header")});
    let legacy = any_of(&["legacy_style", "legacy_secret"]).then_some(legacy);
    offer("legacy_signature", &["legacy_style", "legacy_secret", "legacy_header"], json!(legacy));
    requests::parse(&Value::Object(settings).to_string())
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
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
pub fn forget_credentials(typed: &mut Form, shown: &Form) {
    for field in ["url", "token_url"] {
        if typed.get(field).contains(['@', '?']) && typed.filled(field) != shown.filled(field) {
            typed.take(field);
        }
    }
    let headers = lines(typed.get("headers")).filter_map(|line| line.split_once(':'));
    let blanked =
        headers.map(|(name, value)| format!("{name}: {}\n", if value.trim() == HIDDEN { HIDDEN } else { "" }));
    let blanked: String = blanked.collect();
    typed.set("headers", blanked);
}
