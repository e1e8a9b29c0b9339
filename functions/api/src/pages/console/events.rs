//! Search, an event's routing, and the messages that could not be routed.

use crate::pages::frame::{Done, Frame};
use crate::pages::table::Table;
use crate::pages::visit::{Page, Visit};
use crate::pages::words::indented;
use askama::Template;
use hookledger_core::access::{Operate, View, ViewPayload};
use hookledger_core::advice::WebhookStatus;
use hookledger_core::id::RejectedId;
use hookledger_wire::merchant_views::{DeliveryView, Endpoint};
use hookledger_wire::queries::{Paging, SearchQuery};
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
    table.post("/rejected/{id}/discard", discard);
}

#[derive(Template)]
#[template(path = "console/search.html")]
struct Search<'a> {
    frame: &'a Frame,
    deliveries: List<DeliveryView>,
    events: Vec<EventSummary>,
    endpoints: Vec<Endpoint>,
    /// Why there is no delivery.
    explanation: String,
}

async fn search(visit: Visit<View>) -> Page {
    let Visit { service, by, frame, .. } = &visit;
    if frame.form.filled("q").is_none() {
        let (events, endpoints, explanation) = Default::default();
        return Ok(frame.show(Search { frame, deliveries: List::whole(Vec::new()), events, endpoints, explanation }));
    }
    let (query, paging) = frame.form.listing::<SearchQuery>()?;
    let found = service.ledger().search(by, &query, &Paging { limit: Some(HITS_PER_PAGE), ..paging }).await?;
    let data = service.ledger().deliveries_by_id(by, found.data.iter().map(|hit| hit.delivery_id).collect()).await?;
    Ok(frame.show(Search {
        frame,
        deliveries: List { data, next_cursor: found.next_cursor, searched_back_to: found.searched_back_to },
        events: found.events,
        endpoints: found.webhooks.into_iter().map(|webhook| webhook.endpoint).collect(),
        explanation: found.explanation.unwrap_or_default(),
    }))
}

#[derive(Template)]
#[template(path = "console/event.html")]
struct EventPage<'a> {
    frame: &'a Frame,
    payload: String,
    event: EventView,
}

async fn event(visit: Visit<ViewPayload>) -> Page {
    let event = visit.service.ledger().event(&visit.by, &visit.form().parse()?).await?;
    Ok(visit.frame.show(EventPage { frame: &visit.frame, payload: indented(event.data.get()), event }))
}

#[derive(Template)]
#[template(path = "console/rejected.html")]
struct Rejected<'a> {
    frame: &'a Frame,
    messages: List<RejectedView>,
}

async fn rejected(visit: Visit<Operate>) -> Page {
    let messages = visit.service.intake().list_rejected(&visit.by, &visit.form().parse()?).await?;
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
    match visit.service.intake().redrive(&visit.by, id, Redrive { body }).await {
        Ok(_) => visit.done("/rejected", Done::Redriven),
        Err(error) => {
            let frame = visit.refused(error.into()).frame;
            Ok(frame.show(RedrivePage { frame: &frame, id }))
        }
    }
}

async fn discard(visit: Visit<Operate>) -> Page {
    visit.service.intake().discard_rejected(&visit.by, visit.id()?).await?;
    visit.done("/rejected", Done::Discarded)
}
