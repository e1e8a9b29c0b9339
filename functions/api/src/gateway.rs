//! API Gateway's version 2 events, to HTTP requests and back.

use crate::extract::Failure;
use axum::body::Body;
use axum::http::{HeaderName, HeaderValue, Request, header};
use axum::response::IntoResponse;
use base64::{Engine, prelude::BASE64_STANDARD};
use hookledger_runtime::lambda;
use hookledger_wire::problem::Problem;
use lambda_runtime::{Error, LambdaEvent};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tower::ServiceExt;
use tracing::Instrument;

const IN_QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');
/// The path arrives decoded, so these characters in it are data.
const IN_PATH: &AsciiSet = &IN_QUERY.add(b'?').add(b'%');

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
    let response = match event.payload.into_http() {
        Ok(request) => router.clone().oneshot(request).instrument(lambda::span(&event.context)).await?,
        Err(cause) => Failure::from(Problem::new(400, "bad_request", cause)).into_response(),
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
    fn into_http(self) -> Result<Request<Body>, Error> {
        let query = self.raw_query_string.unwrap_or_default();
        let uri = format!("{}?{}", utf8_percent_encode(&self.raw_path, IN_PATH), utf8_percent_encode(&query, IN_QUERY));
        let body = self.body.unwrap_or_default();
        let body = if self.is_base64_encoded { BASE64_STANDARD.decode(body)? } else { body.into_bytes() };
        let mut request =
            Request::builder().method(self.request_context.http.method.as_str()).uri(uri).body(body.into())?;
        let cookie = self.cookies.map(|cookies| ("cookie".to_owned(), cookies.join("; ")));
        for (name, value) in self.headers.into_iter().flatten().chain(cookie) {
            request.headers_mut().try_insert(HeaderName::try_from(name)?, HeaderValue::try_from(value)?)?;
        }
        Ok(request)
    }
}
