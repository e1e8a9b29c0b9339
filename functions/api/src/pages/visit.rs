//! One request from someone who is signed in.

use super::area::Area;
use super::form::Form;
use super::frame::{Done, Frame};
use super::table::PageHandler;
use crate::App;
use crate::extract::{Answer, Failure, own_origin};
use axum::extract::{Path, Request, State};
use axum::http::{Method, request::Parts};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{RequestPartsExt, body};
use hookledger_core::access::{Actor, Grant, Permission, ViewSafe};
use hookledger_wire::{problem::Problem, views::List};
use std::{fmt::Display, str::FromStr};

pub type Page = Answer<Response>;

pub struct Visit<P> {
    pub service: App,
    pub by: Grant<P>,
    pub frame: Frame,
    pub origin: String,
    id: String,
}

impl<P> Visit<P> {
    /// The `{id}` in the path.
    pub fn id<T: FromStr<Err = &'static str>>(&self) -> Result<T, Problem> {
        self.id.parse().map_err(|why| Problem::new(404, "not_found", why))
    }

    pub fn form(&self) -> &Form {
        &self.frame.form
    }

    /// The same visit, to show its form again with what was wrong.
    pub fn refused(mut self, failure: Failure) -> Self {
        self.frame.problem = Some(*failure.0);
        self
    }

    /// A list whose filter is refused is shown empty, so that the filter can be corrected.
    pub fn listed<T>(&mut self, list: Answer<List<T>>) -> List<T> {
        list.unwrap_or_else(|failure| {
            self.frame.problem = Some(*failure.0);
            List::whole(Vec::new())
        })
    }

    pub fn go(&self, path: impl Display) -> Page {
        Ok(Redirect::to(&self.frame.area.path(path)).into_response())
    }

    pub fn done(&self, path: impl Display, done: Done) -> Page {
        self.go(format_args!("{path}?done={done}"))
    }
}

pub async fn serve<P: Permission>(service: App, request: Request, page: impl PageHandler<P>) -> Response {
    let (mut head, body) = request.into_parts();
    let area = Area::of(head.uri.path());
    let actor = match signed_in(&service, area, &head).await {
        Ok(Some(actor)) => actor,
        Ok(None) => return to_sign_in(area, &head),
        Err(problem) => return Frame::anonymous(area).error_page(problem),
    };
    let frame = Frame::signed_in(area, head.uri.path(), &actor, service.now());
    let answer = async {
        let by = actor.grant()?;
        let mut form = read_form(&head, body).await?;
        let frame = Frame { done: form.take("done").parse().ok(), form, ..frame.clone() };
        let id = head.extract::<Path<String>>().await.map(|path| path.0).unwrap_or_default();
        page(Visit { service, by, frame, origin: own_origin(&head.headers), id }).await
    };
    answer.await.unwrap_or_else(|failure| frame.error_page(*failure.0))
}

pub async fn missing(State(service): State<App>, request: Request) -> Response {
    let page = async |_: Visit<ViewSafe>| Err(Problem::new(404, "not_found", "there is no such page").into());
    serve(service, request, page).await
}

async fn signed_in(service: &App, area: Area, head: &Parts) -> Result<Option<Actor>, Problem> {
    let Some(token) = area.token(&head.headers) else { return Ok(None) };
    match service.authenticate(token).await {
        Ok(actor) => Ok(area.admits(&actor).then_some(actor)),
        Err(hookledger_service::Error::Refused(_)) => Ok(None),
        Err(fault) => Err(fault.into_problem()),
    }
}

fn to_sign_in(area: Area, head: &Parts) -> Response {
    let mut login = area.path("/login");
    if head.method == Method::GET && head.uri.path() != area.base() {
        let wanted = head.uri.path_and_query().map_or("", |wanted| wanted.as_str().trim_end_matches('?'));
        login.push_str("?next=");
        login.extend(form_urlencoded::byte_serialize(wanted.as_bytes()));
    }
    Redirect::to(&login).into_response()
}

async fn read_form(head: &Parts, body: body::Body) -> Result<Form, Problem> {
    if head.method != Method::POST {
        return Ok(Form::read(head.uri.query().unwrap_or_default().as_bytes()));
    }
    let bytes = body::to_bytes(body, crate::MAX_BODY_BYTES).await;
    Ok(Form::read(&bytes.map_err(|_| Problem::too_large("the form is larger than 6 MB"))?))
}
