//! The style sheet, the script and the icon, embedded in the binary.

use crate::App;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::{Router, routing::get};
use hookledger_core::id::Uid;
use std::sync::LazyLock;

const ASSETS: [(&str, &str, &str); 3] = [
    ("/assets/pages.css", "text/css; charset=utf-8", include_str!("../../assets/pages.css")),
    ("/assets/pages.js", "text/javascript; charset=utf-8", include_str!("../../assets/pages.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../../assets/icon.svg")),
];

/// Pages link to assets with this in the query, so browsers may keep them for good.
pub fn version() -> Uid {
    static VERSION: LazyLock<Uid> = LazyLock::new(|| Uid::hash(&ASSETS.map(|(_, _, text)| text.as_bytes())));
    *VERSION
}

pub fn router() -> Router<App> {
    ASSETS.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        let headers = [(CONTENT_TYPE, kind), (CACHE_CONTROL, "public, max-age=31536000, immutable")];
        router.route(path, get(async move || (headers, text)))
    })
}
