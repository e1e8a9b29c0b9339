//! One request from someone who is signed in.

use super::area::Area;
use super::form::Form;
use super::frame::{Done, Frame};
use super::table::PageHandler;
use super::token::{self, Seen, Token};
use super::{once, session, unsent};
use crate::App;
use crate::extract::{Answer, Failure, own_origin};
use axum::extract::{Path, Request, State};
use axum::http::{Method, header::SET_COOKIE, request::Parts};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{RequestPartsExt, body};
use hookledger_core::access::{Actor, Grant, Permission, ViewSafe};
use hookledger_service::FormKey;
use hookledger_wire::{problem::Problem, views::List};
use std::{fmt::Display, str::FromStr};

pub type Page = Answer<Response>;

pub struct Visit<P> {
    pub service: App,
    pub by: Grant<P>,
    pub frame: Frame,
    pub origin: String,
    /// What the page of a posted form showed.
    pub seen: Seen,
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

/// A request, before it is known who sent it.
struct Arrival {
    service: App,
    head: Parts,
    /// Holds the query or the posted form.
    frame: Frame,
    key: FormKey,
    /// That of a posted form, unless it is missing or too old.
    token: Option<Token>,
}

/// Every page but those that sign in and out goes through here, so no form can act without its token.
pub async fn serve<P: Permission>(service: App, request: Request, page: impl PageHandler<P>) -> Response {
    let area = Area::of(request.uri().path());
    let answer = async {
        let mut arrival = Arrival::of(service, request).await?;
        let credential = arrival.frame.form.take("key");
        if arrival.token.is_none() || credential.is_empty() {
            let actor = session::signed_in(&arrival.service, area, &arrival.head.headers).await?;
            return Ok(arrival.answer(actor, page).await);
        }
        // A form that came back because its sign-in had expired brings a key with it.
        match session::begin(&arrival.service, area, &arrival.head.headers, &credential).await {
            Ok((actor, cookie)) => {
                Ok(([(SET_COOKIE, cookie)], arrival.answer(Some(actor), page).await).into_response())
            }
            Err(failure) => Ok(arrival.ask_to_sign_in(*failure.0)),
        }
    };
    answer.await.unwrap_or_else(|failure: Failure| Frame::anonymous(area).error_page(*failure.0))
}

impl Arrival {
    async fn of(service: App, request: Request) -> Answer<Self> {
        let (head, body) = request.into_parts();
        let (mut form, key, now) = (read_form(&head, body).await?, service.forms().form_key().await?, service.now());
        let token = key.open::<Token>(&form.take(token::FIELD));
        let token = token.filter(|token| head.method == Method::POST && token.expires_at > now);
        let (done, path) = (form.take("done").parse().ok(), head.uri.path());
        let frame = Frame { path: path.into(), now, done, form, ..Frame::anonymous(Area::of(path)) };
        Ok(Self { service, head, frame, key, token })
    }

    fn ask_to_sign_in(self, problem: Problem) -> Response {
        match &self.token {
            Some(token) => unsent::to_resend(self.frame, token, &self.key, problem),
            None => to_sign_in(self.frame.area, &self.head),
        }
    }

    async fn answer<P: Permission>(self, actor: Option<Actor>, page: impl PageHandler<P>) -> Response {
        let Some(actor) = actor else { return self.ask_to_sign_in(unsent::signed_out()) };
        let Self { service, mut head, frame, key, token } = self;
        let frame = frame.signed_in(&actor, key.clone());
        if let Some(token) = token.as_ref().filter(|token| !token.was_shown_to(frame.area, &actor)) {
            let problem = unsent::other_visitor(token, &frame.visitor);
            return unsent::to_resend(frame, token, &key, problem);
        }
        let answer = async {
            let id = head.extract::<Path<String>>().await.map(|path| path.0).unwrap_or_default();
            let (by, origin) = (actor.grant()?, own_origin(&head.headers));
            let visit = Visit { service, by, frame: frame.clone(), origin, seen: Seen::default(), id };
            match token {
                Some(token) => once::act(visit, token, page).await,
                None if head.method.is_safe() => page(visit).await,
                None => Ok(unsent::to_copy(visit.frame, &visit.seen, unsent::outdated())),
            }
        };
        answer.await.unwrap_or_else(|failure| frame.error_page(*failure.0))
    }
}

pub async fn missing(State(service): State<App>, mut request: Request) -> Response {
    // Whatever was sent, there is no form here to act on.
    *request.method_mut() = Method::GET;
    let page = async |_: Visit<ViewSafe>| Err(Problem::new(404, "not_found", "there is no such page").into());
    serve(service, request, page).await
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
