//! Signing in and out.

use super::{area::Area, form::Form, frame::Frame, table::Table};
use crate::App;
use crate::extract::Answer;
use askama::Template;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri, header::SET_COOKIE};
use axum::response::{IntoResponse, Redirect, Response};
use hookledger_core::access::Actor;
use hookledger_wire::problem::Problem;
use std::time::Duration;

pub fn add(table: &mut Table) {
    table.open(Method::GET, "/login", open_login);
    table.open(Method::POST, "/login", sign_in);
    table.open(Method::POST, "/logout", sign_out);
    if table.area == Area::Portal {
        table.open(Method::GET, "/enter", follow_link);
    }
}

#[derive(Template)]
#[template(path = "login.html")]
struct Login<'a> {
    frame: &'a Frame,
    /// The browser still has the cookie of a session that has ended.
    has_expired: bool,
}

fn query(uri: &Uri) -> Form {
    Form::read(uri.query().unwrap_or_default().as_bytes())
}

async fn open_login(State(service): State<App>, uri: Uri, headers: HeaderMap) -> Response {
    let area = Area::of(uri.path());
    let has_cookie = area.token(&headers).is_some_and(|token| !token.is_empty());
    let has_expired = has_cookie && matches!(signed_in(&service, area, &headers).await, Ok(None));
    let frame = Frame { form: query(&uri), ..Frame::anonymous(area) };
    frame.show(Login { frame: &frame, has_expired })
}

/// Whose session the area's cookie holds.
pub async fn signed_in(service: &App, area: Area, headers: &HeaderMap) -> Answer<Option<Actor>> {
    let Some(token) = area.token(headers) else { return Ok(None) };
    match service.access().authenticate(token).await {
        Ok(actor) => Ok(area.admits(&actor).then_some(actor)),
        Err(hookledger_service::Error::Refused(_)) => Ok(None),
        Err(fault) => Err(fault.into()),
    }
}

async fn sign_in(State(service): State<App>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    enter(&service, Area::of(uri.path()), &headers, Form::read(&body), "key").await
}

/// The redirect takes the token out of the address bar.
async fn follow_link(State(service): State<App>, uri: Uri, headers: HeaderMap) -> Response {
    enter(&service, Area::Portal, &headers, query(&uri), "token").await
}

async fn enter(service: &App, area: Area, headers: &HeaderMap, mut form: Form, field: &str) -> Response {
    match begin(service, area, headers, &form.take(field)).await {
        Ok((_, cookie)) => ([(SET_COOKIE, cookie)], Redirect::to(destination(area, form.get("next")))).into_response(),
        Err(failure) => {
            let frame = Frame { form, problem: Some(*failure.0), ..Frame::anonymous(area) };
            frame.show(Login { frame: &frame, has_expired: false })
        }
    }
}

/// Returns who signed in, and their cookie. `credential` is a key, a link's token, or the whole link.
pub async fn begin(service: &App, area: Area, headers: &HeaderMap, credential: &str) -> Answer<(Actor, String)> {
    let credential = credential.rsplit_once("/enter?token=").map_or(credential, |(_, token)| token);
    let (actor, session) = service.access().sign_in(credential.trim()).await?;
    if !area.admits(&actor) {
        let detail = match area {
            Area::Console => "the console needs a viewer's key or higher; merchants sign in at /portal",
            Area::Portal => "the portal needs a merchant's key or a portal link",
        };
        return Err(Problem::forbidden(detail).into());
    }
    Ok((actor, area.cookie(&session.token, session.expires_at.since(service.now()), headers)))
}

/// Only a page of the same area, so that the sign-in form cannot send anyone elsewhere.
fn destination(area: Area, next: &str) -> &str {
    let plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\') && !next.contains("..");
    if plain && next.starts_with(&area.path("/")) { next } else { area.base() }
}

async fn sign_out(State(service): State<App>, uri: Uri, headers: HeaderMap) -> Response {
    let area = Area::of(uri.path());
    if let Err(fault) = service.access().sign_out(area.token(&headers).unwrap_or_default()).await {
        // The cookie stays, since it is all that can still end the session.
        let detail = "the session could not be ended, so you are still signed in; reload this page to try again";
        return Frame::anonymous(area).error_page(Problem { detail: detail.into(), ..fault.into_problem() });
    }
    ([(SET_COOKIE, area.cookie("", Duration::ZERO, &headers))], Redirect::to(&area.path("/login"))).into_response()
}
