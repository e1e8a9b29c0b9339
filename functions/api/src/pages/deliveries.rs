//! Lists of deliveries, and a delivery's event.

use super::frame::Frame;
use super::visit::{Page, Visit};
use crate::extract::Answer;
use askama::Template;
use hookledger_core::access::ViewSafe;
use hookledger_core::id::WebhookId;
use hookledger_service::Error;
use hookledger_wire::merchant_views::Delivery;
use hookledger_wire::queries::RowFilter;
use hookledger_wire::views::{EventView, List};

#[derive(Template)]
#[template(path = "deliveries.html")]
struct Deliveries<'a> {
    frame: &'a Frame,
    deliveries: List<Delivery>,
}

pub async fn list(mut visit: Visit<ViewSafe>) -> Page {
    let deliveries = filtered(&mut visit, None).await;
    Ok(visit.frame.show(Deliveries { frame: &visit.frame, deliveries }))
}

/// The deliveries that the page's query asks for.
pub async fn filtered(visit: &mut Visit<ViewSafe>, webhook: Option<WebhookId>) -> List<Delivery> {
    let found = async {
        let (filter, paging) = visit.form().listing::<RowFilter>()?;
        let filter = RowFilter { webhook_id: webhook.or(filter.webhook_id), ..filter };
        Ok(visit.service.list_deliveries(&visit.by, &filter, &paging).await?)
    };
    let found = found.await;
    visit.listed(found)
}

/// `None` when the role may not read it, or the event has expired.
pub async fn event<P>(visit: &Visit<P>) -> Answer<Option<EventView>> {
    let Ok(by) = visit.by.grant() else { return Ok(None) };
    match visit.service.event_of_delivery(&by, visit.id()?).await {
        Ok(event) => Ok(Some(event)),
        Err(Error::Refused(_)) => Ok(None),
        Err(fault) => Err(fault.into()),
    }
}
