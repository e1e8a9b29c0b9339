//! What a publisher sent. An event's time and targets are fixed when it is first stored, and it never changes.
//!
//! - An **envelope** is an event as it arrived, in any of the accepted forms.
//! - A **target** is a webhook that subscribed to it. The target's **route** says whether it is sent there.
//!
//! It uses `webhook`.

pub mod envelope;
pub mod rejected;
pub mod routing;

use crate::event::envelope::Envelope;
use crate::id::{DeliveryId, Uid, WebhookId};
use crate::time::Time;
use serde::{Deserialize, Serialize};

/// Where an event is stored: the hash of its merchant and id, then of its CloudEvents source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EventKey(pub Uid, pub Option<Uid>);

impl EventKey {
    /// The key of the event that its publisher calls `id`. Only a CloudEvent has a `source`.
    pub fn new(merchant_id: &str, id: &str, source: Option<&str>) -> Self {
        Self(Uid::hash(&[merchant_id.as_bytes(), id.as_bytes()]), source.map(|source| Uid::hash(&[source.as_bytes()])))
    }
}

/// What an event and each of its deliveries say about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    #[serde(rename = "m")]
    pub merchant_id: String,
    #[serde(rename = "t")]
    pub event_type: String,
    #[serde(rename = "i")]
    pub id: String,
    #[serde(rename = "s", default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(rename = "rq", default, skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    #[serde(rename = "ss", default, skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    #[serde(rename = "x")]
    pub expires_at: Time,
}

impl Header {
    /// Where the event is stored.
    pub fn key(&self) -> EventKey {
        EventKey::new(&self.merchant_id, &self.id, self.source.as_deref())
    }
}

/// An accepted event. Its payload is stored beside it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    #[serde(rename = "h")]
    pub header: Header,
    #[serde(rename = "at")]
    pub created_at: Time,
    /// The webhooks that subscribed to its type when it was accepted.
    #[serde(rename = "to")]
    pub targets: Vec<Target>,
}

/// A webhook that subscribed to an event's type, and what was decided for it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Target {
    #[serde(rename = "w")]
    pub webhook: WebhookId,
    #[serde(rename = "r", default, skip_serializing_if = "crate::is_default")]
    pub route: Route,
    /// Which of the webhook's index partitions holds the delivery.
    #[serde(rename = "l", default, skip_serializing_if = "crate::is_default")]
    pub shard: u8,
}

/// Whether an event is sent to a target, as decided when the event was accepted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    #[default]
    Send,
    /// The webhook was disabled. A recovery can still deliver it.
    Missed,
    /// The webhook's filter excluded it. It gets neither a delivery nor a marker.
    Filtered,
    /// The webhook could not be read, or its filter was too costly. A recovery decides whether it is wanted.
    Undecided,
}

impl Route {
    /// Whether the target gets a marker, which only a recovery turns into a delivery.
    pub fn is_held_back(self) -> bool {
        matches!(self, Self::Missed | Self::Undecided)
    }
}

impl Event {
    /// Fixes the event's time and targets, gives it an id if it has none, and returns it with its payload.
    pub fn accept(envelope: Envelope, targets: Vec<Target>, now: Time, expires_at: Time) -> (Self, String) {
        let Envelope { merchant_id, event_type, id, source, message_id, request_id, session_id, payload } = envelope;
        let id = id.or(message_id).unwrap_or_else(|| format!("evt_{}", Uid::random().at(now)));
        let header = Header { merchant_id, event_type, id, source, request_id, session_id, expires_at };
        (Self { header, created_at: now, targets }, payload)
    }

    /// The id of its delivery to `webhook`. It is always the same, so fanning out twice makes no second delivery.
    pub fn delivery_id(&self, webhook: WebhookId) -> DeliveryId {
        let Header { merchant_id, id, source, .. } = &self.header;
        let source = source.as_deref().unwrap_or_default();
        let parts = [merchant_id.as_bytes(), id.as_bytes(), source.as_bytes(), &webhook.0.bytes()];
        DeliveryId(Uid::hash(&parts).at(self.created_at))
    }

    /// Its targets that have that route.
    pub fn routed(&self, route: Route) -> impl Iterator<Item = &Target> {
        self.targets.iter().filter(move |target| target.route == route)
    }

    /// Its position in a list of events.
    pub fn order(&self) -> Uid {
        let EventKey(id, source) = self.header.key();
        Uid::hash(&[&id.bytes(), &source.unwrap_or_default().bytes()]).at(self.created_at)
    }

    /// The entries that make the event findable by its session and request ids.
    pub fn search_entries(&self) -> Vec<SearchEntry> {
        let Header { request_id, session_id, .. } = &self.header;
        let mut terms: Vec<_> =
            [request_id, session_id].into_iter().flatten().map(|id| SearchEntry::term(id)).collect();
        terms.dedup();
        let search_entry = |term| SearchEntry {
            term,
            order: self.order(),
            event: self.header.key(),
            expires_at: self.header.expires_at,
        };
        terms.into_iter().map(search_entry).collect()
    }
}

/// Points from a session or request id to an event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SearchEntry {
    pub term: Uid,
    pub order: Uid,
    pub event: EventKey,
    pub expires_at: Time,
}

impl SearchEntry {
    /// The hash that an id is filed under. It ignores case and surrounding spaces, since people paste ids carelessly.
    pub fn term(text: &str) -> Uid {
        Uid::hash(&[text.trim().to_lowercase().as_bytes()])
    }
}
