//! What every template knows: where it is, what the visitor may do, and what just happened.

use super::{area::Area, form::Form};
use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use hookledger_core::access::{Actor, Administer, Approve, Configure, Operate, Permission, Role};
use hookledger_core::time::Time;
use hookledger_wire::problem::Problem;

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
    }
}

impl Done {
    pub fn words(self) -> &'static str {
        match self {
            Self::Saved => "The settings were saved.",
            Self::Activated => "The webhook is active. New events are sent to it.",
            Self::Disabled => "The webhook is disabled. Its events are kept, and can be recovered.",
            Self::Deleted => "The webhook was deleted. Its deliveries stay in the ledger.",
            Self::Replayed => "The replay was accepted.",
            Self::Approved => "One more replay is approved, for the next 24 hours.",
            Self::Redriven => "The message was published.",
            Self::Revoked => "The key was revoked, with its sessions and portal links.",
        }
    }
}

#[derive(Clone, Default)]
pub struct Frame {
    pub area: Area,
    pub path: String,
    /// A staff key's name, or the merchant. A portal link's actor names an operator, so it is not kept here.
    pub visitor: String,
    pub role: Option<Role>,
    pub now: Time,
    pub form: Form,
    pub done: Option<Done>,
    pub problem: Option<Problem>,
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

    pub fn signed_in(area: Area, path: &str, actor: &Actor, now: Time) -> Self {
        let visitor = actor.merchant_id.as_ref().unwrap_or(&actor.name).clone();
        Self { path: path.into(), visitor, role: Some(actor.role), now, ..Self::anonymous(area) }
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

    /// The page, under the status of its problem if it has one.
    pub fn show(&self, page: impl Template) -> Response {
        let status = self.problem.as_ref().and_then(|problem| StatusCode::from_u16(problem.status).ok());
        (status.unwrap_or_default(), Html(page.render().expect("templates only write to a string"))).into_response()
    }

    pub fn error_page(mut self, problem: Problem) -> Response {
        let title = problem.title.clone();
        (self.problem, self.done) = (Some(problem), None);
        self.show(ErrorPage { frame: &self, title: &title })
    }
}
