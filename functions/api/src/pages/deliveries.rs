//! Lists of deliveries and of missed events, and a delivery's event.

use super::frame::Frame;
use super::visit::{Page, Visit};
use super::words::indented;
use crate::extract::Answer;
use askama::Template;
use hookledger_core::access::ViewSafe;
use hookledger_core::id::WebhookId;
use hookledger_service::Error;
use hookledger_wire::merchant_views::{DeliveryView, MissedEvent};
use hookledger_wire::queries::DeliveryFilter;
use hookledger_wire::views::List;

#[derive(Template)]
#[template(path = "deliveries.html")]
struct Deliveries<'a> {
    frame: &'a Frame,
    deliveries: List<DeliveryView>,
}

pub async fn list(mut visit: Visit<ViewSafe>) -> Page {
    let deliveries = filtered(&mut visit, None).await;
    Ok(visit.frame.show(Deliveries { frame: &visit.frame, deliveries }))
}

/// The deliveries that the page's query asks for.
pub async fn filtered(visit: &mut Visit<ViewSafe>, webhook: Option<WebhookId>) -> List<DeliveryView> {
    let found = async {
        let (filter, paging) = visit.form().listing::<DeliveryFilter>()?;
        let filter = DeliveryFilter { webhook_id: webhook.or(filter.webhook_id), ..filter };
        Ok(visit.service.ledger().list_deliveries(&visit.by, &filter, &paging).await?)
    };
    let found = found.await;
    visit.listed(found)
}

#[derive(Template)]
#[template(path = "missed.html")]
struct Missed<'a> {
    frame: &'a Frame,
    events: List<MissedEvent>,
}

pub async fn missed(mut visit: Visit<ViewSafe>) -> Page {
    let found = async {
        let (owner, paging) = visit.form().listing()?;
        Ok(visit.service.ledger().list_missed(&visit.by, &owner, &paging).await?)
    };
    let found = found.await;
    let events = visit.listed(found);
    Ok(visit.frame.show(Missed { frame: &visit.frame, events }))
}

/// What a delivery's page can show of its event.
#[derive(Default)]
pub struct EventDetails {
    /// `None` when the role may not read it, or the event has expired or is unreadable.
    pub payload: Option<String>,
    /// Of a CloudEvent, whose id alone may be ambiguous.
    pub source: Option<String>,
    pub is_unreadable: bool,
}

pub async fn event<P>(visit: &Visit<P>) -> Answer<EventDetails> {
    let Ok(by) = visit.by.grant() else { return Ok(EventDetails::default()) };
    match visit.service.ledger().event_of_delivery(&by, visit.id()?).await {
        Ok(event) => {
            let payload = Some(indented(event.data.get()));
            Ok(EventDetails { payload, source: event.summary.source, is_unreadable: false })
        }
        Err(Error::Refused(_)) => Ok(EventDetails::default()),
        Err(Error::Unreadable(_)) => Ok(EventDetails { is_unreadable: true, ..EventDetails::default() }),
        Err(fault) => Err(fault.into()),
    }
}
