//! A batch from the ingest queue.

use super::http::Handover;
use crate::error::reported;
use crate::{Error, Received, Result, Service, metrics};
use hookledger_core::envelope;
use hookledger_core::event::Route;

impl Service {
    /// Says of each message whether it may be deleted.
    pub async fn ingest(&self, messages: &[Received]) -> Vec<bool> {
        let mut results: Vec<Result<()>> = vec![Ok(()); messages.len()];
        let (handed_over, published): (Vec<_>, Vec<_>) =
            (0..messages.len()).partition(|at| Handover::is_one(&messages[*at].body));

        let (mut events, mut hops) = (Vec::new(), 0);
        for at in handed_over {
            match self.data_key().await.and_then(|key| Handover::open(&messages[at].body, key)) {
                Ok(handover) => {
                    hops = hops.max(handover.hops);
                    events.extend(handover.events.into_iter().map(|event| (at, event)));
                }
                Err(error) => results[at] = Err(error),
            }
        }
        let arrival = |message: &Received| Ok(envelope::parse(&message.body)?.in_message(&message.id));
        let accepted = self.accept(published.iter().map(|at| arrival(&messages[*at])).collect()).await;
        for (at, accepted) in published.into_iter().zip(accepted) {
            match accepted {
                Ok(event) => events.push((at, event)),
                Err(error) => results[at] = Err(error),
            }
        }

        let all: Vec<_> = events.iter().map(|(_, event)| event).collect();
        for ((at, _), routed) in events.iter().zip(self.fan_out(&all, &[Route::Send, Route::Missed], hops).await) {
            results[*at] = routed.and(results[*at].clone());
        }

        let mut done = Vec::with_capacity(messages.len());
        for (message, mut result) in messages.iter().zip(results) {
            if let Err(Error::Refused(problem)) = &result {
                tracing::warn!(message_id = message.id, code = problem.code, "rejected");
                metrics::count(&[("Rejected", 1)]);
                result = self.keep_rejected(message, problem).await;
            }
            done.push(reported(result).is_some());
        }
        done
    }
}
