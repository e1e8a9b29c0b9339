//! Keys and portal links.

use crate::App;
use crate::extract::{Allowed, Answer, Body, Id, Listing, Query, own_origin};
use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use hookledger_core::access::{Administer, Operate};
use hookledger_core::id::KeyId;
use hookledger_wire::queries::{NoFilter, Paging, RevokeKey};
use hookledger_wire::requests::{NewKey, NewPortalLink};
use hookledger_wire::views::{KeyView, List, PortalLink};
use utoipa_axum::{router::OpenApiRouter, routes};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(create_key))
        .routes(routes!(list_keys))
        .routes(routes!(delete_key))
        .routes(routes!(portal_link))
}

/// Create a key. Only this answer shows it.
#[utoipa::path(
    post, path = "/key", request_body = NewKey,
    responses((status = 201, description = "Created", body = KeyView))
)]
async fn create_key(
    State(service): State<App>,
    Allowed(by): Allowed<Administer>,
    Body(request): Body<NewKey>,
) -> Answer<(StatusCode, Json<KeyView>)> {
    Ok((StatusCode::CREATED, Json(service.access().create_key(&by, request).await?)))
}

/// List keys.
#[utoipa::path(
    get, path = "/key", params(Paging),
    responses((status = 200, description = "OK", body = List<KeyView>))
)]
async fn list_keys(
    State(service): State<App>,
    Allowed(by): Allowed<Administer>,
    Listing(_, paging): Listing<NoFilter>,
) -> Answer<Json<List<KeyView>>> {
    Ok(Json(service.access().list_keys(&by, &paging).await?))
}

/// Revoke a key, with its sessions and portal links.
#[utoipa::path(
    delete, path = "/key/{id}", params(("id" = inline(KeyId), Path), RevokeKey),
    responses((status = 204, description = "Done"))
)]
async fn delete_key(
    State(service): State<App>,
    Allowed(by): Allowed<Administer>,
    Id(id): Id<KeyId>,
    Query(query): Query<RevokeKey>,
) -> Answer<StatusCode> {
    service.access().revoke_key(&by, id, query.last_admin()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Create an expiring link to one merchant's portal.
#[utoipa::path(
    post, path = "/portal-link", request_body = NewPortalLink,
    responses((status = 201, description = "Created", body = PortalLink))
)]
async fn portal_link(
    State(service): State<App>,
    Allowed(by): Allowed<Operate>,
    headers: HeaderMap,
    Body(request): Body<NewPortalLink>,
) -> Answer<(StatusCode, Json<PortalLink>)> {
    let session = service.access().portal_link(&by, request).await?;
    Ok((StatusCode::CREATED, Json(PortalLink::new(&own_origin(&headers), &session.token, session.expires_at))))
}
