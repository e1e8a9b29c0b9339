//! Webhooks as staff see them.

use crate::pages::frame::{Done, Frame};
use crate::pages::status::{self, Status};
use crate::pages::visit::{Page, Visit};
use crate::pages::{deliveries, table::Table, webhooks};
use askama::Template;
use hookledger_core::access::{Operate, ViewSafe};
use hookledger_wire::merchant_views::{DeliveryView, Endpoint};
use hookledger_wire::views::{List, WebhookView};

pub fn add(table: &mut Table) {
    table.get("/webhooks", list);
    table.get("/webhooks/{id}", show);
    table.post("/webhooks/{id}/delete", delete);
}

#[derive(Template)]
#[template(path = "console/webhooks.html")]
struct Webhooks<'a> {
    frame: &'a Frame,
    endpoints: List<Endpoint>,
}

async fn list(mut visit: Visit<ViewSafe>) -> Page {
    let found = async {
        let (filter, paging) = visit.form().listing()?;
        Ok(visit.service.ledger().list_webhooks(&visit.by, &filter, &paging).await?)
    };
    let found = found.await;
    let endpoints = visit.listed(found).map(|webhook| webhook.endpoint);
    Ok(visit.frame.show(Webhooks { frame: &visit.frame, endpoints }))
}

#[derive(Template)]
#[template(path = "console/staff_webhook.html")]
struct WebhookPage<'a> {
    frame: &'a Frame,
    endpoint: Endpoint,
    status: Status,
    description: Option<String>,
    external_id: Option<String>,
    deliveries: List<DeliveryView>,
}

async fn show(mut visit: Visit<ViewSafe>) -> Page {
    if let Some(page) = status::page_if_absent(&mut visit).await? {
        return Ok(page);
    }
    let webhook = webhooks::named(&visit).await?;
    let status = Status::of(&mut visit, &webhook).await?;
    let WebhookView { endpoint, description, external_id, .. } = webhook;
    let (description, external_id) = (description.flatten(), external_id.flatten());
    let deliveries = deliveries::filtered(&mut visit, Some(endpoint.id)).await;
    Ok(visit.frame.show(WebhookPage { frame: &visit.frame, endpoint, status, description, external_id, deliveries }))
}

async fn delete(visit: Visit<Operate>) -> Page {
    visit.service.webhooks().delete_webhook(&visit.by, visit.id()?).await?;
    visit.done("/webhooks", Done::Deleted)
}
