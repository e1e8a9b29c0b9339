//! Publishing, and finding what was published.

use crate::App;
use crate::extract::{Allowed, Answer, Body, Id, Listing, Publisher, Query, Text, header_text};
use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use hookledger_core::access::{Operate, View, ViewPayload};
use hookledger_core::event::envelope::{self, ContentMode};
use hookledger_core::id::RejectedId;
use hookledger_wire::queries::{EventQuery, NoFilter, Paging, SearchQuery};
use hookledger_wire::requests::{NativeEvent, Redrive};
use hookledger_wire::views::{EventView, List, PublishResult, Published, RejectedView, SearchResult};
use utoipa_axum::{router::OpenApiRouter, routes};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(publish))
        .routes(routes!(publish_batch))
        .routes(routes!(get_event))
        .routes(routes!(search))
        .routes(routes!(list_rejected))
        .routes(routes!(redrive))
        .routes(routes!(discard_rejected))
}

/// Publish an event: native, CloudEvents (structured or binary) or EventBridge, bare or in an SNS notification.
///
/// With the content type `application/cloudevents-batch+json`, it reads and answers as `/event/batch` does.
#[utoipa::path(
    post, path = "/event", request_body = NativeEvent,
    params(("Idempotency-Key" = Option<String>, Header, description = "The identity of an event without an `id`")),
    responses((status = 202, description = "Accepted", body = Published))
)]
async fn publish(
    State(service): State<App>,
    Publisher(by): Publisher,
    headers: HeaderMap,
    Text(body): Text,
) -> Answer<Response> {
    let key = header_text(&headers, "idempotency-key");
    let event = match ContentMode::of(&headers)? {
        ContentMode::Structured => envelope::parse(&body)?,
        ContentMode::Binary => envelope::parse_binary(&headers, &body)?,
        ContentMode::Batched => {
            return Ok(
                (StatusCode::ACCEPTED, Json(service.intake().publish_batch(&by, &body, key).await?)).into_response()
            );
        }
    };
    Ok((StatusCode::ACCEPTED, Json(service.intake().publish(&by, event, key).await?)).into_response())
}

/// Publish up to 100 events. Each has its own result, in order.
#[utoipa::path(
    post, path = "/event/batch", request_body = Vec<NativeEvent>,
    params(("Idempotency-Key" = Option<String>, Header, description = "With its position, the identity of each event without an `id`")),
    responses((status = 202, description = "Read", body = List<PublishResult>))
)]
async fn publish_batch(
    State(service): State<App>,
    Publisher(by): Publisher,
    headers: HeaderMap,
    Text(body): Text,
) -> Answer<(StatusCode, Json<List<PublishResult>>)> {
    Ok((
        StatusCode::ACCEPTED,
        Json(service.intake().publish_batch(&by, &body, header_text(&headers, "idempotency-key")).await?),
    ))
}

/// An event with its payload, and for each webhook its dispatch or why it has none.
#[utoipa::path(
    get, path = "/event", params(EventQuery),
    responses((status = 200, description = "OK", body = EventView))
)]
async fn get_event(
    State(service): State<App>,
    Allowed(by): Allowed<ViewPayload>,
    Query(query): Query<EventQuery>,
) -> Answer<Json<EventView>> {
    Ok(Json(service.ledger().event(&by, &query).await?))
}

/// Find deliveries by whatever a ticket quotes.
#[utoipa::path(
    get, path = "/search", params(SearchQuery, Paging),
    responses((status = 200, description = "OK", body = SearchResult))
)]
async fn search(
    State(service): State<App>,
    Allowed(by): Allowed<View>,
    Listing(filter, paging): Listing<SearchQuery>,
) -> Answer<Json<SearchResult>> {
    Ok(Json(service.ledger().search(&by, &filter, &paging).await?))
}

/// Queue messages that could not be routed.
#[utoipa::path(
    get, path = "/rejected", params(Paging),
    responses((status = 200, description = "OK", body = List<RejectedView>))
)]
async fn list_rejected(
    State(service): State<App>,
    Allowed(by): Allowed<Operate>,
    Listing(_, paging): Listing<NoFilter>,
) -> Answer<Json<List<RejectedView>>> {
    Ok(Json(service.intake().list_rejected(&by, &paging).await?))
}

/// Publish a rejected message, or a correction of it.
#[utoipa::path(
    post, path = "/rejected/{id}/redrive",
    params(("id" = inline(RejectedId), Path)),
    request_body = Option<Redrive>,
    responses((status = 202, description = "Accepted", body = Published))
)]
async fn redrive(
    State(service): State<App>,
    Allowed(by): Allowed<Operate>,
    Id(id): Id<RejectedId>,
    Body(request): Body<Redrive>,
) -> Answer<(StatusCode, Json<Published>)> {
    Ok((StatusCode::ACCEPTED, Json(service.intake().redrive(&by, id, request).await?)))
}

/// Delete a rejected message for good, without publishing it.
#[utoipa::path(
    delete, path = "/rejected/{id}", params(("id" = inline(RejectedId), Path)),
    responses((status = 204, description = "Discarded"))
)]
async fn discard_rejected(
    State(service): State<App>,
    Allowed(by): Allowed<Operate>,
    Id(id): Id<RejectedId>,
) -> Answer<StatusCode> {
    service.intake().discard_rejected(&by, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
