//! Makes a delivery due again, whoever asks: a person, a recovery, or intake on a recovery's behalf.

use crate::{Clock, Result, Service};
use hookledger_core::access::Actor;
use hookledger_core::delivery::Delivery;
use hookledger_core::delivery::replay::{Refusal, Replay};
use hookledger_core::job::Job;
use hookledger_core::webhook::Webhook;
use hookledger_store::{Journal, Retries, Store, StoreError, Stored, Write};

/// Stores the change that makes a delivery due. The caller wakes it.
#[derive(Clone, Copy)]
pub(crate) struct Requeue<'a> {
    store: &'a Store,
    clock: &'a dyn Clock,
}

impl<'a> Requeue<'a> {
    pub(crate) fn new(service: &'a Service) -> Self {
        Self { store: &service.store, clock: &*service.clock }
    }

    /// Queues the delivery and audits that, atomically. The caller wakes it.
    pub(crate) async fn queue_replay(
        &self,
        mut old: Stored<Delivery>,
        replay: &Replay,
        actor: &Actor,
        webhook: Option<&Webhook>,
    ) -> Result<std::result::Result<Delivery, Refusal>> {
        let replays = old.manual.replays;
        let mut retries = Retries::default();
        loop {
            let mut delivery = old.value.clone();
            let entry = match delivery.replay(replay, actor, webhook, self.clock.now()) {
                Ok(entry) => entry,
                Err(refusal) => return Ok(Err(refusal)),
            };
            if self.store.transact(&[Write::insert(&entry), Write::replace(&old, &delivery)]).await? {
                return Ok(Ok(delivery));
            }
            retries.wait().await?;
            old = self.store.get(delivery.id).await?.ok_or(StoreError::Contended)?;
            // Someone else's replay won, and may even have ended already.
            if old.manual.replays != replays {
                return Ok(Err(Refusal::InProgress));
            }
        }
    }

    /// Turns the markers among `deliveries` into first sends, and returns all of them as they then stand.
    pub(crate) async fn backfill(&self, job: &Job, deliveries: Vec<Stored<Delivery>>) -> Result<Vec<Delivery>> {
        let markers = deliveries.iter().map(|delivery| &delivery.value).filter(|delivery| delivery.is_marker());
        self.store.ensure_all(&Journal::of(markers).iter().map(Write::insert).collect::<Vec<_>>()).await?;
        let now = self.clock.now();
        let consume = |_, delivery: &mut Delivery| {
            let consumable = delivery.is_marker() && !delivery.is_expired(now);
            if consumable {
                delivery.backfill(job.id, now);
            }
            consumable
        };
        self.store.update_all(deliveries, consume).await.into_iter().map(|delivery| Ok(delivery?.value)).collect()
    }
}
