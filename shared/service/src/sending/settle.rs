//! What follows from a row's state: its next wake-up, and whatever it owes.

use super::{Batch, Webhooks};
use crate::announce::Announcement;
use crate::error::reported;
use crate::{Result, Service};
use hookledger_core::dispatch::{Dispatch, Owed};
use hookledger_core::id::DispatchId;
use hookledger_queue::{MAX_HOPS, Wake};
use hookledger_store::{Stored, Write};
use std::collections::HashSet;

pub(super) struct FollowUp {
    pub row: Stored<Dispatch>,
    pub wake: Option<Wake>,
}

impl Service {
    /// Returns the rows whose messages must come back.
    pub(super) async fn follow_up(
        &self,
        follow_ups: Vec<FollowUp>,
        webhooks: &Webhooks,
        batch: &Batch<'_>,
    ) -> Vec<DispatchId> {
        let (woken, wakes): (Vec<_>, Vec<_>) =
            follow_ups.iter().filter_map(|next| Some((next.row.id, next.wake?))).unzip();
        let results = self.queues.wake(&wakes, batch.hops, self.now()).await;
        let mut undone: Vec<_> = woken
            .into_iter()
            .zip(results)
            .filter_map(|(id, result)| reported(result).is_none().then_some(id))
            .collect();

        let rows: Vec<_> = follow_ups.into_iter().map(|next| next.row).collect();
        let mut counted = HashSet::new();
        for webhook in webhooks.values() {
            let own: Vec<_> = rows.iter().map(|row| &row.value).filter(|row| row.webhook == webhook.id).collect();
            match reported(self.update_breaker(webhook, &own, batch.hops).await) {
                Some(true) => drop(counted.insert(webhook.id)),
                Some(false) => {}
                None => undone.extend(own.iter().map(|row| row.id)),
            }
        }

        let owing: Vec<_> = rows.into_iter().filter(|row| !row.owed.is_empty()).collect();
        let audited = reported(self.write_audits(&owing).await).is_some();
        // An announcement lengthens the chain of invocations. Near its limit, the sweeper starts a new one.
        let may_announce = batch.hops < MAX_HOPS;
        let announced = may_announce && reported(self.announce(announcements(&owing), batch.hops).await).is_some();
        if !audited || may_announce && !announced {
            undone.extend(owing.iter().map(|row| row.id));
        }

        let paid = |row: &Stored<Dispatch>| -> Vec<Owed> {
            let is_paid = |owed: &&Owed| match owed {
                Owed::Count { .. } | Owed::FailedReplay { .. } => {
                    counted.contains(&row.webhook) || !webhooks.contains_key(&row.webhook)
                }
                Owed::Audit(_) => audited,
                Owed::Announce { .. } => announced,
            };
            row.owed.iter().filter(is_paid).cloned().collect()
        };
        let paid: Vec<_> = owing.iter().map(paid).collect();
        for result in self.store.update_all(owing, |at, row| row.settled(&paid[at])).await {
            reported(result);
        }
        undone
    }

    async fn write_audits(&self, rows: &[Stored<Dispatch>]) -> Result<()> {
        let entry = |owed: &Owed| if let Owed::Audit(entry) = owed { Some(Write::insert(&**entry)) } else { None };
        let writes: Vec<_> = rows.iter().flat_map(|row| &row.owed).filter_map(entry).collect();
        Ok(self.store.write_blind(&writes).await.into_iter().try_for_each(|written| written.map(drop))?)
    }
}

fn announcements(rows: &[Stored<Dispatch>]) -> Vec<Announcement> {
    let of = |row: &Dispatch, owed: &Owed| match *owed {
        Owed::Announce { status, class, attempts } => Some(Announcement::of_row(row, status, class, attempts)),
        _ => None,
    };
    rows.iter().flat_map(|row| row.owed.iter().filter_map(|owed| of(row, owed))).collect()
}
