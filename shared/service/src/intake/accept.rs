//! Stores events, which fixes their time and targets.

use super::Intake;
use crate::Result;
use crate::batch::{Batch, Calls};
use hookledger_core::digest::fingerprint;
use hookledger_core::event::Event;
use hookledger_core::event::envelope::Envelope;
use hookledger_core::webhook::merchant::OPERATIONS;
use hookledger_store::{Document, Write, Written};
use hookledger_wire::problem::Problem;
use hookledger_wire::views::Published;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// A stored event, with all that its deliveries are made from.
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

impl AsRef<[Self]> for Accepted {
    fn as_ref(&self) -> &[Self] {
        std::slice::from_ref(self)
    }
}

impl Intake<'_> {
    pub(crate) async fn accept<S>(&self, arrivals: Batch<S, Envelope>) -> Batch<S, Accepted> {
        // Taken before the webhooks are read, so that an event which one missed is older than its next activation.
        let now = self.clock.now();
        let mut targets = self.route(arrivals.live().collect()).await;

        // An identity that comes twice is written after the rest, so that its first use wins.
        let (mut first_uses, mut repeats, mut seen) = (Calls::default(), Calls::default(), HashSet::new());
        let mut accepted = arrivals.and_then(|at, envelope| {
            let targets = targets.remove(&at).expect("every live item was routed")?;
            let (event, payload) = Event::accept(envelope, targets, now, now + self.retention);
            let writes = if seen.insert(event.key()) { &mut first_uses } else { &mut repeats };
            writes.push(at, Write::insert_with(&event, &payload));
            Ok(Accepted::new(event, &payload))
        });
        for writes in [first_uses, repeats] {
            let results = self.store.write(&writes.calls).await;
            for (at, written) in writes.answered(results) {
                accepted.update(at, |ours| reconcile(ours, written?));
            }
        }
        accepted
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
    let payload = stored.payload()?;
    // An announcement's advice can differ when it is tried again, and its first try may have died before the handover.
    let same_payload = event.header.merchant_id == OPERATIONS || fingerprint(payload.as_bytes()) == ours.payload_hash;
    if !same_type || !same_payload {
        let what = if same_type { "payload" } else { "type" };
        let detail = format!(
            "an event with this `id` was accepted at {} with another {what}; give this one its own id",
            event.created_at
        );
        return Err(Problem::conflict("event_conflict", detail).into());
    }
    *ours = Accepted { duplicate: true, ..Accepted::new(event, &payload) };
    Ok(())
}
