//! A delivery in full, its replay and approval, and the audit.

use crate::pages::deliveries::{self, EventDetails};
use crate::pages::frame::{Done, Frame};
use crate::pages::table::Table;
use crate::pages::version::{Aspect, Version};
use crate::pages::visit::{Page, Visit};
use askama::Template;
use hookledger_core::access::{Approve, Operate, ViewSafe};
use hookledger_core::advice::Offer;
use hookledger_core::audit::AuditEntry;
use hookledger_core::delivery::replay::{DAILY_CAP, Reason, Refusal};
use hookledger_wire::merchant_views::{DeliveryDetail, DeliveryView};
use hookledger_wire::queries::Paging;
use hookledger_wire::requests::{ApprovalRequest, Identifier, ReplayRequest};
use hookledger_wire::views::{ForensicsView, List, ReplayOutlook};

pub fn add(table: &mut Table) {
    table.get("/deliveries/{id}", delivery);
    table.get("/deliveries/{id}/replay", replay_dialog::<Operate>);
    table.post("/deliveries/{id}/replay", replay);
    table.post("/deliveries/{id}/approve", approve);
    table.get("/missed", deliveries::missed);
    table.get("/audit", audit);
}

#[derive(Template)]
#[template(path = "console/staff_delivery.html")]
struct DeliveryPage<'a> {
    frame: &'a Frame,
    delivery: DeliveryView,
    attempts: Vec<DeliveryView>,
    event: EventDetails,
    /// For operators only.
    records: Option<(ForensicsView, List<AuditEntry>)>,
}

async fn delivery(visit: Visit<ViewSafe>) -> Page {
    let (Visit { service, by, frame, .. }, id) = (&visit, visit.id()?);
    let ledger = service.ledger();
    let DeliveryDetail { delivery, attempts } = ledger.delivery(by, id).await?;
    let event = deliveries::event(&visit).await?;
    let newest = Paging::default();
    let records = match by.grant() {
        Ok(by) => Some(futures::try_join!(ledger.forensics(&by, id), ledger.audit_of_delivery(&by, id, &newest))?),
        Err(_) => None,
    };
    Ok(frame.show(DeliveryPage { frame, delivery, attempts, event, records }))
}

#[derive(Template)]
#[template(path = "console/replay.html")]
struct ReplayDialog<'a> {
    frame: &'a Frame,
    delivery: DeliveryView,
    outlook: ReplayOutlook,
}

impl ReplayDialog<'_> {
    fn refusal(&self) -> Option<Refusal> {
        self.outlook.refusal.as_ref()?.code.parse().ok()
    }

    /// The refusal that nothing on the form can get past.
    fn bar(&self) -> Option<&str> {
        let barred = !self.delivery.offers(Offer::Replay);
        self.outlook.refusal.as_ref().filter(|_| barred).map(|refusal| refusal.detail.as_str())
    }

    fn needs_approval(&self) -> bool {
        self.outlook.replays_left == 0 && self.outlook.approval_ids.is_empty()
    }
}

async fn replay_dialog<P>(mut visit: Visit<P>) -> Page {
    let id = visit.id()?;
    let outlook = visit.service.ledger().replay_outlook(&visit.by.grant()?, id).await?;
    let delivery = visit.service.ledger().delivery(&visit.by.grant()?, id).await?.delivery;
    visit.frame.bind(Version::of_replays(&delivery, &outlook));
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
        visit.if_unchanged(Aspect::Replays, visit.service.ledger().replay(&visit.by, id, request)).await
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
    match visit.if_unchanged(Aspect::Replays, visit.service.ledger().approve(&visit.by, id, request)).await {
        Ok(_) => visit.done(format!("/deliveries/{id}/replay"), Done::Approved),
        Err(failure) => replay_dialog(visit.refused(failure)).await,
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
        Ok(visit.service.ledger().list_audit(&visit.by, &filter, &paging).await?)
    };
    let found = found.await;
    let entries = visit.listed(found);
    Ok(visit.frame.show(Audit { frame: &visit.frame, entries }))
}
