//! One page of a recover job. Rows remember the job that queued them, so a repeated page counts them once.

use crate::{Result, Service};
use futures::{StreamExt, TryStreamExt, stream};
use hookledger_core::dispatch::{Dispatch, State};
use hookledger_core::job::Job;
use hookledger_core::replay_policy::{Refusal, Replay};
use hookledger_core::time::SECOND;
use hookledger_core::webhook::Webhook;
use hookledger_queue::Wake;
use hookledger_store::{Journal, Stored, Write};

const PARALLEL_REPLAYS: usize = 16;

type Recovered = std::result::Result<Dispatch, Refusal>;

impl Service {
    pub(super) async fn recover_page(&self, job: &mut Job, webhook: Option<&Webhook>, hops: u8) -> Result<()> {
        let (markers, failed): (Vec<_>, Vec<_>) =
            self.rows_of_page(job).await?.into_iter().partition(|row| row.is_marker());
        let mut outcomes = self.backfill(job, markers).await?;
        let replays: Vec<_> = failed.into_iter().map(|row| self.replay_for(job, row, webhook)).collect();
        outcomes.extend(stream::iter(replays).buffered(PARALLEL_REPLAYS).try_collect::<Vec<_>>().await?);
        outcomes.sort_by_key(|outcome| outcome.as_ref().ok().map(|row| row.id));

        let (now, mut wakes) = (self.now(), Vec::new());
        for outcome in outcomes {
            let row = match outcome {
                Ok(row) => row,
                Err(refusal) => {
                    job.skip(refusal.as_str());
                    continue;
                }
            };
            match row.queued_by(job.id) {
                Some(true) => job.backfilled += 1,
                _ => job.replayed += 1,
            }
            if !job.plan.dry_run {
                // A queue delays by whole seconds.
                let delay = SECOND * job.pace(row.id, now).since(now).as_secs() as u32;
                wakes.extend((row.state == State::Pending).then(|| Wake::row(&row, now + delay).again()));
            }
        }
        Ok(self.queues.wake(&wakes, hops, now).await.into_iter().collect::<hookledger_queue::Result<()>>()?)
    }

    async fn backfill(&self, job: &Job, markers: Vec<Stored<Dispatch>>) -> Result<Vec<Recovered>> {
        let now = self.now();
        let consume = |row: &mut Dispatch| {
            let consumable = row.is_marker() && !row.is_expired(now);
            if consumable {
                row.backfill(job.id, now);
            }
            consumable
        };
        let mut rows = Vec::new();
        if job.plan.dry_run {
            rows.extend(markers.into_iter().map(|marker| marker.value));
            for row in &mut rows {
                consume(row);
            }
        } else {
            let journals: Vec<_> =
                Journal::of(markers.iter().map(|marker| &marker.value)).iter().map(Write::insert).collect();
            self.store.write_blind(&journals).await.into_iter().try_for_each(|written| written.map(drop))?;
            for result in self.store.update_all(markers, |_, row| consume(row)).await {
                rows.push(result?.value);
            }
        }
        let outcome = |row: Dispatch| match row.is_marker() {
            true => Err(Refusal::EventExpired),
            false if queued_by(&row, job) => Ok(row),
            false => Err(Refusal::InProgress),
        };
        Ok(rows.into_iter().map(outcome).collect())
    }

    async fn replay_for(&self, job: &Job, row: Stored<Dispatch>, webhook: Option<&Webhook>) -> Result<Recovered> {
        let replay = Replay {
            reason: job.plan.reason,
            trigger_source: "recover".into(),
            job_id: Some(job.id),
            ..Replay::default()
        };
        if queued_by(&row, job) {
            Ok(Ok(row.value))
        } else if row.delivered_at.is_some() {
            Ok(Err(Refusal::AlreadyDelivered))
        } else if row.next_retry_at().is_some() {
            Ok(Err(Refusal::RetryScheduled))
        } else if job.plan.dry_run {
            let mut row = row.value;
            Ok(row.replay(&replay, &job.actor, webhook, self.now()).map(|_| row))
        } else {
            let id = row.id;
            match self.replay_row(row, &replay, &job.actor, webhook).await? {
                // The rival may be a second run of this very page.
                Err(Refusal::InProgress) => {
                    let row = self.store.get::<Dispatch>(id).await?.filter(|row| queued_by(row, job));
                    Ok(row.map(|row| row.value).ok_or(Refusal::InProgress))
                }
                outcome => Ok(outcome),
            }
        }
    }
}

fn queued_by(row: &Dispatch, job: &Job) -> bool {
    row.queued_by(job.id).is_some()
}
