//! Webhook management.

use crate::App;
use crate::extract::{Allowed, Answer, Body, Id, Listing};
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use hookledger_core::access::{Administer, Configure, Operate, ViewSafe};
use hookledger_core::id::WebhookId;
use hookledger_wire::merchant_views::{NewSecret, TestResult};
use hookledger_wire::queries::{Paging, WebhookFilter};
use hookledger_wire::requests::{Import, RotateSecret, SendTest, SetActive, WebhookSettings};
use hookledger_wire::views::{ImportResult, List, WebhookView};
use utoipa_axum::{router::OpenApiRouter, routes};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(create_webhook))
        .routes(routes!(list_webhooks))
        .routes(routes!(import_webhooks))
        .routes(routes!(get_webhook))
        .routes(routes!(update_webhook))
        .routes(routes!(delete_webhook))
        .routes(routes!(set_active))
        .routes(routes!(test_webhook))
        .routes(routes!(rotate_secret))
}

/// Create a webhook. Only this answer and a rotation show its secret.
#[utoipa::path(
    post, path = "/webhook", request_body = WebhookSettings,
    responses((status = 201, description = "Created", body = WebhookView))
)]
async fn create_webhook(
    State(service): State<App>,
    Allowed(by): Allowed<Configure>,
    Body(request): Body<WebhookSettings>,
) -> Answer<(StatusCode, Json<WebhookView>)> {
    Ok((StatusCode::CREATED, Json(service.webhooks().create_webhook(&by, &request).await?)))
}

/// List webhooks.
#[utoipa::path(
    get, path = "/webhook", params(WebhookFilter, Paging),
    responses((status = 200, description = "OK", body = List<WebhookView>))
)]
async fn list_webhooks(
    State(service): State<App>,
    Allowed(by): Allowed<ViewSafe>,
    Listing(filter, paging): Listing<WebhookFilter>,
) -> Answer<Json<List<WebhookView>>> {
    Ok(Json(service.ledger().list_webhooks(&by, &filter, &paging).await?))
}

/// Import up to 100 webhooks. Repeating it by `external_id` creates nothing.
#[utoipa::path(
    post, path = "/webhook/import", request_body = Import,
    responses((status = 200, description = "OK", body = List<ImportResult>))
)]
async fn import_webhooks(
    State(service): State<App>,
    Allowed(by): Allowed<Administer>,
    Body(request): Body<Import>,
) -> Answer<Json<List<ImportResult>>> {
    Ok(Json(service.webhooks().import_webhooks(&by, request).await?))
}

/// Read a webhook.
#[utoipa::path(
    get, path = "/webhook/{id}", params(("id" = inline(WebhookId), Path)),
    responses((status = 200, description = "OK", body = WebhookView))
)]
async fn get_webhook(
    State(service): State<App>,
    Allowed(by): Allowed<ViewSafe>,
    Id(id): Id<WebhookId>,
) -> Answer<Json<WebhookView>> {
    Ok(Json(service.ledger().webhook(&by, id).await?))
}

/// Change a webhook's settings.
#[utoipa::path(
    patch, path = "/webhook/{id}", params(("id" = inline(WebhookId), Path)), request_body = WebhookSettings,
    responses((status = 200, description = "OK", body = WebhookView))
)]
async fn update_webhook(
    State(service): State<App>,
    Allowed(by): Allowed<Configure>,
    Id(id): Id<WebhookId>,
    Body(request): Body<WebhookSettings>,
) -> Answer<Json<WebhookView>> {
    Ok(Json(service.webhooks().update_webhook(&by, id, &request).await?))
}

/// Delete a webhook. Its ledger stays.
#[utoipa::path(
    delete, path = "/webhook/{id}", params(("id" = inline(WebhookId), Path)),
    responses((status = 204, description = "Done"))
)]
async fn delete_webhook(
    State(service): State<App>,
    Allowed(by): Allowed<Operate>,
    Id(id): Id<WebhookId>,
) -> Answer<StatusCode> {
    service.webhooks().delete_webhook(&by, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Activate or disable a webhook.
#[utoipa::path(
    patch, path = "/webhook/{id}/active", params(("id" = inline(WebhookId), Path)), request_body = SetActive,
    responses((status = 200, description = "OK", body = WebhookView))
)]
async fn set_active(
    State(service): State<App>,
    Allowed(by): Allowed<Configure>,
    Id(id): Id<WebhookId>,
    Body(request): Body<SetActive>,
) -> Answer<Json<WebhookView>> {
    Ok(Json(service.webhooks().set_active(&by, id, request.is_actived).await?))
}

/// Send one signed POST now, even when the webhook is disabled.
#[utoipa::path(
    post, path = "/webhook/{id}/test", params(("id" = inline(WebhookId), Path)), request_body = Option<SendTest>,
    responses((status = 200, description = "OK", body = TestResult))
)]
async fn test_webhook(
    State(service): State<App>,
    Allowed(by): Allowed<Configure>,
    Id(id): Id<WebhookId>,
    Body(request): Body<SendTest>,
) -> Answer<Json<TestResult>> {
    Ok(Json(service.webhooks().test_webhook(&by, id, request).await?))
}

/// Replace the signing secret.
#[utoipa::path(
    post, path = "/webhook/{id}/rotate-secret",
    params(("id" = inline(WebhookId), Path)),
    request_body = Option<RotateSecret>,
    responses((status = 200, description = "OK", body = NewSecret))
)]
async fn rotate_secret(
    State(service): State<App>,
    Allowed(by): Allowed<Configure>,
    Id(id): Id<WebhookId>,
    Body(request): Body<RotateSecret>,
) -> Answer<Json<NewSecret>> {
    Ok(Json(service.webhooks().rotate_secret(&by, id, request).await?))
}
