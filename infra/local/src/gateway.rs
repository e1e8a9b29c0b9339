//! API Gateway: turns HTTP requests into version 2 events, and their results back.

use crate::Stack;
use crate::functions::Function;
use axum::body::{Body, to_bytes};
use axum::http::{Request, Response, header};
use base64::{Engine, prelude::BASE64_STANDARD};
use hookledger_api::{GatewayResponse, MAX_BODY_BYTES};
use hookledger_wire::problem::Problem;
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// API Gateway's own limit.
const MAX_REQUEST_BYTES: usize = 10 << 20;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
    version: &'a str,
    route_key: &'a str,
    raw_path: &'a str,
    raw_query_string: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    cookies: Option<Vec<&'a str>>,
    headers: &'a BTreeMap<&'a str, String>,
    request_context: Value,
    body: &'a str,
    is_base64_encoded: bool,
}

impl Stack {
    /// Answers a request as the deployed API would.
    pub async fn request(&self, request: Request<Body>) -> Response<Body> {
        self.cloud.meter.usage().api_requests += 1;
        let Some(event) = event(request).await.filter(|event| event.len() <= MAX_BODY_BYTES) else {
            return problem_response(&Problem::too_large("the request is larger than Lambda's 6 MB; split it"));
        };
        let answer = async { respond(serde_json::from_slice(&self.invoke(Function::Api, event, 0).await?)?) };
        answer.await.unwrap_or_else(|error| problem_response(&Problem::new(500, "function_failed", error)))
    }
}

async fn event(request: Request<Body>) -> Option<Vec<u8>> {
    let (head, body) = request.into_parts();
    let body = to_bytes(body, MAX_REQUEST_BYTES).await.ok()?;
    let mut headers = BTreeMap::<_, String>::new();
    for (name, value) in &head.headers {
        let value = String::from_utf8_lossy(value.as_bytes());
        headers
            .entry(name.as_str())
            .and_modify(|joined| *joined = format!("{joined},{value}"))
            .or_insert_with(|| value.into());
    }
    headers.insert("x-forwarded-proto", "http".into());
    let cookies = headers.remove("cookie");
    let path = percent_decode_str(head.uri.path()).decode_utf8_lossy();
    let text = std::str::from_utf8(&body).ok();
    let event = Event {
        version: "2.0",
        route_key: "$default",
        raw_path: &path,
        raw_query_string: head.uri.query().unwrap_or_default(),
        cookies: cookies.as_ref().map(|cookies| cookies.split(';').map(str::trim).collect()),
        headers: &headers,
        request_context: json!({"stage": "$default", "http": {"method": head.method.as_str(), "path": path}}),
        body: &text.map_or_else(|| BASE64_STANDARD.encode(&body).into(), std::borrow::Cow::from),
        is_base64_encoded: text.is_none(),
    };
    let mut json = Vec::with_capacity(body.len() + 1024);
    serde_json::to_writer(&mut json, &event).ok().map(|()| json)
}

fn respond(answer: GatewayResponse) -> anyhow::Result<Response<Body>> {
    let cookies = answer.cookies.into_iter().map(|cookie| (header::SET_COOKIE.to_string(), cookie));
    let response = answer
        .headers
        .into_iter()
        .chain(cookies)
        .fold(Response::builder(), |response, (name, value)| response.header(name, value));
    Ok(response.status(answer.status_code).body(answer.body.into())?)
}

pub(crate) fn problem_response(problem: &Problem) -> Response<Body> {
    let response = Response::builder().status(problem.status).header(header::CONTENT_TYPE, "application/problem+json");
    response.body(json!(problem).to_string().into()).expect("the status and the header are valid")
}
