//! The pages that only merchants see.

use super::deliveries::{self, EventDetails};
use super::status::{self, Status};
use super::visit::{Page, Visit};
use super::{frame::Frame, table::Table, webhooks};
use askama::Template;
use hookledger_core::access::ViewSafe;
use hookledger_wire::merchant_views::{DeliveryDetail, DeliveryView, Endpoint};
use hookledger_wire::overview::Count;
use hookledger_wire::queries::{DeliveryFilter, Owner, Paging, WebhookFilter};
use hookledger_wire::views::List;

const RECENT_DELIVERIES: usize = 10;

pub fn add(table: &mut Table) {
    table.get("", home);
    table.get("/missed", deliveries::missed);
    table.get("/webhooks/{id}", webhook);
    table.get("/deliveries/{id}", delivery);
}

#[derive(Template)]
#[template(path = "portal/home.html")]
struct Home<'a> {
    frame: &'a Frame,
    endpoints: List<Endpoint>,
    recent: Vec<DeliveryView>,
    missed: Count,
}

async fn home(visit: Visit<ViewSafe>) -> Page {
    let Visit { service, by, frame, .. } = &visit;
    let webhooks = service.ledger().list_webhooks(by, &WebhookFilter::default(), &frame.form.parse()?).await?;
    let endpoints = webhooks.map(|webhook| webhook.endpoint);
    let recent =
        service.ledger().list_deliveries(by, &DeliveryFilter::default(), &Paging::first(RECENT_DELIVERIES)).await?.data;
    let missed = service.ledger().count_missed(by, &Owner::default()).await?;
    Ok(frame.show(Home { frame, endpoints, recent, missed }))
}

#[derive(Template)]
#[template(path = "webhook.html")]
struct WebhookPage<'a> {
    frame: &'a Frame,
    endpoint: Endpoint,
    status: Status,
    deliveries: List<DeliveryView>,
}

async fn webhook(mut visit: Visit<ViewSafe>) -> Page {
    if let Some(page) = status::page_if_absent(&mut visit).await? {
        return Ok(page);
    }
    let webhook = webhooks::named(&visit).await?;
    let (status, endpoint) = (Status::of(&mut visit, &webhook).await?, webhook.endpoint);
    let deliveries = deliveries::filtered(&mut visit, Some(endpoint.id)).await;
    Ok(visit.frame.show(WebhookPage { frame: &visit.frame, endpoint, status, deliveries }))
}

#[derive(Template)]
#[template(path = "delivery.html")]
struct DeliveryPage<'a> {
    frame: &'a Frame,
    delivery: DeliveryView,
    attempts: Vec<DeliveryView>,
    event: EventDetails,
}

async fn delivery(visit: Visit<ViewSafe>) -> Page {
    let DeliveryDetail { delivery, attempts } = visit.service.ledger().delivery(&visit.by, visit.id()?).await?;
    let event = deliveries::event(&visit).await?;
    Ok(visit.frame.show(DeliveryPage { frame: &visit.frame, delivery, attempts, event }))
}
