//! Search, an event's routing, and the messages that could not be routed.

use crate::pages::frame::{Done, Frame};
use crate::pages::table::Table;
use crate::pages::visit::{Page, Visit};
use crate::pages::words::indented;
use askama::Template;
use futures::future::try_join_all;
use hookledger_core::access::{Operate, View, ViewPayload};
use hookledger_core::id::RejectedId;
use hookledger_wire::merchant_views::{Delivery, Endpoint};
use hookledger_wire::queries::{Paging, SearchQuery, WebhookFilter};
use hookledger_wire::requests::Redrive;
use hookledger_wire::views::{EventSummary, EventView, List, NotRouted, RejectedView};
use serde_json::value::to_raw_value;

/// Each hit is read again for its latest attempt, so a page of them is short.
const HITS_PER_PAGE: usize = 20;

pub fn add(table: &mut Table) {
    table.get("/search", search);
    table.get("/event", event);
    table.get("/rejected", rejected);
    table.post("/rejected/{id}/redrive", redrive);
}

#[derive(Template)]
#[template(path = "console/search.html")]
struct Search<'a> {
    frame: &'a Frame,
    deliveries: List<Delivery>,
    events: Vec<EventSummary>,
    endpoints: Vec<Endpoint>,
}

async fn search(visit: Visit<View>) -> Page {
    let Visit { service, by, frame, .. } = &visit;
    let mut page = Search { frame, deliveries: List::whole(Vec::new()), events: Vec::new(), endpoints: Vec::new() };
    if frame.form.filled("q").is_some() {
        let (query, paging) = frame.form.listing::<SearchQuery>()?;
        let (reader, paging) = (by.grant()?, Paging { limit: Some(HITS_PER_PAGE), ..paging });
        let found = service.search(by, &query, &paging).await?;
        let details = try_join_all(found.data.iter().map(|hit| service.delivery(&reader, hit.delivery_id))).await?;
        let as_merchant = WebhookFilter { merchant_id: Some(query.q), ..WebhookFilter::default() };
        let owned = service.list_webhooks(&reader, &as_merchant, &Paging::default()).await?.data;
        page.deliveries = List { data: details, next_cursor: found.next_cursor }.map(|detail| detail.delivery);
        page.endpoints = found.webhooks.into_iter().chain(owned).map(|webhook| webhook.endpoint).collect();
        page.events = found.events;
    }
    Ok(frame.show(page))
}

#[derive(Template)]
#[template(path = "console/event.html")]
struct EventPage<'a> {
    frame: &'a Frame,
    payload: String,
    event: EventView,
}

async fn event(visit: Visit<ViewPayload>) -> Page {
    let event = visit.service.event(&visit.by, &visit.form().parse()?).await?;
    Ok(visit.frame.show(EventPage { frame: &visit.frame, payload: indented(event.data.get()), event }))
}

#[derive(Template)]
#[template(path = "console/rejected.html")]
struct Rejected<'a> {
    frame: &'a Frame,
    messages: List<RejectedView>,
}

async fn rejected(visit: Visit<Operate>) -> Page {
    let messages = visit.service.list_rejected(&visit.by, &visit.form().parse()?).await?;
    Ok(visit.frame.show(Rejected { frame: &visit.frame, messages }))
}

#[derive(Template)]
#[template(path = "console/redrive.html")]
struct RedrivePage<'a> {
    frame: &'a Frame,
    id: RejectedId,
}

async fn redrive(visit: Visit<Operate>) -> Page {
    let corrected = Some(visit.form().get("body")).filter(|_| visit.form().filled("unchanged").is_none());
    let (id, body) = (visit.id()?, corrected.map(|text| to_raw_value(text).expect("a string is JSON")));
    match visit.service.redrive(&visit.by, id, Redrive { body }).await {
        Ok(_) => visit.done("/rejected", Done::Redriven),
        Err(error) => {
            let frame = visit.refused(error.into()).frame;
            Ok(frame.show(RedrivePage { frame: &frame, id }))
        }
    }
}
