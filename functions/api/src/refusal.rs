//! The answer to a request that is refused before it is routed: a page for a browser, a problem document otherwise.

use crate::extract::Failure;
use crate::limits::page_base;
use askama::Template;
use axum::http::{StatusCode, header::CONTENT_SECURITY_POLICY};
use axum::response::{Html, IntoResponse, Response};
use hookledger_wire::problem::Problem;

const POLICY: &str = "default-src 'none'; style-src 'self'; base-uri 'none'; frame-ancestors 'none'";

/// It has no menu, since the session was never read.
#[derive(Template)]
#[template(path = "refusal.html")]
struct RefusalPage<'a> {
    base: &'a str,
    detail: &'a str,
}

pub(crate) fn respond(path: &str, problem: Problem) -> Response {
    let Some(base) = page_base(path) else { return Failure::from(problem).into_response() };
    let page = RefusalPage { base, detail: &problem.detail }.render().expect("templates only write to a string");
    let status = StatusCode::from_u16(problem.status).unwrap_or(StatusCode::BAD_REQUEST);
    (status, [(CONTENT_SECURITY_POLICY, POLICY)], Html(page)).into_response()
}
