//! The service as a whole.

use crate::App;
use crate::extract::{Allowed, Answer, Query, bearer};
use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use hookledger_core::access::{View, ViewSafe};
use hookledger_wire::overview::{Health, Summary, Unresolved};
use hookledger_wire::queries::{Owner, SummaryQuery};
use utoipa_axum::{router::OpenApiRouter, routes};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(summary))
        .routes(routes!(unresolved))
        .routes(routes!(health))
        .routes(routes!(openapi))
}

/// Webhook counts, outcomes by the hour, latency and the top failure classes.
#[utoipa::path(
    get, path = "/summary", params(SummaryQuery),
    responses((status = 200, description = "OK", body = Summary))
)]
async fn summary(
    State(service): State<App>,
    Allowed(by): Allowed<View>,
    Query(query): Query<SummaryQuery>,
) -> Answer<Json<Summary>> {
    Ok(Json(service.ledger().summary(&by, &query).await?))
}

/// Count the failed deliveries and missed events that have not reached their webhooks.
#[utoipa::path(
    get, path = "/unresolved", params(Owner),
    responses((status = 200, description = "OK", body = Unresolved))
)]
async fn unresolved(
    State(service): State<App>,
    Allowed(by): Allowed<ViewSafe>,
    Query(owner): Query<Owner>,
) -> Answer<Json<Unresolved>> {
    Ok(Json(service.ledger().unresolved(&by, &owner).await?))
}

/// The service's status. With a viewer's key, also its components.
#[utoipa::path(
    get, path = "/health", security((), ("key" = [])),
    responses((status = 200, description = "OK", body = Health))
)]
async fn health(State(service): State<App>, headers: HeaderMap) -> Answer<Json<Health>> {
    let viewer = match bearer(&headers) {
        Ok(token) => service.access().authenticate(token).await.ok().and_then(|actor| actor.grant::<View>().ok()),
        Err(_) => None,
    };
    Ok(Json(service.ledger().health(viewer.as_ref()).await?))
}

/// This document.
#[utoipa::path(
    get, path = "/openapi.json", security(()),
    responses((status = 200, description = "OK", body = Object, content_type = "application/json"))
)]
async fn openapi() -> Json<&'static serde_json::Value> {
    Json(&crate::openapi::DOCUMENT)
}
