//! API Gateway's version 2 events, to HTTP requests and back.
//!
//! `lambda_http` would decode the body and parse the headers before any size limit of ours could refuse them.

use crate::limits::{self, Limits};
use crate::refusal;
use axum::body::Body;
use axum::http::{HeaderValue, Request, header};
use base64::{Engine, prelude::BASE64_STANDARD};
use hookledger_core::event::envelope::GZIP_MAGIC;
use hookledger_runtime::lambda;
use hookledger_wire::problem::Problem;
use lambda_runtime::{Error, LambdaEvent};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt::Display};
use tower::ServiceExt;
use tracing::Instrument;

const IN_QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');
/// The path arrives decoded, so these characters in it are data.
const IN_PATH: &AsciiSet = &IN_QUERY.add(b'?').add(b'%');
const COMPRESSIONS: [&str; 6] = ["gzip", "x-gzip", "deflate", "br", "zstd", "compress"];

/// Only the fields that are used, which keeps the busiest route cheap.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GatewayRequest {
    raw_path: String,
    raw_query_string: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    cookies: Option<Vec<String>>,
    request_context: RequestContext,
    body: Option<String>,
    #[serde(default)]
    is_base64_encoded: bool,
}

#[derive(Deserialize)]
struct RequestContext {
    http: Http,
}

#[derive(Deserialize)]
struct Http {
    method: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GatewayResponse {
    pub status_code: u16,
    pub headers: BTreeMap<String, String>,
    pub cookies: Vec<String>,
    /// Every answer of this function is text.
    pub body: String,
}

pub async fn handle(router: &axum::Router, event: LambdaEvent<GatewayRequest>) -> Result<GatewayResponse, Error> {
    let path = event.payload.raw_path.clone();
    let response = match event.payload.into_http() {
        Ok(request) => router.clone().oneshot(request).instrument(lambda::span(&event.context)).await?,
        Err(problem) => refusal::respond(&path, problem),
    };
    let (head, body) = response.into_parts();
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    let headers = head.headers.iter().filter(|(name, _)| *name != header::SET_COOKIE);
    let mut headers: BTreeMap<_, _> = headers.map(|(name, value)| (name.to_string(), text(value))).collect();
    headers.entry("cache-control".into()).or_insert_with(|| "no-store".into());
    headers.insert("x-content-type-options".into(), "nosniff".into());
    headers.insert("x-request-id".into(), event.context.request_id);
    Ok(GatewayResponse {
        status_code: head.status.as_u16(),
        headers,
        cookies: head.headers.get_all(header::SET_COOKIE).iter().map(text).collect(),
        body: String::from_utf8(axum::body::to_bytes(body, usize::MAX).await?.into())?,
    })
}

impl GatewayRequest {
    /// Each part is held to its limit before it is decoded.
    fn into_http(self) -> Result<Request<Body>, Problem> {
        let method = self.request_context.http.method;
        let limits = Limits::of(&method, &self.raw_path);
        let query = self.raw_query_string.unwrap_or_default();
        limits::check_address(&self.raw_path, &query)?;
        let cookie = self.cookies.map(|cookies| ("cookie".to_owned(), cookies.join("; ")));
        let headers: Vec<_> = self.headers.into_iter().flatten().chain(cookie).collect();
        limits::check_headers(&headers)?;

        let body = self.body.unwrap_or_default();
        let body = if self.is_base64_encoded {
            limits.check_size(body.trim_end_matches('=').len() * 3 / 4)?;
            BASE64_STANDARD.decode(body).map_err(bad_request)?
        } else {
            limits.check_size(body.len())?;
            body.into_bytes()
        };
        check_uncompressed(&headers, &body)?;
        limits.check_fields(&body)?;

        let uri = format!("{}?{}", utf8_percent_encode(&self.raw_path, IN_PATH), utf8_percent_encode(&query, IN_QUERY));
        let request =
            headers.into_iter().fold(Request::builder(), |request, (name, value)| request.header(name, value));
        request.method(method.as_str()).uri(uri).body(body.into()).map_err(bad_request)
    }
}

fn bad_request(cause: impl Display) -> Problem {
    Problem::new(400, "bad_request", cause)
}

/// A compressed body would otherwise be refused as bad JSON, which hides the cause.
fn check_uncompressed(headers: &[(String, String)], body: &[u8]) -> Result<(), Problem> {
    let declared = headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("content-encoding"));
    let named = declared
        .flat_map(|(_, codings)| codings.split(','))
        .find_map(|coding| COMPRESSIONS.into_iter().find(|known| coding.trim().eq_ignore_ascii_case(known)));
    match named.or(body.starts_with(GZIP_MAGIC).then_some("gzip")) {
        Some(coding) if !body.is_empty() => {
            let detail =
                format!("the body is compressed with {coding}; send it uncompressed, with no Content-Encoding");
            Err(Problem::new(415, "unsupported_encoding", detail))
        }
        _ => Ok(()),
    }
}
