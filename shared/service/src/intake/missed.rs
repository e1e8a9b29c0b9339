//! Markers that are written late, when a recovery has already gone past their place.

use super::Intake;
use crate::Result;
use hookledger_core::delivery::{Delivery, State};
use hookledger_core::job::Job;
use hookledger_queue::Wake;
use std::collections::BTreeMap;

impl Intake<'_> {
    /// Sends those of the stored `markers` that a recovery was asked to send.
    ///
    /// A recovery is noted on its webhook before it looks for markers, and the webhook is read here after the
    /// markers were written. So one of the two always sees the other.
    pub(super) async fn catch_up(&self, markers: Vec<&Delivery>) -> Result<()> {
        let webhooks = self.registry.webhooks_by_id(markers.iter().map(|marker| marker.webhook).collect()).await?;
        let mut suspects = BTreeMap::<_, Vec<&Delivery>>::new();
        for marker in markers.into_iter().filter(|marker| !marker.undecided) {
            let recoveries = webhooks.get(&marker.webhook).filter(|webhook| webhook.is_active());
            for job in recoveries.iter().flat_map(|webhook| &webhook.recoveries) {
                if job.started_at >= marker.created_at() {
                    suspects.entry(job.id).or_default().push(marker);
                }
            }
        }

        for job in self.store.get_all::<Job>(suspects.keys().copied().collect::<Vec<_>>()).await? {
            let late: Vec<_> =
                suspects[&job.id].iter().filter(|marker| job.covers(marker)).map(|late| late.id).collect();
            let stored = self.store.get_all::<Delivery>(late).await?;
            let queued = self.requeue.backfill(&job, stored).await?;
            let now = self.clock.now();
            let wakes: Vec<_> = queued
                .iter()
                .filter(|late| late.state == State::Pending)
                .map(|delivery| Wake::delivery(delivery, now))
                .collect();
            self.chain.wake_all(&wakes, now).await?;
        }
        Ok(())
    }
}
