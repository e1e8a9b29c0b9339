//! What every template knows: where it is, what the visitor may do, and what just happened.

use super::labels::{self, Labels};
use super::token::{Seen, Token, visitor_name};
use super::{area::Area, form::Form, version::Version};
use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use hookledger_core::access::{Actor, Administer, Approve, Configure, Operate, Permission, Role};
use hookledger_core::time::Time;
use hookledger_service::FormKey;
use hookledger_wire::problem::Problem;
use std::fmt::Display;

hookledger_core::named_enum! {
    /// What a redirect reports. Only these names travel in the URL, so a link cannot put words on a page.
    pub enum Done {
        Saved = "saved",
        Activated = "activated",
        Disabled = "disabled",
        Deleted = "deleted",
        Replayed = "replayed",
        Approved = "approved",
        Redriven = "redriven",
        Revoked = "revoked",
        Discarded = "discarded",
        Held = "held",
        /// Stands in for another, which no longer holds.
        ChangedSince = "changed_since",
    }
}

impl Done {
    pub fn words(self) -> &'static str {
        match self {
            Self::Saved => "The settings were saved.",
            Self::Activated => "The webhook was activated.",
            Self::Disabled => "The webhook was disabled. The events that it misses are kept, and can be recovered.",
            Self::Deleted => "The webhook was deleted. Its deliveries stay in the ledger.",
            Self::Replayed => "The replay was accepted.",
            Self::Approved => "One more replay was approved. An approval lasts 24 hours.",
            Self::Redriven => "The message was published.",
            Self::Discarded => "The message was discarded.",
            Self::Held => "The webhook was put on hold, so that only staff can activate it.",
            Self::ChangedSince => "That was done earlier, and has been changed since. Nothing was done now.",
            Self::Revoked => "The key was revoked, with its sessions and portal links.",
        }
    }
}

#[derive(Clone, Default)]
pub struct Frame {
    pub area: Area,
    pub path: String,
    /// A staff key's name, or the merchant.
    pub visitor: String,
    pub role: Option<Role>,
    pub now: Time,
    pub form: Form,
    pub done: Option<Done>,
    pub problem: Option<Problem>,
    /// A posted form is being carried out, so a fault may have come after its effect.
    pub is_acting: bool,
    pub labels: Labels,
    /// For the forms of this page, if the visitor is signed in.
    pub token: Option<(Token, FormKey)>,
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    frame: &'a Frame,
    title: &'a str,
}

impl Frame {
    pub fn anonymous(area: Area) -> Self {
        Self { area, ..Self::default() }
    }

    pub fn signed_in(self, actor: &Actor, key: FormKey) -> Self {
        let token = Some((Token::new(self.area, actor, self.now), key));
        Self { visitor: visitor_name(actor).into(), role: Some(actor.role), token, ..self }
    }

    /// What the forms of this page will say that their user saw.
    pub fn seen(&mut self) -> &mut Seen {
        &mut self.token.as_mut().expect("only those who are signed in get forms").0.seen
    }

    /// Lets a form of this page be refused if its subject changes; see `Visit::if_unchanged`.
    pub fn bind(&mut self, version: Version) {
        self.seen().record(version.aspect.as_str(), &version.state);
    }

    pub fn sealed_token(&self) -> String {
        self.token.as_ref().map(|(token, key)| key.seal(token)).unwrap_or_default()
    }

    /// Returns the label, and notes it for the problem that may name its field.
    pub fn label<L: Display>(&self, name: impl Display, label: L) -> L {
        self.labels.insert(name.to_string(), &label.to_string());
        label
    }

    pub fn problem_words(&self) -> Option<String> {
        Some(self.labels.apply(labels::advice(self.problem.as_ref()?, self.is_acting)))
    }

    pub fn base(&self) -> &'static str {
        self.area.base()
    }

    pub fn is_console(&self) -> bool {
        self.area == Area::Console
    }

    fn can<P: Permission>(&self) -> bool {
        self.role.is_some_and(|role| P::ROLES.contains(&role))
    }

    pub fn can_configure(&self) -> bool {
        self.can::<Configure>()
    }

    pub fn can_operate(&self) -> bool {
        self.can::<Operate>()
    }

    pub fn can_approve(&self) -> bool {
        self.can::<Approve>()
    }

    pub fn can_administer(&self) -> bool {
        self.can::<Administer>()
    }

    /// Each section that the visitor may open: its path, its name, and whether this page is in it.
    pub fn sections(&self) -> Vec<(String, &'static str, bool)> {
        let (staff, operator) = (self.is_console(), self.can_operate());
        let sections = [
            ("", "Overview", true),
            ("/webhooks", "Webhooks", staff),
            ("/deliveries", "Deliveries", true),
            ("/jobs", "Jobs", operator),
            ("/rejected", "Rejected", operator),
            ("/audit", "Audit", operator),
            ("/portal-link", "Portal link", operator),
            ("/keys", "Keys", self.can_administer()),
        ];
        let open = sections.into_iter().filter(|(.., open)| *open);
        open.map(|(rest, name, _)| {
            let path = self.area.path(rest);
            let current = self.path == path || (!rest.is_empty() && self.path.starts_with(&path));
            (path, name, current)
        })
        .collect()
    }

    pub fn status(&self) -> u16 {
        self.problem.as_ref().map_or(200, |problem| problem.status)
    }

    /// The page, under the status of its problem if it has one.
    pub fn show(&self, page: impl Template) -> Response {
        let render = || page.render().expect("templates only write to a string");
        if self.problem.is_some() {
            // The problem comes before the fields that it names, so a first pass collects their labels.
            render();
        }
        (StatusCode::from_u16(self.status()).unwrap_or_default(), Html(render())).into_response()
    }

    pub fn error_page(mut self, problem: Problem) -> Response {
        let title = problem.title.clone();
        (self.problem, self.done) = (Some(problem), None);
        self.show(ErrorPage { frame: &self, title: &title })
    }
}
