//! Publishing by a call that nothing repeats for us: HTTP, a redrive, or our own announcements.
//!
//! Rows made here would have no message behind them if the call died. So the event is handed to the ingest
//! queue, and its rows are made there, in batches.

use super::Accepted;
use crate::{Result, Service};
use hookledger_core::access::{Grant, Publish};
use hookledger_core::envelope::{self, Envelope};
use hookledger_core::event::Route;
use hookledger_core::seal::DataKey;
use hookledger_wire::problem::Problem;
use hookledger_wire::views::{List, PublishResult, Published};
use serde::{Deserialize, Serialize};

const HANDOVER_PREFIX: &str = "hookledger-handover:";
const MAX_ROWS_PER_HANDOVER: usize = 50;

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

    pub fn open(body: &str, key: &DataKey) -> Result<Self> {
        let opened = body.strip_prefix(HANDOVER_PREFIX).and_then(|sealed| key.open(HANDOVER_PREFIX, sealed));
        opened.ok_or_else(|| Problem::malformed("this is not an event, nor a message that this stack sealed").into())
    }
}

impl Service {
    pub async fn publish(
        &self,
        _: &Grant<Publish>,
        envelope: Envelope,
        idempotency_key: Option<&str>,
    ) -> Result<Published> {
        self.publish_all(vec![Ok(keyed(envelope, checked_key(idempotency_key)?))], 0).await.remove(0)
    }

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
        let results = self.publish_all(arrivals, 0).await.into_iter().map(|result| match result {
            Ok(published) => PublishResult::Accepted(published),
            Err(error) => PublishResult::Refused(error.into_problem()),
        });
        Ok(List::whole(results.collect()))
    }

    pub(crate) async fn publish_all(&self, arrivals: Vec<Result<Envelope>>, hops: u8) -> Vec<Result<Published>> {
        let key = match self.data_key().await {
            Ok(key) => key,
            Err(error) => return arrivals.into_iter().map(|arrival| arrival.and(Err(error.clone()))).collect(),
        };
        let accepted = self.accept(arrivals).await;
        let mut results: Vec<_> =
            accepted.iter().map(|event| event.as_ref().map(Accepted::view).map_err(Clone::clone)).collect();
        let (positions, events): (Vec<_>, Vec<_>) =
            accepted.iter().enumerate().filter_map(|(at, event)| Some((at, event.as_ref().ok()?))).unzip();

        // Markers need no message behind them. Made now, a recover that follows this call finds them.
        for (at, marked) in positions.iter().zip(self.fan_out(&events, &[Route::Missed], hops).await) {
            results[*at] = marked.and(results[*at].clone());
        }

        let (mut handovers, mut rows) = (Vec::<(Vec<usize>, Handover)>::new(), usize::MAX);
        for (at, accepted) in positions.into_iter().zip(events) {
            let sends = accepted.event.routed(Route::Send).count();
            if sends == 0 && accepted.event.mentions().is_empty() {
                continue;
            }
            if rows >= MAX_ROWS_PER_HANDOVER {
                handovers.push((Vec::new(), Handover { events: Vec::new(), hops: hops + 1 }));
                rows = 0;
            }
            let (positions, handover) = handovers.last_mut().expect("one was just added");
            positions.push(at);
            let mut accepted = accepted.clone();
            accepted.event.targets.retain(|target| target.route == Route::Send);
            handover.events.push(accepted);
            rows += sends.max(1);
        }
        let bodies =
            handovers.iter().map(|(_, handover)| format!("{HANDOVER_PREFIX}{}", key.seal(HANDOVER_PREFIX, handover)));
        for ((positions, _), sent) in handovers.iter().zip(self.queues.ingest(bodies.collect()).await) {
            if let Err(error) = sent {
                positions.iter().for_each(|at| results[*at] = Err(error.clone().into()));
            }
        }
        results
    }
}

fn keyed(envelope: Envelope, idempotency_key: Option<String>) -> Envelope {
    Envelope { id: envelope.id.or(idempotency_key), ..envelope }
}

fn checked_key(key: Option<&str>) -> Result<Option<String>> {
    Ok(key.map(|key| envelope::checked_text("Idempotency-Key", key.to_owned())).transpose()?)
}
