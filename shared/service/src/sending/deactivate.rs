//! Feeds results to a webhook's breaker, and disables the webhook when it trips.

use super::Sender;
use crate::{Result, metrics};
use futures::future::try_join_all;
use hookledger_core::access::Actor;
use hookledger_core::audit::{Action, AuditEntry};
use hookledger_core::delivery::{Delivery, Effect};
use hookledger_core::id::DeliveryId;
use hookledger_core::webhook::breaker::Review;
use hookledger_core::webhook::{DisabledReason, Webhook};
use hookledger_store::{Page, Partition, Stored, Window};

const NEIGHBOURS: usize = 100;

/// Whether it is known yet if the webhook stays on.
#[derive(PartialEq)]
pub(super) enum Decision {
    Made,
    /// A POST in flight may yet succeed. The failed deliveries keep their count in the outbox, and so ask again.
    Open,
}

impl Sender<'_> {
    pub(super) async fn update_breaker(&self, webhook: &Stored<Webhook>, deliveries: &[&Delivery]) -> Result<Decision> {
        let succeeded_at = deliveries.iter().filter_map(|delivery| delivery.delivered_at).max();
        let note = |webhook: &mut Webhook| {
            let before = webhook.breaker.clone();
            let succeeded_at = succeeded_at.filter(|_| webhook.is_active());
            succeeded_at.inspect(|at| webhook.breaker.note_success(*at));
            for effect in deliveries.iter().flat_map(|delivery| delivery.outbox.entries()) {
                match *effect {
                    Effect::Count { failed, epoch }
                        if epoch == webhook.epoch && webhook.is_active() && succeeded_at < Some(failed.ended_at) =>
                    {
                        webhook.breaker.note_failed_delivery(failed)
                    }
                    Effect::FailedReplay { at } => webhook.breaker.note_failed_replay(at),
                    _ => {}
                }
            }
            for delivery in deliveries.iter().filter(|delivery| delivery.delivered_at.is_none()) {
                if let Some(last) =
                    delivery.history.last().filter(|last| webhook.is_active() && succeeded_at < Some(last.ended_at()))
                {
                    webhook.breaker.note_failure(delivery.id, last);
                }
            }
            succeeded_at.inspect(|at| webhook.breaker.note_success(*at));
            webhook.breaker != before
        };
        let webhook = self.store.update(webhook.clone(), note).await?;
        let Some((first, last)) = webhook.breaker.full_span().filter(|_| webhook.is_active()) else {
            return Ok(Decision::Made);
        };

        let neighbours = self.sent_alongside(&webhook, first, last).await?;
        let now = self.clock.now();
        match webhook
            .breaker
            .review(&neighbours.iter().map(|delivery| delivery.as_neighbour(now)).collect::<Vec<_>>(), now)
        {
            Review::Undecided => return Ok(Decision::Open),
            Review::Alive { succeeded_at } => {
                let reset = |webhook: &mut Webhook| {
                    webhook.breaker.note_success(succeeded_at);
                    true
                };
                self.store.update(webhook, reset).await?;
            }
            Review::Dead => Box::pin(self.deactivate(&webhook)).await?,
        }
        Ok(Decision::Made)
    }

    /// The deliveries that may have been in flight with the streak from `first` to `last`: those among it and on either
    /// side of it, the newest ones, and those that are being retried.
    async fn sent_alongside(
        &self,
        webhook: &Webhook,
        first: DeliveryId,
        last: DeliveryId,
    ) -> Result<Vec<Stored<Delivery>>> {
        let partitions = |partition| Partition::shards(webhook.id, webhook.shards, partition).collect::<Vec<_>>();
        let (all, failing) = (partitions(Partition::deliveries), partitions(Partition::failing));
        let places = [
            (&all, Window::between(first.0, last.0)),
            (&all, Window::ALL.after(Some(first.0))),
            (&all, Window::ALL.oldest_first().after(Some(last.0))),
            (&all, Window::ALL),
            (&failing, Window::ALL),
        ];
        let pages =
            try_join_all(places.map(|(partitions, window)| self.store.page(partitions, window, NEIGHBOURS))).await?;
        Ok(self.store.get_all(pages.iter().flat_map(Page::keys).collect::<Vec<_>>()).await?)
    }

    async fn deactivate(&self, judged: &Webhook) -> Result<()> {
        let mut ours = false;
        let disable = |webhook: &mut Webhook, now| {
            ours = webhook.is_active() && webhook.epoch == judged.epoch && webhook.breaker.full_span().is_some();
            Ok(ours.then(|| {
                webhook.disable(DisabledReason::ConsecutiveFailures, now);
                let entry = AuditEntry::about_webhook(Action::WebhookDisabled, &Actor::system(), webhook, now);
                vec![hookledger_store::Write::insert(&AuditEntry {
                    reason: Some(DisabledReason::ConsecutiveFailures.to_string()),
                    ..entry
                })]
            }))
        };
        let webhook = self.registry.change_webhook(judged.id, disable).await?;
        if ours {
            tracing::warn!(webhook_id = %webhook.id, merchant_id = webhook.merchant_id, "disabled after 20 failed deliveries in a row");
            metrics::count(&[("Deactivations", 1)]);
            if self.chain.has_room() {
                crate::error::reported(self.announcer.announce_status_changes(webhook).await);
            }
        }
        Ok(())
    }
}
