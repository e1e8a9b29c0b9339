//! Signing in and out.

use super::{area::Area, form::Form, frame::Frame, table::Table};
use crate::App;
use crate::extract::Answer;
use askama::Template;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri, header::SET_COOKIE};
use axum::response::{IntoResponse, Redirect, Response};
use hookledger_wire::problem::Problem;
use std::time::Duration;

pub fn add(table: &mut Table) {
    table.open(Method::GET, "/login", async |uri: Uri| login_page(Area::of(uri.path()), query(&uri), None));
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
}

fn query(uri: &Uri) -> Form {
    Form::read(uri.query().unwrap_or_default().as_bytes())
}

fn login_page(area: Area, form: Form, problem: Option<Problem>) -> Response {
    let frame = Frame { form, problem, ..Frame::anonymous(area) };
    frame.show(Login { frame: &frame })
}

async fn sign_in(State(service): State<App>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    enter(&service, Area::of(uri.path()), &headers, Form::read(&body), "key").await
}

/// The redirect takes the token out of the address bar.
async fn follow_link(State(service): State<App>, uri: Uri, headers: HeaderMap) -> Response {
    enter(&service, Area::Portal, &headers, query(&uri), "token").await
}

async fn enter(service: &App, area: Area, headers: &HeaderMap, mut form: Form, field: &str) -> Response {
    match session_cookie(service, area, headers, form.take(field).trim()).await {
        Ok(cookie) => ([(SET_COOKIE, cookie)], Redirect::to(destination(area, form.get("next")))).into_response(),
        Err(failure) => login_page(area, form, Some(*failure.0)),
    }
}

async fn session_cookie(service: &App, area: Area, headers: &HeaderMap, credential: &str) -> Answer<String> {
    let (actor, session) = service.sign_in(credential).await?;
    if !area.admits(&actor) {
        let detail = match area {
            Area::Console => "the console needs a viewer's key or higher; merchants sign in at /portal",
            Area::Portal => "the portal needs a merchant's key or a portal link",
        };
        return Err(Problem::forbidden(detail).into());
    }
    Ok(area.cookie(&session.token, session.expires_at.since(service.now()), headers))
}

/// Only a page of the same area, so that the sign-in form cannot send anyone elsewhere.
fn destination(area: Area, next: &str) -> &str {
    let plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\') && !next.contains("..");
    if plain && next.starts_with(&area.path("/")) { next } else { area.base() }
}

async fn sign_out(uri: Uri, headers: HeaderMap) -> Response {
    let area = Area::of(uri.path());
    ([(SET_COOKIE, area.cookie("", Duration::ZERO, &headers))], Redirect::to(&area.path("/login"))).into_response()
}
