//! How a webhook stands, and what its visitor can do about that.

use super::deliveries;
use super::frame::{Done, Frame};
use super::version::Version;
use super::visit::Visit;
use crate::extract::Answer;
use askama::Template;
use axum::response::Response;
use hookledger_core::access::ViewSafe;
use hookledger_core::advice::{Failure, WebhookStatus};
use hookledger_wire::merchant_views::{DeliveryView, LastFailure, WebhookLabel};
use hookledger_wire::overview::Unresolved;
use hookledger_wire::views::{List, WebhookView};

pub struct Status {
    pub is_held: bool,
    pub can_activate: bool,
    pub can_hold: bool,
    /// Only in staff's view.
    pub disabled_by_name: Option<String>,
    pub unresolved: Unresolved,
}

impl Status {
    /// Also binds the page's forms to this status, so that they are refused once it has changed.
    pub async fn of<P>(visit: &mut Visit<P>, webhook: &WebhookView) -> Answer<Self> {
        let endpoint = &webhook.endpoint;
        let status = WebhookStatus::of_existing(endpoint.is_actived, endpoint.disabled_by);
        let is_held = status == WebhookStatus::DisabledByStaff;
        if let (Some(Done::Disabled | Done::Held), true) | (Some(Done::Activated), false) =
            (visit.frame.done, endpoint.is_actived)
        {
            visit.frame.done = Some(Done::ChangedSince);
        }
        visit.frame.bind(Version::of_status(endpoint));
        Ok(Self {
            is_held,
            can_activate: status.can_be_activated_by(&visit.by),
            can_hold: status.can_be_held_by(&visit.by),
            disabled_by_name: webhook.disabled_by_name.clone(),
            unresolved: visit.service.ledger().unresolved(&visit.by.grant()?, &endpoint.id.into()).await?,
        })
    }
}

pub fn failure(last: &LastFailure) -> Failure {
    Failure { class: last.error_class, cause: last.cause }
}

#[derive(Template)]
#[template(path = "absent_webhook.html")]
struct AbsentWebhook<'a> {
    frame: &'a Frame,
    label: WebhookLabel,
    deliveries: List<DeliveryView>,
}

/// The page of a webhook that is deleted or cannot be read, which deliveries, jobs and the audit still link to.
pub async fn page_if_absent(visit: &mut Visit<ViewSafe>) -> Answer<Option<Response>> {
    let label = visit.service.ledger().webhook_label(&visit.by, visit.id()?).await?;
    if !matches!(label.webhook_status, WebhookStatus::Deleted | WebhookStatus::Unreadable) {
        return Ok(None);
    }
    let deliveries = deliveries::filtered(visit, Some(label.webhook_id)).await;
    Ok(Some(visit.frame.show(AbsentWebhook { frame: &visit.frame, label, deliveries })))
}
