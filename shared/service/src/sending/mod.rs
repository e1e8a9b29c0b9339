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
mod oauth;
mod post;
mod throttle;

pub(crate) use oauth::Tokens;
pub(crate) use post::Destination;

use crate::error::reported;
use crate::{Invocation, Received, Redeliver, Service, metrics};
use futures::future::{join, join_all};
use hookledger_core::attempt::counters::AttemptCounters;
use hookledger_core::attempt::{DeliveryStatus, ResponseCode};
use hookledger_core::delivery::Delivery;
use hookledger_core::id::{DeliveryId, WebhookId};
use hookledger_core::webhook::Webhook;
use hookledger_store::{StoreError, Stored, pause};
use load::{WakeUps, Woken};
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

const TIME_TO_WRITE: Duration = Duration::from_secs(1);

type Webhooks = BTreeMap<WebhookId, Stored<Webhook>>;

/// What the steps of one invocation share.
struct Run<'a> {
    invocation: &'a Invocation,
    hops: u8,
    /// The deliveries whose messages must come back.
    unfinished: Mutex<HashSet<DeliveryId>>,
    attempts: Mutex<AttemptCounters>,
}

impl Run<'_> {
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
}

impl Service {
    /// Handles a batch from the delivery queue.
    pub async fn deliver(&self, messages: &[Received], invocation: &Invocation) -> Redeliver {
        let wake_ups = WakeUps::of(messages);
        let run = Run { invocation, hops: wake_ups.hops, unfinished: Mutex::default(), attempts: Mutex::default() };
        let Some((woken, webhooks)) = reported(self.load(&wake_ups, &run).await) else {
            return Redeliver::of(messages);
        };

        // A rate limit can make its deliveries wait, so each webhook that has one goes its own way.
        let mut groups = BTreeMap::<Option<WebhookId>, Vec<Woken>>::new();
        for woken in woken {
            let limited = webhooks.get(&woken.delivery.webhook).filter(|webhook| webhook.controls.rate_limit.is_some());
            groups.entry(limited.map(|webhook| webhook.id)).or_default().push(woken);
        }
        let groups = groups.into_iter().map(|(limited, group)| self.deliver_group(group, limited, &webhooks, &run));
        join_all(groups.collect::<Vec<_>>()).await;

        self.publish_counters(run.attempts.into_inner()).await;
        wake_ups.messages_naming(&run.unfinished.into_inner())
    }

    async fn deliver_group(
        &self,
        mut group: Vec<Woken>,
        limited: Option<WebhookId>,
        webhooks: &Webhooks,
        run: &Run<'_>,
    ) {
        if let Some(id) = limited {
            Box::pin(self.throttle(&mut group, &webhooks[&id], run)).await;
        }
        let claimed = self.claim(group, webhooks, run).await;
        join(self.follow_up(claimed.passed_over, webhooks, run), self.send(claimed.leases, webhooks, run)).await;
    }

    /// As [`hookledger_store::Store::update_all`], but tries the writes that fail again, for as long as there is time.
    async fn update_in_time(
        &self,
        deliveries: Vec<Stored<Delivery>>,
        mut change: impl FnMut(usize, &mut Delivery) -> bool,
        run: &Run<'_>,
    ) -> Vec<Option<Stored<Delivery>>> {
        let (mut updated, mut open): (_, Vec<_>) = (vec![None; deliveries.len()], (0..deliveries.len()).collect());
        for round in 2.. {
            let tried = std::mem::take(&mut open);
            let again = tried.iter().map(|at| deliveries[*at].clone()).collect();
            let results = self.store.update_all(again, |nth, delivery| change(tried[nth], delivery)).await;
            for (at, result) in tried.into_iter().zip(results) {
                open.extend(matches!(result, Err(StoreError::Throttled(_) | StoreError::Unavailable(_))).then_some(at));
                updated[at] = reported(result);
            }
            if open.is_empty() || !run.invocation.has(TIME_TO_WRITE) {
                break;
            }
            pause(round).await;
        }
        updated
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
        reported(self.store.add_counters(&attempts, self.now(), self.now() + self.retention).await);
    }
}
