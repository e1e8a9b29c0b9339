//! Testing a webhook and switching it on and off, for operators and merchant admins alike.

use super::frame::{Done, Frame};
use super::visit::{Page, Visit};
use super::{table::Table, webhooks::named};
use askama::Template;
use hookledger_core::access::Configure;
use hookledger_core::dispatch::DeliveryStatus;
use hookledger_core::id::DispatchId;
use hookledger_core::verdict::ErrorClass;
use hookledger_wire::merchant_views::{Endpoint, TestResult};
use hookledger_wire::queries::{Paging, RowFilter};
use hookledger_wire::requests::SendTest;

/// How many of the newest deliveries are searched for the failure to explain.
const DIAGNOSED_DELIVERIES: usize = 20;

pub fn add(table: &mut Table) {
    table.get("/webhooks/{id}/repair", |visit: Visit<Configure>| repair_page(visit, None));
    table.post("/webhooks/{id}/test", test);
    table.post("/webhooks/{id}/activate", activate);
    table.post("/webhooks/{id}/disable", disable);
}

#[derive(Template)]
#[template(path = "repair.html")]
struct Repair<'a> {
    frame: &'a Frame,
    endpoint: Endpoint,
    /// The latest delivery that the endpoint failed, unless one has succeeded since.
    failure: Option<(DispatchId, ErrorClass)>,
    test: Option<TestResult>,
}

/// The guided way back: fix, test, activate, recover.
pub async fn repair_page<P>(visit: Visit<P>, test: Option<TestResult>) -> Page {
    let endpoint = named(&visit).await?.endpoint;
    let filter = RowFilter { webhook_id: Some(endpoint.id), ..RowFilter::default() };
    let recent =
        visit.service.list_deliveries(&visit.by.grant()?, &filter, &Paging::first(DIAGNOSED_DELIVERIES)).await?;
    let mut since_success = recent.data.into_iter().take_while(|row| row.status != DeliveryStatus::Delivered);
    let failure = since_success.find_map(|row| {
        Some((row.delivery_id, row.last_error_class.filter(|class| *class != ErrorClass::WebhookDisabled)?))
    });
    Ok(visit.frame.show(Repair { frame: &visit.frame, endpoint, failure, test }))
}

async fn test(visit: Visit<Configure>) -> Page {
    let sent = async {
        let request =
            SendTest { event: visit.form().filled("event").map(Into::into), data: visit.form().json("data")? };
        Ok(visit.service.test_webhook(&visit.by, visit.id()?, request).await?)
    };
    match sent.await {
        Ok(result) => repair_page(visit, Some(result)).await,
        Err(failure) => repair_page(visit.refused(failure), None).await,
    }
}

async fn activate(visit: Visit<Configure>) -> Page {
    let id = visit.id()?;
    match visit.service.set_active(&visit.by, id, true).await {
        Ok(_) => visit.done(format!("/webhooks/{id}/repair"), Done::Activated),
        Err(error) => repair_page(visit.refused(error.into()), None).await,
    }
}

async fn disable(visit: Visit<Configure>) -> Page {
    let id = visit.id()?;
    visit.service.set_active(&visit.by, id, false).await?;
    visit.done(format!("/webhooks/{id}"), Done::Disabled)
}
