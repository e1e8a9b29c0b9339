//! Publishing by a call that nothing repeats for us: HTTP, a redrive, or our own announcements.
//!
//! Deliveries made here would have no message behind them if the call died. So the event is handed to the ingest
//! queue, and its deliveries are made there, in batches.

use super::fan_out::Targets;
use super::{Accepted, Intake};
use crate::Result;
use crate::batch::{Batch, Calls, Position};
use hookledger_core::access::{Grant, Publish};
use hookledger_core::event::envelope::{self, Envelope};
use hookledger_core::event::{Route, Target};
use hookledger_core::seal::DataKey;
use hookledger_wire::problem::Problem;
use hookledger_wire::views::{List, PublishResult, Published};
use serde::{Deserialize, Serialize};

const HANDOVER_PREFIX: &str = "hookledger-handover:";
const MAX_TARGETS_PER_HANDOVER: usize = 50;
const MAX_MARKERS_PER_CALL: usize = 1000;

/// Sealed, because publishers can write to the same queue.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Handover {
    pub events: Vec<Accepted>,
    pub hops: u8,
}

impl Handover {
    pub fn is_one(body: &str) -> bool {
        body.starts_with(HANDOVER_PREFIX)
    }

    fn seal(&self, key: &DataKey) -> String {
        format!("{HANDOVER_PREFIX}{}", key.seal(HANDOVER_PREFIX, self))
    }

    pub fn open(body: &str, key: &DataKey) -> Result<Self> {
        let opened = body.strip_prefix(HANDOVER_PREFIX).and_then(|sealed| key.open(HANDOVER_PREFIX, sealed));
        opened.ok_or_else(|| Problem::malformed("this is not an event, nor a message that this stack sealed").into())
    }
}

impl Intake<'_> {
    /// Stores one event. The `idempotency_key` serves as its id if it has none.
    pub async fn publish(
        &self,
        _: &Grant<Publish>,
        envelope: Envelope,
        idempotency_key: Option<&str>,
    ) -> Result<Published> {
        self.publish_all(vec![Ok(keyed(envelope, checked_key(idempotency_key)?))]).await.remove(0)
    }

    /// Each event of the batch is accepted or refused by itself.
    pub async fn publish_batch(
        &self,
        _: &Grant<Publish>,
        body: &str,
        idempotency_key: Option<&str>,
    ) -> Result<List<PublishResult>> {
        let key = checked_key(idempotency_key)?;
        let arrival =
            |(position, event)| Ok(keyed(envelope::parse(event)?, key.as_ref().map(|key| format!("{key}#{position}"))));
        let arrivals = envelope::split_batch(body)?.into_iter().enumerate().map(arrival).collect();
        let results = self.publish_all(arrivals).await.into_iter().map(|result| match result {
            Ok(published) => PublishResult::Accepted(published),
            Err(error) => PublishResult::Refused(error.into_problem()),
        });
        Ok(List::whole(results.collect()))
    }

    pub(crate) async fn publish_all(&self, arrivals: Vec<Result<Envelope>>) -> Vec<Result<Published>> {
        let key = match self.key.get().await {
            Ok(key) => key,
            Err(error) => return arrivals.into_iter().map(|arrival| arrival.and(Err(error.clone()))).collect(),
        };
        let mut batch = self.accept(Batch::new(arrivals.into_iter().map(|arrival| ((), arrival)))).await;

        // Made now, markers are counted by a recovery that follows this call. Too many would outlast the call.
        let held_back = |target: &&Target| target.route.is_held_back();
        let markers = batch.live().flat_map(|(_, accepted)| &accepted.event.targets).filter(held_back).count();
        let hand_over: fn(Route) -> bool = if markers <= MAX_MARKERS_PER_CALL {
            self.fan_out(&mut batch, Targets::HeldBack).await;
            |route| route == Route::Send
        } else {
            |route| route != Route::Filtered
        };

        let mut messages = Calls::default();
        for Parcel { owners, events, .. } in parcels(&batch, hand_over) {
            messages.push(owners, Handover { events, hops: self.chain.hops() + 1 }.seal(key));
        }
        let results = self.queues.ingest(std::mem::take(&mut messages.calls)).await;
        for (owners, sent) in messages.answered(results) {
            owners.into_iter().for_each(|owner| batch.record(owner, sent.clone()));
        }
        batch.into_outcomes().map(|((), accepted)| Ok(accepted?.view())).collect()
    }
}

/// The events of one [`Handover`].
#[derive(Default)]
struct Parcel {
    owners: Vec<Position>,
    events: Vec<Accepted>,
    deliveries: usize,
}

/// Packs the events that leave ingest something to do, with only the targets on the `wanted` routes.
fn parcels(batch: &Batch<(), Accepted>, wanted: fn(Route) -> bool) -> Vec<Parcel> {
    let mut parcels: Vec<Parcel> = Vec::new();
    for (owner, accepted) in batch.live() {
        let mut accepted = accepted.clone();
        accepted.event.targets.retain(|target| wanted(target.route));
        if accepted.event.targets.is_empty() && accepted.event.search_entries().is_empty() {
            continue;
        }
        if parcels.last().is_none_or(|parcel| parcel.deliveries >= MAX_TARGETS_PER_HANDOVER) {
            parcels.push(Parcel::default());
        }
        let parcel = parcels.last_mut().expect("one was just added");
        parcel.deliveries += accepted.event.targets.len().max(1);
        parcel.owners.push(owner);
        parcel.events.push(accepted);
    }
    parcels
}

fn keyed(envelope: Envelope, idempotency_key: Option<String>) -> Envelope {
    Envelope { id: envelope.id.or(idempotency_key), ..envelope }
}

fn checked_key(key: Option<&str>) -> Result<Option<String>> {
    Ok(key.map(|key| envelope::checked_text("Idempotency-Key", key.to_owned())).transpose()?)
}
