//! A delivery in full, its replay and approval, and the audit.

use crate::pages::frame::{Done, Frame};
use crate::pages::visit::{Page, Visit};
use crate::pages::{deliveries, table::Table, words::indented};
use askama::Template;
use hookledger_core::access::{Approve, Operate, ViewSafe};
use hookledger_core::audit::AuditEntry;
use hookledger_core::replay_policy::{DAILY_CAP, Reason, Refusal};
use hookledger_wire::merchant_views::{Delivery, DeliveryDetail};
use hookledger_wire::queries::Paging;
use hookledger_wire::requests::{ApprovalRequest, Identifier, ReplayRequest};
use hookledger_wire::views::{ForensicsView, List, ReplayOutlook};

pub fn add(table: &mut Table) {
    table.get("/deliveries/{id}", delivery);
    table.get("/deliveries/{id}/replay", replay_dialog::<Operate>);
    table.post("/deliveries/{id}/replay", replay);
    table.post("/deliveries/{id}/approve", approve);
    table.get("/audit", audit);
}

#[derive(Template)]
#[template(path = "console/staff_delivery.html")]
struct DeliveryPage<'a> {
    frame: &'a Frame,
    delivery: Delivery,
    attempts: Vec<Delivery>,
    payload: Option<String>,
    /// Of a CloudEvent, whose id alone may be ambiguous.
    source: Option<String>,
    /// For operators only.
    records: Option<(ForensicsView, List<AuditEntry>)>,
}

async fn delivery(visit: Visit<ViewSafe>) -> Page {
    let (Visit { service, by, frame, .. }, id) = (&visit, visit.id()?);
    let DeliveryDetail { delivery, attempts } = service.delivery(by, id).await?;
    let event = deliveries::event(&visit).await?;
    let (payload, source) = event.map(|event| (indented(event.data.get()), event.summary.source)).unzip();
    let newest = Paging::default();
    let records = match by.grant() {
        Ok(by) => Some(futures::try_join!(service.forensics(&by, id), service.audit_of_row(&by, id, &newest))?),
        Err(_) => None,
    };
    Ok(frame.show(DeliveryPage { frame, delivery, attempts, payload, source: source.flatten(), records }))
}

#[derive(Template)]
#[template(path = "console/replay.html")]
struct ReplayDialog<'a> {
    frame: &'a Frame,
    delivery: Delivery,
    outlook: ReplayOutlook,
}

impl ReplayDialog<'_> {
    fn refusal(&self) -> Option<Refusal> {
        self.outlook.refusal.as_ref()?.code.parse().ok()
    }

    /// Nothing on the form can get past it.
    fn is_blocked(&self) -> bool {
        matches!(self.refusal(), Some(Refusal::EventExpired | Refusal::WebhookDisabled | Refusal::InProgress))
    }

    fn needs_approval(&self) -> bool {
        self.outlook.replays_left == 0 && self.outlook.approval_ids.is_empty()
    }
}

async fn replay_dialog<P>(mut visit: Visit<P>) -> Page {
    let id = visit.id()?;
    let outlook = visit.service.replay_outlook(&visit.by.grant()?, id).await?;
    let delivery = visit.service.delivery(&visit.by.grant()?, id).await?.delivery;
    if visit.form().filled("reason").is_none() {
        // The one reason that attests no fix: an operator must choose to attest one.
        visit.frame.form.set("reason", Reason::default());
    }
    Ok(visit.frame.show(ReplayDialog { frame: &visit.frame, delivery, outlook }))
}

async fn replay(visit: Visit<Operate>) -> Page {
    let id = visit.id()?;
    let replayed = async {
        let request = ReplayRequest { trigger_source: Some("dashboard".into()), ..visit.form().parse()? };
        Ok(visit.service.replay(&visit.by, id, request).await?)
    };
    match replayed.await {
        Ok(_) => visit.done(format!("/deliveries/{id}"), Done::Replayed),
        Err(failure) => replay_dialog(visit.refused(failure)).await,
    }
}

async fn approve(visit: Visit<Approve>) -> Page {
    let id = visit.id()?;
    let request = ApprovalRequest {
        reason: visit.form().get("justification").into(),
        incident_id: visit.form().filled("incident_id").map(|id| Identifier(id.into())),
    };
    match visit.service.approve(&visit.by, id, request).await {
        Ok(_) => visit.done(format!("/deliveries/{id}/replay"), Done::Approved),
        Err(error) => replay_dialog(visit.refused(error.into())).await,
    }
}

#[derive(Template)]
#[template(path = "console/audit.html")]
struct Audit<'a> {
    frame: &'a Frame,
    entries: List<AuditEntry>,
}

async fn audit(mut visit: Visit<Operate>) -> Page {
    let found = async {
        let (filter, paging) = visit.form().listing()?;
        Ok(visit.service.list_audit(&visit.by, &filter, &paging).await?)
    };
    let found = found.await;
    let entries = visit.listed(found);
    Ok(visit.frame.show(Audit { frame: &visit.frame, entries }))
}
