//! The safety net: wakes whatever has lost its wake-up.

use crate::error::reported;
use crate::intake::Accepted;
use crate::{Invocation, Received, Result, Service, metrics};
use futures::{StreamExt, stream};
use hookledger_core::access::{Administer, Grant};
use hookledger_core::dispatch::Dispatch;
use hookledger_core::event::{Event, Route};
use hookledger_core::id::{DispatchId, JobId, WebhookId};
use hookledger_core::time::Time;
use hookledger_queue::{Queue, Subject, Wake};
use hookledger_store::{Key, Shelf, Stored, Window};
use std::{collections::HashSet, time::Duration};

const PAGE: usize = 500;
const MAX_PAGES: usize = 20;
const MAX_DEAD_LETTER_BATCHES: usize = 200;
const PARALLEL_CHORES: usize = 16;
const TIME_FOR_A_PAGE: Duration = Duration::from_secs(15);

#[derive(Debug, Default)]
pub struct Repaired {
    pub items_scanned: usize,
    pub rows_woken: usize,
    pub events_routed: usize,
}

impl Service {
    /// Each part is bounded, and runs even if another failed. Returns the first failure.
    pub async fn sweep(&self, invocation: &Invocation) -> Result<()> {
        let (chores, rows) = (vec![Shelf::due_chores()], Shelf::all(Shelf::due));
        let (chores, rows, wakes, events) = futures::join!(
            self.sweep_shelves(&chores, invocation),
            self.sweep_shelves(&rows, invocation),
            self.drain(Queue::WakeDeadLetters, invocation),
            self.drain(Queue::IngestDeadLetters, invocation),
        );
        chores.and(rows).and(wakes).and(events)
    }

    async fn sweep_shelves(&self, shelves: &[Shelf], invocation: &Invocation) -> Result<()> {
        let now = self.now();
        let mut window = Window::during(Time::default(), now).oldest_first();
        for _ in 0..MAX_PAGES {
            let page = self.store.page(shelves, window, PAGE).await?;
            let (rows, chores): (Vec<_>, Vec<_>) =
                page.keys().into_iter().partition(|key| key.id::<DispatchId>().is_some());
            let (mut rows, _) = self.readable_rows(&rows).await?;
            // The index lags behind the rows.
            rows.retain(|row| row.sweep_at.is_some_and(|at| at <= now));
            metrics::count(&[("Swept", self.revive(rows).await? as u64)]);
            let chores: Vec<_> = chores.into_iter().map(|key| self.do_chore(key)).collect();
            stream::iter(chores).buffer_unordered(PARALLEL_CHORES).map(reported).count().await;
            if page.cursor.is_none() || !invocation.has(TIME_FOR_A_PAGE) {
                break;
            }
            window = window.after(page.cursor);
        }
        Ok(())
    }

    async fn do_chore(&self, key: Key) -> Result<()> {
        if let Some(id) = key.id::<JobId>()
            && let Some(job) = self.store.get(id).await?
        {
            // Each sweep starts the job on a new chain of invocations, which Lambda's loop detection allows.
            self.wake_job(job, None, Duration::ZERO, 0).await?;
        } else if let Some(id) = key.id::<WebhookId>()
            && let Some(webhook) = self.store.get(id).await?
        {
            self.announce_switches(webhook, 0).await?;
        }
        Ok(())
    }

    /// Puts the rows under the sweeper's watch, backing off, and wakes those with anything left to do.
    async fn revive(&self, rows: Vec<Stored<Dispatch>>) -> Result<usize> {
        let now = self.now();
        let watch = |_, row: &mut Dispatch| {
            let before = row.sweep_at;
            row.swept(now);
            row.sweep_at != before
        };
        let results = self.store.update_all(rows, watch).await;
        let wakes: Vec<_> =
            results.iter().flatten().filter(|row| row.sweep_at.is_some()).map(|row| Wake::row(row, now)).collect();
        let woken = self.queues.wake(&wakes, 0, now).await;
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
            let done = match queue {
                Queue::IngestDeadLetters => self.ingest(&letters).await,
                _ => reported(self.revive_named(&letters).await).unwrap_or_default(),
            };
            self.queues
                .delete_dead(
                    queue,
                    receipts.into_iter().zip(done).filter_map(|(receipt, done)| done.then_some(receipt)).collect(),
                )
                .await?;
            if letters.len() >= batches {
                break;
            }
        }
        Ok(())
    }

    /// Says of each letter whether it may be deleted. A job's letter needs nothing: unfinished jobs are always watched.
    async fn revive_named(&self, letters: &[Received]) -> Result<Vec<bool>> {
        let row = |wake: Wake| match wake.subject {
            Subject::Row { id, .. } => Some(Key::from(id)),
            Subject::Job(_) => None,
        };
        let named: Vec<Vec<Key>> =
            letters.iter().map(|letter| Wake::all_in(&letter.body).filter_map(row).collect()).collect();
        let (rows, unreadable) = self.readable_rows(&named.concat()).await?;
        self.revive(rows).await?;
        Ok(named.iter().map(|keys| !keys.iter().any(|key| unreadable.contains(key))).collect())
    }

    /// Each row once. The keys of those that cannot be read come apart, so that they hold up no others.
    async fn readable_rows(&self, keys: &[Key]) -> Result<(Vec<Stored<Dispatch>>, Vec<Key>)> {
        let found = self.store.read(keys).await?;
        let (mut rows, mut unreadable, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for key in keys.iter().filter(|key| seen.insert(*key)) {
            match reported(found.open(key.clone())) {
                Some(row) => rows.extend(row),
                None => unreadable.push(key.clone()),
            }
        }
        Ok((rows, unreadable))
    }

    /// Scans the whole ledger, for when messages are gone: after a purged queue or a restored table.
    pub async fn repair(&self, _: &Grant<Administer>, mut progress: impl FnMut(&Repaired)) -> Result<Repaired> {
        let (mut repaired, mut after) = (Repaired::default(), None);
        loop {
            let (items, next) = self.store.scan(after.as_ref()).await?;
            let (mut rows, mut events) = (Vec::new(), Vec::new());
            for (key, item) in &items {
                if key.id::<DispatchId>().is_some() {
                    rows.push(item.open::<Dispatch>()?);
                } else if key.is_event() {
                    events.push((item.open::<Event>()?.value, item));
                }
            }
            repaired.items_scanned += items.len();
            repaired.rows_woken += self.revive(rows).await?;

            events.retain(|(event, _)| event.header.expires_at > self.now());
            let rows_of = |event: &Event| -> Vec<Key> {
                event
                    .targets
                    .iter()
                    .filter(|target| target.route != Route::Filtered)
                    .map(|target| event.dispatch_id(target.webhook).into())
                    .collect()
            };
            let found =
                self.store.read(&events.iter().flat_map(|(event, _)| rows_of(event)).collect::<Vec<_>>()).await?;
            let mut unrouted = Vec::new();
            for (event, item) in
                events.into_iter().filter(|(event, _)| rows_of(event).into_iter().any(|key| found.item(key).is_none()))
            {
                unrouted.push(Accepted::new(event, &item.payload()?));
            }
            let routed = self.fan_out(&unrouted.iter().collect::<Vec<_>>(), &[Route::Send, Route::Missed], 0).await;
            routed.into_iter().collect::<Result<()>>()?;
            repaired.events_routed += unrouted.len();

            progress(&repaired);
            if next.is_none() {
                return Ok(repaired);
            }
            after = next;
        }
    }
}
