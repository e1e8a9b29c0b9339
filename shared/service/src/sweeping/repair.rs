//! A scan of the whole ledger, for when messages are gone: after a purged queue or a restored table.

use super::Sweeper;
use crate::Result;
use crate::batch::Batch;
use crate::intake::{Accepted, Targets};
use hookledger_core::access::{Administer, Grant};
use hookledger_core::delivery::Delivery;
use hookledger_core::event::{Event, Route};
use hookledger_core::id::DeliveryId;
use hookledger_store::{Item, Key};

/// What a repair has done so far.
#[derive(Debug, Default)]
pub struct Repaired {
    pub items_scanned: usize,
    pub rows_woken: usize,
    pub events_routed: usize,
    /// Deliveries and events that were passed over.
    pub unreadable: usize,
}

impl Repaired {
    fn readable<T>(&mut self, opened: hookledger_store::Result<T>) -> Option<T> {
        opened.inspect_err(|_| self.unreadable += 1).ok()
    }
}

impl Sweeper<'_> {
    /// Wakes every unfinished delivery, and creates those that a stored event lacks.
    pub async fn repair(&self, _: &Grant<Administer>, mut progress: impl FnMut(&Repaired)) -> Result<Repaired> {
        let (mut repaired, mut after) = (Repaired::default(), None);
        loop {
            let (items, next) = self.store.scan(after.as_ref()).await?;
            let (mut deliveries, mut events) = (Vec::new(), Vec::new());
            for (key, item) in &items {
                if key.id::<DeliveryId>().is_some() {
                    deliveries.extend(repaired.readable(item.open::<Delivery>()));
                } else if key.is_event() {
                    events.extend(repaired.readable(item.open::<Event>()).map(|event| (event.value, item)));
                }
            }
            repaired.items_scanned += items.len();
            repaired.rows_woken += self.revive(deliveries).await?;
            self.create_missing_deliveries(events, &mut repaired).await?;

            progress(&repaired);
            if next.is_none() {
                return Ok(repaired);
            }
            after = next;
        }
    }

    async fn create_missing_deliveries(&self, mut events: Vec<(Event, &Item)>, repaired: &mut Repaired) -> Result<()> {
        events.retain(|(event, _)| event.header.expires_at > self.clock.now());
        let keys: Vec<_> = events.iter().flat_map(|(event, _)| deliveries_of(event)).collect();
        let found = self.store.documents(&keys).await?;

        let mut unrouted = Vec::new();
        for (event, item) in events {
            if deliveries_of(&event).any(|key| found.item(key).is_none()) {
                unrouted.extend(repaired.readable(item.payload()).map(|payload| Accepted::new(event, &payload)));
            }
        }
        repaired.events_routed += unrouted.len();
        let mut batch = Batch::new(unrouted.into_iter().map(|event| ((), Ok(event))));
        self.intake.fan_out(&mut batch, Targets::All).await;
        batch.into_outcomes().try_for_each(|((), outcome)| outcome.map(drop))
    }
}

fn deliveries_of(event: &Event) -> impl Iterator<Item = Key> {
    let routed = event.targets.iter().filter(|target| target.route != Route::Filtered);
    routed.map(|target| event.delivery_id(target.webhook).into())
}
