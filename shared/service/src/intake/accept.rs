//! Stores events, which fixes their time and targets.

use crate::{Result, Service};
use hookledger_core::digest::fingerprint;
use hookledger_core::envelope::Envelope;
use hookledger_core::event::Event;
use hookledger_store::{Document, Write, Written};
use hookledger_wire::problem::Problem;
use hookledger_wire::views::Published;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// A stored event, with all that its rows are made from.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Accepted {
    pub event: Event,
    pub payload_hash: String,
    #[serde(default)]
    pub payload_bytes: usize,
    pub duplicate: bool,
}

impl Accepted {
    pub fn new(event: Event, payload: &str) -> Self {
        Self { event, payload_hash: fingerprint(payload.as_bytes()), payload_bytes: payload.len(), duplicate: false }
    }

    pub fn view(&self) -> Published {
        Published { id: self.event.header.id.clone(), duplicate: self.duplicate }
    }
}

impl Service {
    /// An arrival that is already an error stays one, so that results line up with what was sent.
    pub(crate) async fn accept(&self, arrivals: Vec<Result<Envelope>>) -> Vec<Result<Accepted>> {
        let merchants: Vec<_> = arrivals.iter().flatten().map(|arrival| arrival.merchant_id.as_str()).collect();
        let directory = self.webhooks_of_each(&merchants).await;
        let now = self.now();

        // An identity that comes twice is written after the rest, so that its first use wins.
        let (mut seen, mut rounds) = (HashSet::new(), [(Vec::new(), Vec::new()), (Vec::new(), Vec::new())]);
        let mut results = Vec::with_capacity(arrivals.len());
        for (at, arrival) in arrivals.into_iter().enumerate() {
            results.push(arrival.and_then(|envelope| {
                let webhooks = &directory.as_ref().map_err(Clone::clone)?[&envelope.merchant_id];
                let (event, payload) = Event::accept(envelope, webhooks, now, now + self.retention);
                let (positions, writes) = &mut rounds[usize::from(!seen.insert(event.key()))];
                positions.push(at);
                writes.push(Write::insert_with(&event, &payload));
                Ok(Accepted::new(event, &payload))
            }));
        }
        for (positions, writes) in rounds {
            for (at, written) in positions.into_iter().zip(self.store.write(&writes).await) {
                if let Ok(ours) = &mut results[at]
                    && let Err(error) = written.map_err(Into::into).and_then(|written| reconcile(ours, written))
                {
                    results[at] = Err(error);
                }
            }
        }
        results
    }
}

/// When the identity was known, the stored event stands, with its own time and targets.
fn reconcile(ours: &mut Accepted, written: Written) -> Result<()> {
    let Written::Conflict(stored) = written else { return Ok(()) };
    let stored = stored.ok_or(hookledger_store::StoreError::Contended)?;
    let event = stored.open::<Event>()?.value;
    if event.header.expires_at <= ours.event.created_at {
        return Err(
            Problem::conflict("event_expired", "an event with this `id` is past its retention; use a new id").into()
        );
    }
    let same_type = event.header.event_type == ours.event.header.event_type;
    if !same_type || fingerprint(stored.payload()?.as_bytes()) != ours.payload_hash {
        let what = if same_type { "payload" } else { "type" };
        let detail = format!(
            "an event with this `id` was accepted at {} with another {what}; give this one its own id",
            event.created_at
        );
        return Err(Problem::conflict("event_conflict", detail).into());
    }
    (ours.event, ours.duplicate) = (event, true);
    Ok(())
}
