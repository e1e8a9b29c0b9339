//! The API's routes. Each reads a request, calls one use case and returns its view.

mod access;
mod events;
mod jobs;
mod ledger;
mod overview;
mod webhooks;

use utoipa_axum::router::OpenApiRouter;

pub(crate) fn all() -> OpenApiRouter<crate::App> {
    let groups =
        [events::routes(), webhooks::routes(), ledger::routes(), jobs::routes(), access::routes(), overview::routes()];
    groups.into_iter().fold(OpenApiRouter::default(), OpenApiRouter::merge)
}
