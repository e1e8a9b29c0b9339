//! The OpenAPI document: the routes' own descriptions, plus what they all share.

use hookledger_wire::{BASE_PATH, problem::Problem};
use serde_json::{Value, json};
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
    let content = json!({"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}});
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for operation in paths.filter_map(Value::as_object_mut).flat_map(|methods| methods.values_mut()) {
        operation["responses"]["4XX"] = json!({"description": "Refused; `code` says why", "content": content});
        operation["responses"]["503"] = json!({"description": "Try again", "content": content});
    }
    document
});
