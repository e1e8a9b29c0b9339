//! What a search found, or why it found no delivery.

use super::{DispatchView, EventSummary, WebhookView};
use hookledger_core::advice::WebhookLookup;
use hookledger_core::delivery::Delivery;
use hookledger_core::id::DeliveryId;
use hookledger_core::time::Time;
use serde::Serialize;
use utoipa::ToSchema;

/// A delivery that a search found, under the ids of both views.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SearchHit {
    #[serde(flatten)]
    pub delivery: DispatchView,
    pub delivery_id: DeliveryId,
    pub request_id: Option<String>,
    pub session_id: Option<String>,
}

impl SearchHit {
    pub fn of(delivery: &Delivery, webhook: WebhookLookup, now: Time) -> Self {
        let (request_id, session_id) = (delivery.event.request_id.clone(), delivery.event.session_id.clone());
        Self { delivery: DispatchView::of(delivery, webhook, now), delivery_id: delivery.id, request_id, session_id }
    }
}

hookledger_core::named_enum! {
    pub enum SearchOutcome {
        Found = "found",
        /// The event, webhook or merchant is here, and has no delivery.
        NoDelivery = "no_delivery",
        /// It was here, and is past its retention.
        Expired = "expired",
        /// It is here, but its stored item cannot be read.
        Unreadable = "unreadable",
        /// It was never received, or it expired so long ago that no trace is left.
        NotReceived = "not_received",
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SearchResult {
    pub data: Vec<SearchHit>,
    pub next_cursor: Option<String>,
    /// Only on a short page of a search that goes on: the time back to which it has looked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub searched_back_to: Option<Time>,
    /// The events that matched, including those that have no delivery.
    pub events: Vec<EventSummary>,
    /// The webhook with that id, or the newest 50 of the merchant with that id.
    pub webhooks: Vec<WebhookView>,
    /// Of this page.
    pub outcome: SearchOutcome,
    /// Why there is no delivery, in words, unless the outcome is `found`.
    pub explanation: Option<String>,
}
