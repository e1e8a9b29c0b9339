//! The local stack's listeners: the API with the `/_dev` routes beside it, and the cloud's own endpoints.

use crate::Stack;
use crate::cloud::Call;
use crate::gateway::problem_response;
use axum::body::{Body, to_bytes};
use axum::extract::{FromRequest, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use hookledger_core::access::Administer;
use hookledger_wire::{problem::Problem, requests};
use serde_json::json;
use std::{sync::Arc, time::Duration};

const MAX_CALL_BYTES: usize = 16 << 20;
const MAX_ADVANCE_SECONDS: f64 = 10.0 * 365.0 * 86_400.0;

type App = State<Arc<Stack>>;

pub(crate) fn api(stack: Arc<Stack>) -> Router {
    let dev = Router::new()
        .route("/_dev/info", get(info))
        .route("/_dev/env", get(environment))
        .route("/_dev/usage", get(async |State(stack): App| Json(stack.cloud.meter.read())))
        .route("/_dev/clock", post(clock))
        .route_layer(middleware::from_fn_with_state(stack.clone(), admin_only));
    // Lambda does not stop when the caller hangs up.
    let invoke = async |State(stack): App, request: Request| {
        let answer = tokio::spawn(async move { stack.request(request).await }).await;
        answer.unwrap_or_else(|error| problem_response(&Problem::new(500, "function_failed", error)))
    };
    dev.fallback(invoke).with_state(stack)
}

pub(crate) fn cloud(stack: Arc<Stack>) -> Router {
    let answer = async |State(stack): App, call: Call| stack.cloud.handle(&call).await.into_http::<Body>();
    Router::new().fallback(answer).with_state(stack)
}

pub(crate) fn tables(stack: Arc<Stack>) -> Router {
    let answer = async |State(stack): App, call: Call| {
        stack.cloud.inspect_tables(&call).await.unwrap_or_else(|refusal| refusal).into_http::<Body>()
    };
    Router::new().fallback(answer).with_state(stack)
}

impl<S: Sync> FromRequest<S> for Call {
    type Rejection = StatusCode;

    async fn from_request(request: Request, _: &S) -> Result<Self, StatusCode> {
        let (head, body) = request.into_parts();
        let body = to_bytes(body, MAX_CALL_BYTES).await.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?;
        let target = head.headers.get("x-amz-target").and_then(|target| target.to_str().ok());
        Ok(Call::new(target, head.uri.path(), body, 0))
    }
}

async fn admin_only(State(stack): App, request: Request, next: middleware::Next) -> Response {
    let token = hookledger_api::bearer(request.headers()).map(str::to_owned);
    let grant = async {
        Ok::<_, hookledger_service::Error>(
            stack.deployer.access().authenticate_publisher(&token?).await?.grant::<Administer>()?,
        )
    };
    match grant.await {
        Ok(_) => next.run(request).await,
        Err(error) => problem_response(&error.into_problem()),
    }
}

async fn info(State(stack): App) -> Response {
    Json(json!({
        "sqs_endpoint": stack.cloud.endpoint,
        "ingest_queue_url": stack.ingest_queue_url(),
        "dynamodb_endpoint": stack.dynamodb_endpoint,
        "now": stack.cloud.now(),
    }))
    .into_response()
}

/// What a function needs to run in another process against this stack, as an env file.
async fn environment(State(stack): App) -> String {
    stack.function_environment().iter().map(|(name, value)| format!("{name}={value}\n")).collect()
}

async fn clock(State(stack): App, body: String) -> Response {
    #[derive(serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Advance {
        advance_seconds: f64,
    }
    let seconds = match requests::parse::<Advance>(&body) {
        Ok(Advance { advance_seconds }) if (0.0..=MAX_ADVANCE_SECONDS).contains(&advance_seconds) => advance_seconds,
        Ok(_) => return problem_response(&Problem::invalid("advance_seconds", "must be from 0 to ten years")),
        Err(problem) => return problem_response(&problem),
    };
    match stack.advance(Duration::from_secs_f64(seconds)).await {
        Ok(()) => Json(json!({"now": stack.cloud.now()})).into_response(),
        Err(error) => problem_response(&Problem::new(500, "clock_failed", error)),
    }
}
