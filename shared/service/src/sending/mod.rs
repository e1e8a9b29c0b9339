//! From a wake-up to a recorded result.
//!
//! 1. `load` reads the woken deliveries, and gathers what each one that is due needs.
//! 2. `throttle` asks for permits, where a webhook has a rate limit.
//! 3. `claim` takes the leases.
//! 4. `finish` makes the POSTs and records their results.
//! 5. `follow_up` does what follows from a result: the next wake-up, the breaker, the audit, announcements.

mod claim;
mod deactivate;
mod finish;
mod follow_up;
mod load;
mod throttle;
mod update;

pub(crate) use load::WakeUps;

use crate::announce::Announcer;
use crate::chain::Chain;
use crate::error::reported;
use crate::key::LazyKey;
use crate::posting::Poster;
use crate::registry::Registry;
use crate::{Clock, Invocation, Received, Redeliver, Service, metrics};
use futures::future::{join, join_all};
use hookledger_core::attempt::counters::AttemptCounters;
use hookledger_core::attempt::{DeliveryStatus, ResponseCode};
use hookledger_core::delivery::Delivery;
use hookledger_core::id::{DeliveryId, WebhookId};
use hookledger_core::webhook::Webhook;
use hookledger_store::{Store, Stored};
use load::Woken;
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

type Webhooks = BTreeMap<WebhookId, Stored<Webhook>>;

/// Handles one batch from the delivery queue.
pub(crate) struct Sender<'a> {
    store: &'a Store,
    chain: Chain<'a>,
    clock: &'a dyn Clock,
    key: &'a LazyKey,
    retention: Duration,
    invocation: &'a Invocation,
    /// The deliveries whose messages must come back.
    unfinished: Mutex<HashSet<DeliveryId>>,
    attempts: Mutex<AttemptCounters>,
    announcer: Announcer<'a>,
    poster: Poster<'a>,
    registry: Registry<'a>,
}

impl<'a> Sender<'a> {
    pub(crate) fn new(service: &'a Service, chain: Chain<'a>, invocation: &'a Invocation) -> Self {
        Self {
            store: &service.store,
            chain,
            clock: &*service.clock,
            key: &service.key,
            retention: service.retention,
            invocation,
            unfinished: Mutex::default(),
            attempts: Mutex::default(),
            announcer: Announcer::new(service, chain),
            poster: Poster::new(service),
            registry: Registry::new(service),
        }
    }

    /// Has SQS hand over their messages again.
    fn bring_back(&self, deliveries: impl IntoIterator<Item = DeliveryId>) {
        self.unfinished.lock().extend(deliveries);
    }

    /// Counts and logs an attempt whose result has been stored.
    fn note_attempt(&self, delivery: &Delivery, number: u32) {
        let Some(attempt) = delivery.history.iter().rfind(|attempt| attempt.number == number) else { return };
        self.attempts.lock().count(attempt);
        tracing::info!(
            delivery_id = %delivery.id,
            event = delivery.event.event_type,
            attempt = number,
            result = %ResponseCode::from(attempt.outcome),
            ms = attempt.latency_ms,
            status = attempt.status.as_str(),
            retry_at = attempt.next_retry_at.map(tracing::field::display),
        );
    }

    pub(crate) async fn deliver(self, messages: &[Received], wake_ups: WakeUps<'_>) -> Redeliver {
        let Some((woken, webhooks)) = reported(self.load(&wake_ups).await) else {
            return Redeliver::of(messages);
        };

        // A rate limit can make its deliveries wait, so each webhook that has one goes its own way.
        let mut groups = BTreeMap::<Option<WebhookId>, Vec<Woken>>::new();
        for woken in woken {
            let limited = webhooks.get(&woken.delivery.webhook).filter(|webhook| webhook.controls.rate_limit.is_some());
            groups.entry(limited.map(|webhook| webhook.id)).or_default().push(woken);
        }
        let groups = groups.into_iter().map(|(limited, group)| self.deliver_group(group, limited, &webhooks));
        join_all(groups.collect::<Vec<_>>()).await;

        let attempts = std::mem::take(&mut *self.attempts.lock());
        self.publish_counters(attempts).await;
        wake_ups.messages_naming(&self.unfinished.into_inner())
    }

    async fn deliver_group(&self, mut group: Vec<Woken>, limited: Option<WebhookId>, webhooks: &Webhooks) {
        if let Some(id) = limited {
            Box::pin(self.throttle(&mut group, &webhooks[&id])).await;
        }
        let claimed = self.claim(group, webhooks).await;
        join(self.follow_up(claimed.passed_over, webhooks), self.send(claimed.leases, webhooks)).await;
    }

    async fn publish_counters(&self, attempts: AttemptCounters) {
        use DeliveryStatus::{Delivered, Failed, RetryScheduled, Undeliverable};
        if attempts.0.is_empty() {
            return;
        }
        metrics::count(&[
            ("Delivered", attempts.ended_as(Delivered)),
            ("Retried", attempts.ended_as(RetryScheduled)),
            ("Failed", attempts.ended_as(Failed) + attempts.ended_as(Undeliverable)),
        ]);
        reported(self.store.add_counters(&attempts, self.clock.now(), self.clock.now() + self.retention).await);
    }
}
