//! Recovery, and the jobs that do it.

use crate::App;
use crate::extract::{Allowed, Answer, Body, Id, Listing};
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use hookledger_core::access::{Administer, Operate};
use hookledger_core::id::{JobId, WebhookId};
use hookledger_wire::queries::{NoFilter, Paging};
use hookledger_wire::requests::{ReactivateRequest, RecoverRequest};
use hookledger_wire::views::{JobView, List};
use utoipa_axum::{router::OpenApiRouter, routes};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(recover))
        .routes(routes!(reactivate))
        .routes(routes!(list_jobs))
        .routes(routes!(get_job))
        .routes(routes!(cancel_job))
}

/// Replay a webhook's failed deliveries, and send the events that it missed.
#[utoipa::path(
    post, path = "/webhook/{id}/recover",
    params(("id" = inline(WebhookId), Path)),
    request_body = Option<RecoverRequest>,
    responses((status = 202, description = "Accepted", body = JobView))
)]
async fn recover(
    State(service): State<App>,
    Allowed(by): Allowed<Operate>,
    Id(id): Id<WebhookId>,
    Body(request): Body<RecoverRequest>,
) -> Answer<(StatusCode, Json<JobView>)> {
    Ok((StatusCode::ACCEPTED, Json(service.jobs().recover(&by, id, request).await?)))
}

/// Activate and recover every webhook that was disabled automatically since a time.
#[utoipa::path(
    post, path = "/webhook/reactivate", request_body = ReactivateRequest,
    responses((status = 202, description = "Accepted", body = JobView))
)]
async fn reactivate(
    State(service): State<App>,
    Allowed(by): Allowed<Administer>,
    Body(request): Body<ReactivateRequest>,
) -> Answer<(StatusCode, Json<JobView>)> {
    Ok((StatusCode::ACCEPTED, Json(service.jobs().reactivate(&by, request).await?)))
}

/// List jobs.
#[utoipa::path(
    get, path = "/job", params(Paging),
    responses((status = 200, description = "OK", body = List<JobView>))
)]
async fn list_jobs(
    State(service): State<App>,
    Allowed(by): Allowed<Operate>,
    Listing(_, paging): Listing<NoFilter>,
) -> Answer<Json<List<JobView>>> {
    Ok(Json(service.jobs().list_jobs(&by, &paging).await?))
}

/// Read a job's progress.
#[utoipa::path(
    get, path = "/job/{id}", params(("id" = inline(JobId), Path)),
    responses((status = 200, description = "OK", body = JobView))
)]
async fn get_job(
    State(service): State<App>,
    Allowed(by): Allowed<Operate>,
    Id(id): Id<JobId>,
) -> Answer<Json<JobView>> {
    Ok(Json(service.jobs().job(&by, id).await?))
}

/// Cancel a job. What it has queued is still sent.
#[utoipa::path(
    delete, path = "/job/{id}", params(("id" = inline(JobId), Path)),
    responses((status = 200, description = "OK", body = JobView))
)]
async fn cancel_job(
    State(service): State<App>,
    Allowed(by): Allowed<Operate>,
    Id(id): Id<JobId>,
) -> Answer<Json<JobView>> {
    Ok(Json(service.jobs().cancel_job(&by, id).await?))
}
