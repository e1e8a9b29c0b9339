//! The OpenAPI document: the routes' own descriptions, plus what they all share.

use crate::limits::Limits;
use hookledger_wire::{BASE_PATH, problem::Problem};
use serde_json::{Map, Value, json};
use std::sync::LazyLock;
use utoipa::OpenApi;

#[derive(OpenApi)]
#[openapi(
    info(title = "hookledger", description = "Outbound webhook delivery. Errors are RFC 9457 problem documents."),
    components(schemas(Problem))
)]
struct Shared;

pub(crate) static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
    let api = Shared::openapi().nest(BASE_PATH, crate::routes::all().into_openapi());
    let mut document = serde_json::to_value(api).expect("the document is plain data");
    document["components"]["securitySchemes"] = json!({"key": {"type": "http", "scheme": "bearer"}});
    document["security"] = json!([{"key": []}]);
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in methods.as_object_mut().into_iter().flatten() {
            complete_operation(method, path, operation);
        }
    }
    document["tags"] = TAGS.iter().map(|(tag, _)| json!({"name": tag})).collect();
    fit_for_generators(&mut document);
    document
});

/// Each tag, and the first path segments that belong to it. Any other segment is a tag of its own.
const TAGS: &[(&str, &[&str])] = &[
    ("events", &["event", "rejected", "search"]),
    ("webhooks", &["webhook"]),
    ("deliveries", &["dispatch", "delivery"]),
    ("jobs", &["job", "reactivate"]),
    ("access", &["key", "portal-link", "audit"]),
    ("service", &["health", "summary", "openapi.json"]),
];

fn complete_operation(method: &str, path: &str, operation: &mut Value) {
    let segment = path.trim_start_matches(BASE_PATH).split('/').nth(1).unwrap_or_default();
    let tag = TAGS.iter().find(|(_, segments)| segments.contains(&segment)).map_or(segment, |(tag, _)| tag);
    operation["tags"] = json!([tag]);
    operation["x-max-body-bytes"] = Limits::of(&method.to_uppercase(), path).body_bytes.into();

    let content = json!({"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}});
    operation["responses"]["4XX"] = json!({"description": "Refused; `code` says why", "content": content});
    operation["responses"]["503"] = json!({"description": "Try again", "content": content});
}

/// Generators of TypeScript take a field with a default as always present, and a bare `object` as always empty.
fn fit_for_generators(part: &mut Value) {
    match part {
        Value::Array(parts) => parts.iter_mut().for_each(fit_for_generators),
        Value::Object(schema) => {
            // The keyword, and not a field that is named `default`, whose schema is an object.
            if schema.get("default").is_some_and(|value| value.as_object().is_none_or(Map::is_empty)) {
                schema.remove("default");
            }
            let is_object = schema.get("type").is_some_and(|kind| {
                kind == "object" || kind.as_array().is_some_and(|kinds| kinds.contains(&json!("object")))
            });
            if is_object && !schema.contains_key("properties") {
                schema.entry("additionalProperties").or_insert(true.into());
            }
            schema.values_mut().for_each(fit_for_generators);
        }
        _ => {}
    }
}
