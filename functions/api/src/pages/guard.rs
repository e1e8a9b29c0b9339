//! What every page shares: the origin check on posts, and the security headers.

use super::{area::Area, frame::Frame};
use crate::extract::{header_text, own_origin};
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use hookledger_wire::problem::Problem;

const HEADERS: [(&str, &str); 3] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    // With `no-referrer`, browsers would post with `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("x-frame-options", "DENY"),
];

pub async fn protect(request: Request, next: Next) -> Response {
    let area = Area::of(request.uri().path());
    // A script that signs in names no origin, and has no cookie that could be abused.
    let signing_in = request.uri().path() == area.path("/login");
    let response = if request.method().is_safe() || is_same_origin(request.headers()).unwrap_or(signing_in) {
        next.run(request).await
    } else {
        let detail = "this form was not sent from one of our own pages; open the page and send it again";
        Frame::anonymous(area).error_page(Problem::new(403, "foreign_origin", detail))
    };
    (HEADERS, response).into_response()
}

/// `None` when the request does not say where it came from.
fn is_same_origin(headers: &HeaderMap) -> Option<bool> {
    let own = own_origin(headers);
    let says = |name| headers.contains_key(name).then(|| header_text(headers, name).unwrap_or_default());
    (says("origin").map(|origin| origin.eq_ignore_ascii_case(&own)))
        .or_else(|| says("sec-fetch-site").map(|site| site == "same-origin"))
        .or_else(|| says("referer").map(|page| page.starts_with(&format!("{own}/"))))
}
