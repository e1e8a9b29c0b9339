//! What follows from a delivery's state: its next wake-up, and the entries of its outbox.

use super::deactivate::Decision;
use super::{Sender, Webhooks};
use crate::announce::Announcement;
use crate::batch::Calls;
use crate::error::reported;
use futures::future::{BoxFuture, join, join_all};
use hookledger_core::delivery::{Delivery, Effect};
use hookledger_core::id::WebhookId;
use hookledger_queue::Wake;
use hookledger_store::{Stored, Write};
use std::{collections::HashSet, time::Duration};
use tokio::time::timeout_at;

/// Follow-ups give up this long before the function would be stopped, so that only their own messages come back.
const TIME_TO_ANSWER: Duration = Duration::from_millis(500);

pub(super) struct FollowUp {
    pub delivery: Stored<Delivery>,
    pub wake: Option<Wake>,
}

impl Sender<'_> {
    /// Boxed, so that its large future is compiled once and not moved about by every caller.
    pub(super) fn follow_up<'a>(&'a self, follow_ups: Vec<FollowUp>, webhooks: &'a Webhooks) -> BoxFuture<'a, ()> {
        Box::pin(self.wake_and_flush(follow_ups, webhooks))
    }

    async fn wake_and_flush(&self, follow_ups: Vec<FollowUp>, webhooks: &Webhooks) {
        let (mut deliveries, mut wakes) = (Vec::new(), Calls::default());
        for FollowUp { delivery, wake } in follow_ups {
            wake.inspect(|wake| wakes.push(delivery.id, *wake));
            deliveries.push(delivery);
        }
        let ids: Vec<_> = deliveries.iter().map(|delivery| delivery.id).collect();
        let waking = async {
            let results = self.chain.wake(&wakes.calls, self.clock.now()).await;
            self.bring_back(
                wakes.answered(results).filter_map(|(id, result)| reported(result).is_none().then_some(id)),
            );
        };
        let both = join(waking, self.flush(deliveries, webhooks));
        if timeout_at(self.invocation.deadline - TIME_TO_ANSWER, both).await.is_err() {
            self.bring_back(ids);
        }
    }

    /// Carries out the entries of the outboxes, and removes those that were.
    async fn flush(&self, deliveries: Vec<Stored<Delivery>>, webhooks: &Webhooks) {
        let still_counting = self.update_breakers(&deliveries, webhooks).await;

        let pending: Vec<_> = deliveries.into_iter().filter(|delivery| !delivery.outbox.is_empty()).collect();
        let audited = reported(self.store.ensure_all(&audit_entries(&pending)).await).is_some();
        // An announcement lengthens the chain of invocations. Near its limit, the sweeper starts a new one.
        let may_announce = self.chain.has_room();
        let announced = may_announce && reported(self.announcer.announce(announcements(&pending)).await).is_some();
        if !audited || may_announce && !announced {
            self.bring_back(pending.iter().map(|delivery| delivery.id));
        }

        let done = |delivery: &Stored<Delivery>| -> Vec<Effect> {
            let is_done = |effect: &&Effect| match effect {
                Effect::Count { .. } | Effect::FailedReplay { .. } => !still_counting.contains(&delivery.webhook),
                Effect::Audit(_) => audited,
                Effect::Announce { .. } => announced,
            };
            delivery.outbox.entries().iter().filter(is_done).cloned().collect()
        };
        let done: Vec<_> = pending.iter().map(done).collect();
        for result in self.store.update_all(pending, |at, delivery| delivery.flushed(&done[at])).await {
            reported(result);
        }
    }

    /// Returns the webhooks whose deliveries must keep their count in the outbox.
    async fn update_breakers(&self, deliveries: &[Stored<Delivery>], webhooks: &Webhooks) -> HashSet<WebhookId> {
        let mut updates = Vec::new();
        for webhook in webhooks.values() {
            let own: Vec<_> = deliveries
                .iter()
                .map(|delivery| &delivery.value)
                .filter(|delivery| delivery.webhook == webhook.id)
                .collect();
            if !own.is_empty() {
                updates.push(async move {
                    let decided = reported(Box::pin(self.update_breaker(webhook, &own)).await);
                    if decided.is_none() {
                        self.bring_back(own.iter().map(|delivery| delivery.id));
                    }
                    (decided != Some(Decision::Made)).then_some(webhook.id)
                });
            }
        }
        join_all(updates).await.into_iter().flatten().collect()
    }
}

fn audit_entries(deliveries: &[Stored<Delivery>]) -> Vec<Write> {
    let entry = |effect: &Effect| if let Effect::Audit(entry) = effect { Some(Write::insert(&**entry)) } else { None };
    deliveries.iter().flat_map(|delivery| delivery.outbox.entries()).filter_map(entry).collect()
}

fn announcements(deliveries: &[Stored<Delivery>]) -> Vec<Announcement> {
    let of = |delivery: &Delivery, effect: &Effect| match *effect {
        Effect::Announce { status, class, attempts } => {
            Some(Announcement::of_delivery(delivery, status, class, attempts))
        }
        _ => None,
    };
    deliveries
        .iter()
        .flat_map(|delivery| delivery.outbox.entries().iter().filter_map(|effect| of(delivery, effect)))
        .collect()
}
