//! What follows from a row's state: its next wake-up, and whatever it owes.

use super::{Run, Webhooks};
use crate::Service;
use crate::announce::Announcement;
use crate::batch::Calls;
use crate::error::reported;
use futures::future::{BoxFuture, join, join_all};
use hookledger_core::delivery::{Dispatch, Owed};
use hookledger_core::id::WebhookId;
use hookledger_queue::{MAX_HOPS, Wake};
use hookledger_store::{Stored, Write};
use std::{collections::HashSet, time::Duration};
use tokio::time::timeout_at;

/// Follow-ups give up this long before the function would be stopped, so that only their own messages come back.
const TIME_TO_ANSWER: Duration = Duration::from_millis(500);

pub(super) struct FollowUp {
    pub row: Stored<Dispatch>,
    pub wake: Option<Wake>,
}

impl Service {
    /// Boxed, so that its large future is compiled once and not moved about by every caller.
    pub(super) fn follow_up<'a>(
        &'a self,
        follow_ups: Vec<FollowUp>,
        webhooks: &'a Webhooks,
        run: &'a Run<'a>,
    ) -> BoxFuture<'a, ()> {
        Box::pin(self.wake_and_settle(follow_ups, webhooks, run))
    }

    async fn wake_and_settle(&self, follow_ups: Vec<FollowUp>, webhooks: &Webhooks, run: &Run<'_>) {
        let (mut rows, mut wakes) = (Vec::new(), Calls::default());
        for FollowUp { row, wake } in follow_ups {
            wake.inspect(|wake| wakes.push(row.id, *wake));
            rows.push(row);
        }
        let ids: Vec<_> = rows.iter().map(|row| row.id).collect();
        let waking = async {
            let results = self.queues.wake(&wakes.calls, run.hops, self.now()).await;
            run.bring_back(wakes.answered(results).filter_map(|(id, result)| reported(result).is_none().then_some(id)));
        };
        let both = join(waking, self.settle(rows, webhooks, run));
        if timeout_at(run.invocation.deadline - TIME_TO_ANSWER, both).await.is_err() {
            run.bring_back(ids);
        }
    }

    /// Does what the rows owe, and strikes off what was done.
    async fn settle(&self, rows: Vec<Stored<Dispatch>>, webhooks: &Webhooks, run: &Run<'_>) {
        let still_counting = self.update_breakers(&rows, webhooks, run).await;

        let owing: Vec<_> = rows.into_iter().filter(|row| !row.owed.is_empty()).collect();
        let audited = reported(self.store.ensure_all(&audit_entries(&owing)).await).is_some();
        // An announcement lengthens the chain of invocations. Near its limit, the sweeper starts a new one.
        let may_announce = run.hops < MAX_HOPS;
        let announced = may_announce && reported(self.announce(announcements(&owing), run.hops).await).is_some();
        if !audited || may_announce && !announced {
            run.bring_back(owing.iter().map(|row| row.id));
        }

        let paid = |row: &Stored<Dispatch>| -> Vec<Owed> {
            let is_paid = |owed: &&Owed| match owed {
                Owed::Count { .. } | Owed::FailedReplay { .. } => !still_counting.contains(&row.webhook),
                Owed::Audit(_) => audited,
                Owed::Announce { .. } => announced,
            };
            row.owed.iter().filter(is_paid).cloned().collect()
        };
        let paid: Vec<_> = owing.iter().map(paid).collect();
        for result in self.store.update_all(owing, |at, row| row.settled(&paid[at])).await {
            reported(result);
        }
    }

    /// Returns the webhooks whose rows must go on owing their count.
    async fn update_breakers(
        &self,
        rows: &[Stored<Dispatch>],
        webhooks: &Webhooks,
        run: &Run<'_>,
    ) -> HashSet<WebhookId> {
        let mut updates = Vec::new();
        for webhook in webhooks.values() {
            let own: Vec<_> = rows.iter().map(|row| &row.value).filter(|row| row.webhook == webhook.id).collect();
            if !own.is_empty() {
                updates.push(async move {
                    let decided = reported(Box::pin(self.update_breaker(webhook, &own, run.hops)).await);
                    if decided.is_none() {
                        run.bring_back(own.iter().map(|row| row.id));
                    }
                    (decided != Some(true)).then_some(webhook.id)
                });
            }
        }
        join_all(updates).await.into_iter().flatten().collect()
    }
}

fn audit_entries(rows: &[Stored<Dispatch>]) -> Vec<Write> {
    let entry = |owed: &Owed| if let Owed::Audit(entry) = owed { Some(Write::insert(&**entry)) } else { None };
    rows.iter().flat_map(|row| &row.owed).filter_map(entry).collect()
}

fn announcements(rows: &[Stored<Dispatch>]) -> Vec<Announcement> {
    let of = |row: &Dispatch, owed: &Owed| match *owed {
        Owed::Announce { status, class, attempts } => Some(Announcement::of_row(row, status, class, attempts)),
        _ => None,
    };
    rows.iter().flat_map(|row| row.owed.iter().filter_map(|owed| of(row, owed))).collect()
}
