//! Creating, editing, rotating, testing and switching a webhook, for operators and merchant admins alike.

use super::frame::{Done, Frame};
use super::visit::{Page, Visit};
use super::{form::Form, settings, table::Table};
use crate::extract::{Answer, Failure};
use askama::Template;
use hookledger_core::access::Configure;
use hookledger_core::dispatch::DeliveryStatus;
use hookledger_core::id::{DispatchId, WebhookId};
use hookledger_core::verdict::ErrorClass;
use hookledger_wire::merchant_views::{Endpoint, TestResult};
use hookledger_wire::queries::{Paging, RowFilter};
use hookledger_wire::requests::SendTest;
use hookledger_wire::views::WebhookView;

/// How many of the newest deliveries are searched for the failure to explain.
const DIAGNOSED_DELIVERIES: usize = 20;

pub fn add(table: &mut Table) {
    table.get("/webhooks/new", new);
    table.post("/webhooks/new", create);
    table.get("/webhooks/{id}/edit", edit);
    table.post("/webhooks/{id}/edit", update);
    table.get("/webhooks/{id}/rotate", rotation);
    table.post("/webhooks/{id}/rotate", rotate);
    table.get("/webhooks/{id}/repair", |visit: Visit<Configure>| repair_page(visit, None));
    table.post("/webhooks/{id}/test", test);
    table.post("/webhooks/{id}/activate", activate);
    table.post("/webhooks/{id}/disable", disable);
}

/// The webhook in the path.
pub async fn named<P>(visit: &Visit<P>) -> Answer<WebhookView> {
    Ok(visit.service.webhook(&visit.by.grant()?, visit.id()?).await?)
}

#[derive(Template)]
#[template(path = "settings.html")]
struct Settings<'a> {
    frame: &'a Frame,
    /// `None` for a new webhook.
    existing: Option<WebhookId>,
}

#[derive(Template)]
#[template(path = "secret.html")]
struct SecretPage<'a> {
    frame: &'a Frame,
    webhook: WebhookId,
    secret: String,
}

async fn new(visit: Visit<Configure>) -> Page {
    Ok(visit.frame.show(Settings { frame: &visit.frame, existing: None }))
}

async fn create(visit: Visit<Configure>) -> Page {
    let blank = Form::default();
    let created =
        async { Ok(visit.service.create_webhook(&visit.by, &settings::changes(visit.form(), &blank)?).await?) };
    match created.await {
        Ok(WebhookView { endpoint, secret, .. }) => {
            let secret = secret.unwrap_or_default();
            Ok(visit.frame.show(SecretPage { frame: &visit.frame, webhook: endpoint.id, secret }))
        }
        Err(failure) => settings_refused(visit, failure, &blank, None),
    }
}

async fn edit(mut visit: Visit<Configure>) -> Page {
    visit.frame.form = settings::as_form(&named(&visit).await?);
    Ok(visit.frame.show(Settings { frame: &visit.frame, existing: Some(visit.id()?) }))
}

async fn update(visit: Visit<Configure>) -> Page {
    let (id, shown) = (visit.id()?, settings::as_form(&named(&visit).await?));
    let updated =
        async { Ok(visit.service.update_webhook(&visit.by, id, &settings::changes(visit.form(), &shown)?).await?) };
    match updated.await {
        Ok(webhook) if webhook.endpoint.is_actived => visit.done(format!("/webhooks/{id}"), Done::Saved),
        Ok(_) => visit.done(format!("/webhooks/{id}/repair"), Done::Saved),
        Err(failure) => settings_refused(visit, failure, &shown, Some(id)),
    }
}

fn settings_refused(visit: Visit<Configure>, failure: Failure, shown: &Form, existing: Option<WebhookId>) -> Page {
    let mut frame = visit.refused(failure).frame;
    settings::forget_credentials(&mut frame.form, shown);
    Ok(frame.show(Settings { frame: &frame, existing }))
}

#[derive(Template)]
#[template(path = "rotate.html")]
struct Rotation<'a> {
    frame: &'a Frame,
    endpoint: Endpoint,
}

async fn rotation(visit: Visit<Configure>) -> Page {
    let endpoint = named(&visit).await?.endpoint;
    Ok(visit.frame.show(Rotation { frame: &visit.frame, endpoint }))
}

async fn rotate(visit: Visit<Configure>) -> Page {
    let webhook = visit.id()?;
    let rotated = async { Ok(visit.service.rotate_secret(&visit.by, webhook, visit.form().parse()?).await?) };
    match rotated.await {
        Ok(new) => Ok(visit.frame.show(SecretPage { frame: &visit.frame, webhook, secret: new.secret })),
        Err(failure) => rotation(visit.refused(failure)).await,
    }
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
