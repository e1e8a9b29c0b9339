//! A batch from the ingest queue.

use super::Intake;
use super::fan_out::Targets;
use super::http::Handover;
use crate::batch::Batch;
use crate::{Error, Received, Redeliver, Result, metrics};
use hookledger_core::event::envelope::{self, Envelope};

impl Intake<'_> {
    /// Stores the events, creates their deliveries and queues those. A message that can never be routed is kept aside.
    pub async fn ingest(&self, messages: &[Received]) -> Redeliver {
        let (handed_over, published): (Vec<_>, Vec<_>) =
            messages.iter().partition(|message| Handover::is_one(&message.body));

        let handovers = self.open_handovers(handed_over).await;
        let hops = handovers.live().map(|(_, handover)| handover.hops).max().unwrap_or_default();
        let mut batch = handovers.and_then(|_, handover| Ok(handover.events));

        let arrivals = Batch::new(published.into_iter().map(|message| (message, read_event(message))));
        batch.append(self.accept(arrivals).await.and_then(|_, event| Ok(vec![event])));

        Self { chain: self.chain.at(hops), ..*self }.fan_out(&mut batch, Targets::All).await;

        let mut outcomes = Vec::new();
        for (message, outcome) in batch.into_outcomes() {
            outcomes.push((message, self.keep_if_refused(message, outcome.map(drop)).await));
        }
        Batch::new(outcomes).into_redeliveries()
    }

    async fn open_handovers<'a>(&self, messages: Vec<&'a Received>) -> Batch<&'a Received, Handover> {
        let mut opened = Vec::new();
        for message in messages {
            opened.push((message, self.key.get().await.and_then(|key| Handover::open(&message.body, key))));
        }
        Batch::new(opened)
    }

    async fn keep_if_refused(&self, message: &Received, outcome: Result<()>) -> Result<()> {
        let Err(Error::Refused(problem)) = &outcome else { return outcome };
        tracing::warn!(message_id = message.id, code = problem.code, "rejected");
        metrics::count(&[("Rejected", 1)]);
        self.keep_rejected(message, problem).await
    }
}

fn read_event(message: &Received) -> Result<Envelope> {
    Ok(envelope::parse(&message.body)?.in_message(&message.id))
}
