//! The pages that only merchants see.

use super::visit::{Page, Visit};
use super::{deliveries, frame::Frame, table::Table, webhooks, words::indented};
use askama::Template;
use hookledger_core::access::ViewSafe;
use hookledger_wire::merchant_views::{Delivery, DeliveryDetail, Endpoint};
use hookledger_wire::queries::{Paging, RowFilter, WebhookFilter};
use hookledger_wire::views::List;

const RECENT_DELIVERIES: usize = 10;

pub fn add(table: &mut Table) {
    table.get("", home);
    table.get("/webhooks/{id}", webhook);
    table.get("/deliveries/{id}", delivery);
}

#[derive(Template)]
#[template(path = "portal/home.html")]
struct Home<'a> {
    frame: &'a Frame,
    endpoints: List<Endpoint>,
    recent: Vec<Delivery>,
}

async fn home(visit: Visit<ViewSafe>) -> Page {
    let Visit { service, by, frame, .. } = &visit;
    let endpoints = service.list_webhooks(by, &WebhookFilter::default(), &frame.form.parse()?).await?;
    let recent = service.list_deliveries(by, &RowFilter::default(), &Paging::first(RECENT_DELIVERIES)).await?.data;
    Ok(frame.show(Home { frame, endpoints: endpoints.map(|webhook| webhook.endpoint), recent }))
}

#[derive(Template)]
#[template(path = "webhook.html")]
struct WebhookPage<'a> {
    frame: &'a Frame,
    endpoint: Endpoint,
    deliveries: List<Delivery>,
}

async fn webhook(mut visit: Visit<ViewSafe>) -> Page {
    let endpoint = webhooks::named(&visit).await?.endpoint;
    let deliveries = deliveries::filtered(&mut visit, Some(endpoint.id)).await;
    Ok(visit.frame.show(WebhookPage { frame: &visit.frame, endpoint, deliveries }))
}

#[derive(Template)]
#[template(path = "delivery.html")]
struct DeliveryPage<'a> {
    frame: &'a Frame,
    delivery: Delivery,
    attempts: Vec<Delivery>,
    payload: Option<String>,
}

async fn delivery(visit: Visit<ViewSafe>) -> Page {
    let DeliveryDetail { delivery, attempts } = visit.service.delivery(&visit.by, visit.id()?).await?;
    let payload = deliveries::event(&visit).await?.map(|event| indented(event.data.get()));
    Ok(visit.frame.show(DeliveryPage { frame: &visit.frame, delivery, attempts, payload }))
}
