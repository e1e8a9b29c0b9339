//! Which of a merchant's webhooks get an event.

use crate::event::{Route, Target};
use crate::id::{Uid, WebhookId};
use crate::webhook::Webhook;
use crate::webhook::filter::{Filter, Payload};
use crate::webhook::subscription::Subscription;

/// As much of a webhook as routing needs. Caches keep this, and not the whole webhook.
#[derive(Clone, Debug)]
pub struct Subscriber {
    pub id: WebhookId,
    pub shards: u8,
    availability: Availability,
    events: Subscription,
    filter: Option<Filter>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Availability {
    Active,
    Disabled,
    Deleted,
    Unreadable,
}

impl Subscriber {
    /// Copies from the webhook what routing needs.
    pub fn of(webhook: &Webhook) -> Self {
        let availability = match (webhook.is_active(), webhook.is_deleted()) {
            (true, _) => Availability::Active,
            (_, true) => Availability::Deleted,
            _ => Availability::Disabled,
        };
        let (events, filter) = (webhook.events.clone(), webhook.controls.filter.clone());
        Self { id: webhook.id, shards: webhook.shards, availability, events, filter }
    }

    /// Stands for a webhook whose item cannot be read. It may want any event.
    pub fn unreadable(id: WebhookId) -> Self {
        Self { id, shards: 1, availability: Availability::Unreadable, events: Subscription::default(), filter: None }
    }

    /// Whether the webhook was deleted, and so is the target of no event.
    pub fn is_deleted(&self) -> bool {
        self.availability == Availability::Deleted
    }

    /// Whether it was made by [`Self::unreadable`].
    pub fn is_unreadable(&self) -> bool {
        self.availability == Availability::Unreadable
    }

    /// The memory that it keeps, for caches.
    pub fn bytes(&self) -> usize {
        let patterns: usize = self.events.patterns().iter().map(|pattern| size_of::<String>() + pattern.len()).sum();
        size_of::<Self>() + patterns + self.filter.as_ref().map_or(0, Filter::heap_bytes)
    }

    fn subscribes_to(&self, event_type: &str) -> bool {
        !self.is_deleted() && self.events.matches(event_type)
    }

    fn route(&self, payload: &Payload) -> Route {
        let wanted = self.filter.as_ref().map_or(Some(true), |filter| filter.matches(payload));
        match (wanted, self.availability) {
            (Some(false), _) => Route::Filtered,
            (None, _) | (_, Availability::Unreadable) => Route::Undecided,
            (Some(true), Availability::Active) => Route::Send,
            (Some(true), _) => Route::Missed,
        }
    }
}

/// One target for each webhook that subscribes to the event's type.
pub fn targets(subscribers: &[Subscriber], event_type: &str, payload: &str) -> Vec<Target> {
    let subscribed: Vec<_> = subscribers.iter().filter(|subscriber| subscriber.subscribes_to(event_type)).collect();
    let payload = Payload::new(payload, subscribed.iter().filter(|subscriber| subscriber.filter.is_some()).count());
    let target = |subscriber: &Subscriber| Target {
        webhook: subscriber.id,
        route: subscriber.route(&payload),
        shard: Uid::random().shard(subscriber.shards),
    };
    subscribed.into_iter().map(target).collect()
}
