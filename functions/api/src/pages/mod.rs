//! The operator console and the merchant portal: server-rendered pages over the API's own use cases.
//!
//! The modules beside [`console`] serve merchants too, so their templates take only merchant views.

mod area;
mod assets;
mod choices;
mod console;
mod deliveries;
mod edit;
mod form;
mod frame;
mod guard;
mod labels;
mod once;
mod portal;
mod repair;
mod session;
mod settings;
mod status;
mod table;
mod token;
mod unsent;
mod version;
mod visit;
mod webhooks;
mod words;

use crate::App;
use area::Area;
use axum::http::Method;
use axum::response::Redirect;
use axum::routing::get;
use axum::{Router, middleware};
use table::Table;

fn table() -> Table {
    let mut table = Table::default();
    for area in Area::BOTH {
        table.area = area;
        session::add(&mut table);
        webhooks::add(&mut table);
        repair::add(&mut table);
        table.get("/deliveries", deliveries::list);
        match area {
            Area::Console => console::add(&mut table),
            Area::Portal => portal::add(&mut table),
        }
    }
    table
}

/// The method and the path pattern of every page and form.
pub fn page_routes() -> Vec<(Method, String)> {
    table().routes
}

pub(crate) fn router() -> Router<App> {
    let mut router = table().into_router().route("/", get(async || Redirect::to(Area::Console.base())));
    for area in Area::BOTH {
        router = router
            .route(&area.path("/"), get(async move || Redirect::to(area.base())))
            .route(&area.path("/{*rest}"), get(visit::missing));
    }
    router
        .method_not_allowed_fallback(visit::missing)
        .layer(middleware::from_fn(guard::protect))
        .merge(assets::router())
}
