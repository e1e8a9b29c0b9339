//! From stored events to rows and their first wake-ups. Every part can be repeated.

use super::Accepted;
use crate::{Result, Service};
use hookledger_core::dispatch::Dispatch;
use hookledger_core::event::Route;
use hookledger_queue::Wake;
use hookledger_store::{Journal, StoreError, Write};
use std::collections::BTreeSet;

impl Service {
    /// Creates the rows of the targets on `routes`, and queues those that are to be sent.
    /// Whoever asks for [`Route::Send`] must hold a message that comes back if this fails.
    pub(crate) async fn fan_out(&self, events: &[&Accepted], routes: &[Route], hops: u8) -> Vec<Result<()>> {
        let now = self.now();
        let (mut rows, mut mentions) = (Vec::new(), Vec::new());
        for (owner, Accepted { event, payload_hash, .. }) in events.iter().enumerate() {
            if event.header.expires_at > now {
                let targets = event.targets.iter().filter(|target| routes.contains(&target.route));
                rows.extend(targets.map(|target| (owner, Dispatch::new(event, target, payload_hash))));
                if routes.contains(&Route::Send) {
                    mentions.extend(event.mentions().iter().map(|mention| (Some(owner), Write::insert(mention))));
                }
            }
        }
        let sends = || rows.iter().filter(|(_, row)| !row.is_marker());
        let journals = Journal::of(sends().map(|(_, row)| row));
        let (owners, writes): (Vec<_>, Vec<_>) = (rows.iter().map(|(owner, row)| (Some(*owner), Write::insert(row))))
            .chain(mentions)
            .chain(journals.iter().map(|journal| (None, Write::insert(journal))))
            .unzip();
        let written = self.store.write_blind(&writes).await;

        let mut results = vec![Ok(()); events.len()];
        for (owner, error) in
            owners.iter().zip(&written).filter_map(|(owner, result)| Some((owner, result.as_ref().err()?)))
        {
            match owner {
                Some(owner) => results[*owner] = Err(error.clone().into()),
                None => results.fill(Err(error.clone().into())),
            }
        }

        // A row that was already there is queued too: whoever created it may have died before doing so.
        let created = rows.iter().zip(&written).filter(|((_, row), result)| result.is_ok() && !row.is_marker());
        let (owners, wakes): (Vec<usize>, Vec<_>) =
            created.map(|((owner, row), _)| (owner, Wake::first_send(row, events[*owner].payload_bytes, now))).unzip();
        for (owner, result) in owners.into_iter().zip(self.queues.wake(&wakes, hops, now).await) {
            if let Err(error) = result {
                results[owner] = Err(error.into());
            }
        }

        let throttled = rows.iter().zip(&written).filter(|(_, result)| matches!(result, Err(StoreError::Throttled(_))));
        for webhook in throttled.map(|((_, row), _)| row.webhook).collect::<BTreeSet<_>>() {
            crate::error::reported(self.widen(webhook).await);
        }
        results
    }
}
