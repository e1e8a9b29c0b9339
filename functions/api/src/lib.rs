//! The API function: the HTTP API, the operator console and the merchant portal.
//!
//! It turns API Gateway's events into calls to the service, and the results into JSON or pages. The rules and the
//! calls to AWS are in the service.

mod extract;
mod gateway;
mod limits;
mod openapi;
mod pages;
mod refusal;
mod routes;

pub use extract::bearer;
pub use gateway::{GatewayRequest, GatewayResponse, handle};
pub use pages::page_routes;

use axum::extract::DefaultBodyLimit;
use extract::Failure;
use hookledger_service::Service;
use hookledger_wire::{BASE_PATH, problem::Problem};
use std::sync::Arc;

/// Lambda takes no larger event.
pub const MAX_BODY_BYTES: usize = 6 * 1024 * 1024;

type App = Arc<Service>;

/// Every route of the API and the pages. Serve it through [`handle`], which limits the size of bodies.
pub fn router(service: Arc<Service>) -> axum::Router {
    let no_route = format!("there is no such route; {BASE_PATH}/openapi.json lists them");
    axum::Router::new()
        .nest(BASE_PATH, routes::all().into())
        .merge(pages::router())
        .fallback(async move || Failure::from(Problem::new(404, "not_found", no_route)))
        .method_not_allowed_fallback(async || {
            Failure::from(Problem::new(405, "method_not_allowed", "this route takes other methods"))
        })
        // The gateway has applied each route's own limit.
        .layer(DefaultBodyLimit::disable())
        .with_state(service)
}
