//! What handlers take from a request. Each failure is a problem document.

use crate::App;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::{HeaderMap, StatusCode, header, request::Parts};
use axum::response::{IntoResponse, Response};
use hookledger_core::access::{Grant, Permission, Publish};
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::{self, Paging};
use hookledger_wire::requests;
use serde::de::DeserializeOwned;
use std::str::FromStr;

pub(crate) struct Failure(pub Box<Problem>);

pub(crate) type Answer<T> = Result<T, Failure>;

impl<E: Into<hookledger_service::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(Box::new(error.into().into_problem()))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.0.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, [(header::CONTENT_TYPE, "application/problem+json")], axum::Json(self.0)).into_response()
    }
}

pub(crate) fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    std::str::from_utf8(headers.get(name)?.as_bytes()).ok()
}

/// Where the caller reached us, such as `https://hooks.example.com`.
pub(crate) fn own_origin(headers: &HeaderMap) -> String {
    let scheme = header_text(headers, "x-forwarded-proto").unwrap_or("https");
    format!("{scheme}://{}", header_text(headers, "host").unwrap_or_default())
}

pub fn bearer(headers: &HeaderMap) -> Result<&str, Problem> {
    let parts = header_text(headers, "authorization").and_then(|value| value.trim().split_once(' '));
    let token = parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    token.ok_or_else(|| Problem::unauthorized("send a key in the header `Authorization: Bearer <key>`"))
}

/// Put this first, so that a caller without the role learns nothing about the rest.
pub(crate) struct Allowed<P>(pub Grant<P>);

impl<P: Permission> FromRequestParts<App> for Allowed<P> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, service: &App) -> Answer<Self> {
        Ok(Self(service.access().authenticate(bearer(&parts.headers)?).await?.grant()?))
    }
}

pub(crate) struct Publisher(pub Grant<Publish>);

impl FromRequestParts<App> for Publisher {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, service: &App) -> Answer<Self> {
        Ok(Self(service.access().authenticate_publisher(bearer(&parts.headers)?).await?.grant()?))
    }
}

/// The `{id}` in the path. One that is not even well formed names nothing.
pub(crate) struct Id<T>(pub T);

impl<T: FromStr<Err = &'static str>> FromRequestParts<App> for Id<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, service: &App) -> Answer<Self> {
        let text = Path::<String>::from_request_parts(parts, service).await.map(|path| path.0).unwrap_or_default();
        Ok(Self(text.parse().map_err(|why| Problem::new(404, "not_found", why))?))
    }
}

pub(crate) struct Query<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<App> for Query<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Answer<Self> {
        Ok(Self(queries::parse(parts.uri.query().unwrap_or_default())?))
    }
}

/// The filter and the paging of a list.
pub(crate) struct Listing<T>(pub T, pub Paging);

impl<T: DeserializeOwned> FromRequestParts<App> for Listing<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Answer<Self> {
        let (filter, paging) = queries::parse_list(parts.uri.query().unwrap_or_default())?;
        Ok(Self(filter, paging))
    }
}

/// The body, whatever content type it claims.
pub(crate) struct Text(pub String);

impl FromRequest<App> for Text {
    type Rejection = Failure;

    async fn from_request(request: Request, service: &App) -> Answer<Self> {
        let text = String::from_request(request, service).await;
        Ok(Self(text.map_err(|_| Problem::malformed("the body is not UTF-8 text"))?))
    }
}

pub(crate) struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<App> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, service: &App) -> Answer<Self> {
        Ok(Self(requests::parse(&Text::from_request(request, service).await?.0)?))
    }
}
