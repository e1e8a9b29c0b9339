//! The safety net: wakes whatever has lost its wake-up.

mod repair;

pub use repair::Repaired;

use crate::announce::Announcer;
use crate::chain::Chain;
use crate::error::reported;
use crate::intake::Intake;
use crate::jobs::Jobs;
use crate::{Clock, Invocation, Received, Redeliver, Result, Service, metrics};
use futures::{StreamExt, stream};
use hookledger_core::delivery::Delivery;
use hookledger_core::id::{DeliveryId, JobId, WebhookId};
use hookledger_core::time::Time;
use hookledger_queue::{Queue, Queues, Wake};
use hookledger_store::{Key, Partition, Store, Stored, Window};
use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

const PAGE: usize = 500;
const MAX_PAGES: usize = 20;
const MAX_DEAD_LETTER_BATCHES: usize = 200;
const PARALLEL_TASKS: usize = 16;
const TIME_FOR_A_PAGE: Duration = Duration::from_secs(15);

/// Finds and wakes what has been forgotten.
pub struct Sweeper<'a> {
    store: &'a Store,
    queues: &'a Queues,
    chain: Chain<'a>,
    clock: &'a dyn Clock,
    announcer: Announcer<'a>,
    intake: Intake<'a>,
    jobs: Jobs<'a>,
}

impl<'a> Sweeper<'a> {
    pub(crate) fn new(service: &'a Service, chain: Chain<'a>) -> Self {
        Self {
            store: &service.store,
            queues: &service.queues,
            chain,
            clock: &*service.clock,
            announcer: Announcer::new(service, chain),
            intake: Intake::new(service, chain),
            jobs: Jobs::new(service, chain),
        }
    }

    /// Each part is bounded, and runs even if another failed. Returns the first failure.
    pub async fn sweep(&self, invocation: &Invocation) -> Result<()> {
        let (tasks, deliveries) = (vec![Partition::due_tasks()], Partition::all(Partition::due));
        let (tasks, deliveries, wakes, events) = futures::join!(
            self.sweep_partitions(&tasks, invocation),
            self.sweep_partitions(&deliveries, invocation),
            self.drain(Queue::WakeDeadLetters, invocation),
            self.drain(Queue::IngestDeadLetters, invocation),
        );
        tasks.and(deliveries).and(wakes).and(events)
    }

    async fn sweep_partitions(&self, partitions: &[Partition], invocation: &Invocation) -> Result<()> {
        let now = self.clock.now();
        let mut window = Window::during(Time::default(), now).oldest_first();
        for _ in 0..MAX_PAGES {
            let page = self.store.page(partitions, window, PAGE).await?;
            let (deliveries, tasks): (Vec<_>, Vec<_>) =
                page.keys().into_iter().partition(|key| key.id::<DeliveryId>().is_some());
            let mut deliveries = self.store.get_all::<Delivery>(deliveries).await?;
            // The index lags behind the deliveries.
            deliveries.retain(|delivery| delivery.sweep_at.is_some_and(|at| at <= now));
            metrics::count(&[("Swept", self.revive(deliveries).await? as u64)]);
            let tasks: Vec<_> = tasks.into_iter().map(|key| self.run_task(key)).collect();
            stream::iter(tasks).buffer_unordered(PARALLEL_TASKS).map(reported).count().await;
            if page.cursor.is_none() || !invocation.has(TIME_FOR_A_PAGE) {
                break;
            }
            window = window.after(page.cursor);
        }
        Ok(())
    }

    async fn run_task(&self, key: Key) -> Result<()> {
        if let Some(id) = key.id::<JobId>()
            && let Some(job) = self.store.get(id).await?
        {
            // Each sweep starts the job on a new chain of invocations, which Lambda's loop detection allows.
            self.jobs.wake_job(job, None, Duration::ZERO).await?;
        } else if let Some(id) = key.id::<WebhookId>()
            && let Some(webhook) = self.store.get(id).await?
        {
            self.announcer.announce_status_changes(webhook).await?;
        }
        Ok(())
    }

    /// Puts the deliveries under the sweeper's watch, backing off, and wakes those with anything left to do.
    pub(crate) async fn revive(&self, deliveries: Vec<Stored<Delivery>>) -> Result<usize> {
        let now = self.clock.now();
        let watch = |_, delivery: &mut Delivery| {
            let before = delivery.sweep_at;
            delivery.swept(now);
            delivery.sweep_at != before
        };
        let results = self.store.update_all(deliveries, watch).await;
        let wakes: Vec<_> = results
            .iter()
            .flatten()
            .filter(|delivery| delivery.sweep_at.is_some())
            .map(|delivery| Wake::delivery(delivery, now))
            .collect();
        let woken = self.chain.wake(&wakes, now).await;
        results.into_iter().try_for_each(|result| result.map(drop))?;
        woken.into_iter().collect::<hookledger_queue::Result<()>>()?;
        Ok(wakes.len())
    }

    async fn drain(&self, queue: Queue, invocation: &Invocation) -> Result<()> {
        let batches = (self.queues.depth(queue).await?.waiting as usize).min(MAX_DEAD_LETTER_BATCHES);
        for _ in (0..batches).take_while(|_| invocation.has(TIME_FOR_A_PAGE)) {
            let (letters, receipts) = self.queues.receive_dead(queue).await?;
            if letters.is_empty() {
                break;
            }
            metrics::count(&[("DeadLetters", letters.len() as u64)]);
            let kept = match queue {
                Queue::IngestDeadLetters => self.intake.ingest(&letters).await,
                _ => reported(self.revive_named(&letters).await).unwrap_or_else(|| Redeliver::of(&letters)),
            };
            let handled = letters.iter().zip(receipts).filter(|(letter, _)| !kept.names(letter));
            self.queues.delete_dead(queue, handled.map(|(_, receipt)| receipt).collect()).await?;
            if letters.len() >= batches {
                break;
            }
        }
        Ok(())
    }

    /// A letter that names an unreadable delivery is kept. A job's letter needs nothing: unfinished jobs are always
    /// watched.
    async fn revive_named(&self, letters: &[Received]) -> Result<Redeliver> {
        let named_by =
            |letter: &Received| Wake::all_in(&letter.body).filter_map(|wake| wake.delivery_id()).collect::<Vec<_>>();
        let named: BTreeSet<DeliveryId> = letters.iter().flat_map(named_by).collect();
        let found = self.store.documents(&named.iter().copied().map(Key::from).collect::<Vec<_>>()).await?;
        let (mut deliveries, mut unreadable) = (Vec::new(), HashSet::new());
        for id in named {
            match found.open(id) {
                Ok(delivery) => deliveries.extend(delivery),
                Err(_) => drop(unreadable.insert(id)),
            }
        }
        self.revive(deliveries).await?;
        Ok(Redeliver::of(letters.iter().filter(|letter| named_by(letter).iter().any(|id| unreadable.contains(id)))))
    }
}
