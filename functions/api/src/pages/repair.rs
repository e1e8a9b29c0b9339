//! Testing a webhook and switching it on and off, for operators and merchant admins alike.

use super::frame::{Done, Frame};
use super::status::Status;
use super::version::Aspect;
use super::visit::{Page, Visit};
use super::{table::Table, webhooks::named};
use askama::Template;
use hookledger_core::access::Configure;
use hookledger_core::advice::Failure;
use hookledger_core::delivery::replay::Reason;
use hookledger_wire::merchant_views::{Endpoint, TestResult};
use hookledger_wire::requests::SendTest;

pub fn add(table: &mut Table) {
    table.get("/webhooks/{id}/repair", |visit: Visit<Configure>| repair_page(visit, None));
    // A form's answer leaves its address in the browser.
    for form in ["test", "activate"] {
        table.get(&format!("/webhooks/{{id}}/{form}"), |visit: Visit<Configure>| repair_page(visit, None));
    }
    table.post("/webhooks/{id}/test", test);
    table.post("/webhooks/{id}/activate", activate);
    table.post("/webhooks/{id}/disable", disable);
}

#[derive(Template)]
#[template(path = "repair.html")]
struct Repair<'a> {
    frame: &'a Frame,
    endpoint: Endpoint,
    status: Status,
    test: Option<TestResult>,
}

impl Repair<'_> {
    fn test_failure(&self) -> Option<Failure> {
        let test = self.test.as_ref()?;
        Some(Failure { class: test.error_class?, cause: test.cause })
    }
}

/// The guided way back: fix, test, activate, recover.
pub async fn repair_page<P>(mut visit: Visit<P>, test: Option<TestResult>) -> Page {
    let webhook = named(&visit).await?;
    let (status, endpoint) = (Status::of(&mut visit, &webhook).await?, webhook.endpoint);
    if visit.form().filled("reason").is_none() {
        visit.frame.form.set("reason", Reason::default());
    }
    Ok(visit.frame.show(Repair { frame: &visit.frame, endpoint, status, test }))
}

async fn test(visit: Visit<Configure>) -> Page {
    let sent = async {
        let request =
            SendTest { event: visit.form().filled("event").map(Into::into), data: visit.form().json("data")? };
        Ok(visit.service.webhooks().test_webhook(&visit.by, visit.id()?, request).await?)
    };
    match sent.await {
        Ok(result) => repair_page(visit, Some(result)).await,
        Err(failure) => repair_page(visit.refused(failure), None).await,
    }
}

async fn activate(visit: Visit<Configure>) -> Page {
    let id = visit.id()?;
    match visit.if_unchanged(Aspect::Status, visit.service.webhooks().set_active(&visit.by, id, true)).await {
        Ok(_) => visit.done(format!("/webhooks/{id}/repair"), Done::Activated),
        Err(failure) => repair_page(visit.refused(failure), None).await,
    }
}

/// For staff, disabling a webhook that is already off puts it on hold.
async fn disable(visit: Visit<Configure>) -> Page {
    let id = visit.id()?;
    let is_hold = visit.frame.is_console() && !named(&visit).await?.endpoint.is_actived;
    match visit.if_unchanged(Aspect::Status, visit.service.webhooks().set_active(&visit.by, id, false)).await {
        Ok(_) => visit.done(format!("/webhooks/{id}"), if is_hold { Done::Held } else { Done::Disabled }),
        Err(failure) => repair_page(visit.refused(failure), None).await,
    }
}
