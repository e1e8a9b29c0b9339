//! Dispatches, deliveries, replays and the audit.

use crate::App;
use crate::extract::{Allowed, Answer, Body, Id, Listing};
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use hookledger_core::access::{Approve, Operate, View, ViewPayload, ViewSafe};
use hookledger_core::audit::AuditEntry;
use hookledger_core::id::DeliveryId;
use hookledger_wire::merchant_views::{DeliveryDetail, DeliveryView, MissedEvent};
use hookledger_wire::queries::{AuditFilter, DeliveryFilter, NoFilter, Owner, Paging};
use hookledger_wire::requests::{ApprovalRequest, ReplayRequest};
use hookledger_wire::views::{Approval, DispatchView, EventView, ForensicsView, List, ReplayOutlook};
use utoipa_axum::{router::OpenApiRouter, routes};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_dispatches))
        .routes(routes!(get_dispatch))
        .routes(routes!(replay))
        .routes(routes!(replay_outlook))
        .routes(routes!(approve))
        .routes(routes!(dispatch_audit))
        .routes(routes!(forensics))
        .routes(routes!(list_audit))
        .routes(routes!(list_deliveries))
        .routes(routes!(get_delivery))
        .routes(routes!(delivery_event))
        .routes(routes!(list_missed))
}

/// List deliveries of the ledger.
#[utoipa::path(
    get, path = "/dispatch", params(DeliveryFilter, Paging),
    responses((status = 200, description = "OK", body = List<DispatchView>))
)]
async fn list_dispatches(
    State(service): State<App>,
    Allowed(by): Allowed<View>,
    Listing(filter, paging): Listing<DeliveryFilter>,
) -> Answer<Json<List<DispatchView>>> {
    Ok(Json(service.ledger().list_dispatches(&by, &filter, &paging).await?))
}

/// Read a delivery of the ledger.
#[utoipa::path(
    get, path = "/dispatch/{id}", params(("id" = inline(DeliveryId), Path)),
    responses((status = 200, description = "OK", body = DispatchView))
)]
async fn get_dispatch(
    State(service): State<App>,
    Allowed(by): Allowed<View>,
    Id(id): Id<DeliveryId>,
) -> Answer<Json<DispatchView>> {
    Ok(Json(service.ledger().dispatch(&by, id).await?))
}

/// Send a delivery again.
#[utoipa::path(
    post, path = "/dispatch/{id}/replay",
    params(("id" = inline(DeliveryId), Path)),
    request_body = Option<ReplayRequest>,
    responses((status = 202, description = "Accepted", body = DispatchView))
)]
async fn replay(
    State(service): State<App>,
    Allowed(by): Allowed<Operate>,
    Id(id): Id<DeliveryId>,
    Body(request): Body<ReplayRequest>,
) -> Answer<(StatusCode, Json<DispatchView>)> {
    Ok((StatusCode::ACCEPTED, Json(service.ledger().replay(&by, id, request).await?)))
}

/// What a replay would meet now: the replays left, any refusal, and open approvals.
#[utoipa::path(
    get, path = "/dispatch/{id}/replay", params(("id" = inline(DeliveryId), Path)),
    responses((status = 200, description = "OK", body = ReplayOutlook))
)]
async fn replay_outlook(
    State(service): State<App>,
    Allowed(by): Allowed<Operate>,
    Id(id): Id<DeliveryId>,
) -> Answer<Json<ReplayOutlook>> {
    Ok(Json(service.ledger().replay_outlook(&by, id).await?))
}

/// Approve one replay beyond the cap, within 24 hours.
#[utoipa::path(
    post, path = "/dispatch/{id}/approval",
    params(("id" = inline(DeliveryId), Path)),
    request_body = ApprovalRequest,
    responses((status = 201, description = "Created", body = Approval))
)]
async fn approve(
    State(service): State<App>,
    Allowed(by): Allowed<Approve>,
    Id(id): Id<DeliveryId>,
    Body(request): Body<ApprovalRequest>,
) -> Answer<(StatusCode, Json<Approval>)> {
    Ok((StatusCode::CREATED, Json(service.ledger().approve(&by, id, request).await?)))
}

/// A delivery's audit entries.
#[utoipa::path(
    get, path = "/dispatch/{id}/audit", params(("id" = inline(DeliveryId), Path), Paging),
    responses((status = 200, description = "OK", body = List<AuditEntry>))
)]
async fn dispatch_audit(
    State(service): State<App>,
    Allowed(by): Allowed<Operate>,
    Id(id): Id<DeliveryId>,
    Listing(_, paging): Listing<NoFilter>,
) -> Answer<Json<List<AuditEntry>>> {
    Ok(Json(service.ledger().audit_of_delivery(&by, id, &paging).await?))
}

/// Transport details of each failed or manual attempt, and the approval history.
#[utoipa::path(
    get, path = "/dispatch/{id}/forensics", params(("id" = inline(DeliveryId), Path)),
    responses((status = 200, description = "OK", body = ForensicsView))
)]
async fn forensics(
    State(service): State<App>,
    Allowed(by): Allowed<Operate>,
    Id(id): Id<DeliveryId>,
) -> Answer<Json<ForensicsView>> {
    Ok(Json(service.ledger().forensics(&by, id).await?))
}

/// List audit entries.
#[utoipa::path(
    get, path = "/audit", params(AuditFilter, Paging),
    responses((status = 200, description = "OK", body = List<AuditEntry>))
)]
async fn list_audit(
    State(service): State<App>,
    Allowed(by): Allowed<Operate>,
    Listing(filter, paging): Listing<AuditFilter>,
) -> Answer<Json<List<AuditEntry>>> {
    Ok(Json(service.ledger().list_audit(&by, &filter, &paging).await?))
}

/// List deliveries, in the view that is safe for merchants.
#[utoipa::path(
    get, path = "/delivery", params(DeliveryFilter, Paging),
    responses((status = 200, description = "OK", body = List<DeliveryView>))
)]
async fn list_deliveries(
    State(service): State<App>,
    Allowed(by): Allowed<ViewSafe>,
    Listing(filter, paging): Listing<DeliveryFilter>,
) -> Answer<Json<List<DeliveryView>>> {
    Ok(Json(service.ledger().list_deliveries(&by, &filter, &paging).await?))
}

/// Read a delivery and its attempts, in the view that is safe for merchants.
#[utoipa::path(
    get, path = "/delivery/{id}", params(("id" = inline(DeliveryId), Path)),
    responses((status = 200, description = "OK", body = DeliveryDetail))
)]
async fn get_delivery(
    State(service): State<App>,
    Allowed(by): Allowed<ViewSafe>,
    Id(id): Id<DeliveryId>,
) -> Answer<Json<DeliveryDetail>> {
    Ok(Json(service.ledger().delivery(&by, id).await?))
}

/// A delivery's event, with its payload.
#[utoipa::path(
    get, path = "/delivery/{id}/event", params(("id" = inline(DeliveryId), Path)),
    responses((status = 200, description = "OK", body = EventView))
)]
async fn delivery_event(
    State(service): State<App>,
    Allowed(by): Allowed<ViewPayload>,
    Id(id): Id<DeliveryId>,
) -> Answer<Json<EventView>> {
    Ok(Json(service.ledger().event_of_delivery(&by, id).await?))
}

/// List the events that webhooks missed, and that no recovery has sent yet.
#[utoipa::path(
    get, path = "/missed", params(Owner, Paging),
    responses((status = 200, description = "OK", body = List<MissedEvent>))
)]
async fn list_missed(
    State(service): State<App>,
    Allowed(by): Allowed<ViewSafe>,
    Listing(owner, paging): Listing<Owner>,
) -> Answer<Json<List<MissedEvent>>> {
    Ok(Json(service.ledger().list_missed(&by, &owner, &paging).await?))
}
