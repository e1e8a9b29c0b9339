//! The pages of a recover job. Deliveries remember the job that queued them, so a repeated page counts them once.

use super::{JobRunner, Next, Step};
use crate::{Error, Result};
use futures::{StreamExt, TryStreamExt, stream};
use hookledger_core::delivery::replay::Refusal;
use hookledger_core::delivery::{Delivery, State};
use hookledger_core::event::Route;
use hookledger_core::event::routing::{self, Subscriber};
use hookledger_core::id::{DeliveryId, JobId, Uid};
use hookledger_core::job::{self, Counts, Job, MAX_PAGE, Outlook, Pass, StopReason};
use hookledger_core::time::SECOND;
use hookledger_core::webhook::Webhook;
use hookledger_queue::Wake;
use hookledger_store::{Partition, Stored, Window};

const PARALLEL_REPLAYS: usize = 16;
/// How far a job that may send nothing now looks, to see whether anything is left.
const GLANCE: usize = 20;

enum Recovered {
    Queued(Box<Delivery>),
    Skipped(&'static str),
}

impl Recovered {
    /// `otherwise` is for a delivery that this job has not queued.
    fn of(delivery: Delivery, job: &Job, otherwise: Refusal) -> Self {
        match delivery.queued_by(job.id) {
            Some(_) => Self::Queued(delivery.into()),
            None => Self::Skipped(otherwise.as_str()),
        }
    }
}

impl JobRunner<'_> {
    pub(super) async fn next_to_recover(&self, job: &Job, webhook: &Webhook, step: &mut Step) -> Result<Next> {
        let outlook = match step.outlook.take() {
            Some(judged) => judged,
            None if self.is_cancelled(job.plan.parent).await? => return Ok(Next::End(Some(StopReason::Cancelled))),
            None => {
                let watched = self.store.get_all::<Delivery>(job.watched.clone()).await?;
                job::outlook(
                    &watched.iter().map(|delivery| &delivery.value).collect::<Vec<_>>(),
                    job.pass,
                    self.clock.now(),
                )
            }
        };
        let room = match outlook {
            Outlook::Working if webhook.is_active() => job.allowance(step.began),
            Outlook::Unproven(left) if webhook.is_active() => job.allowance(step.began).min(left),
            _ => 0,
        };

        let entries = self.recoverable(job, webhook, if room == 0 { GLANCE } else { MAX_PAGE }).await?;
        if entries.is_empty() {
            let is_last = job.pass != Pass::Outage || job.plan.dry_run;
            return Ok(Next::once_results_are_in(
                job,
                if is_last { Next::End(job.verdict()) } else { Next::Begin(Pass::Rest) },
            ));
        }
        let selection = job.select(&entries, webhook, room, self.clock.now());
        if selection.cursor != job.cursor {
            step.outlook = Some(match outlook {
                Outlook::Unproven(left) => Outlook::Unproven(left - selection.ids.len()),
                other => other,
            });
            return Ok(Next::Page(selection));
        }
        Ok(match outlook {
            Outlook::Failing => Next::End(Some(StopReason::ConsecutiveFailures)),
            _ if !webhook.is_active() => Next::End(Some(StopReason::WebhookDisabled)),
            Outlook::NewestFailing => Next::Begin(Pass::RestFromOldest),
            Outlook::FailingAlike(classes) => Next::GiveUpOn(classes),
            Outlook::Unproven(0) => Next::AwaitResults,
            Outlook::Unproven(_) | Outlook::Working => Next::Pause,
        })
    }

    async fn is_cancelled(&self, job: Option<JobId>) -> Result<bool> {
        Ok(self.store.get_all::<Job>(job).await?.iter().any(|job| job.stop_reason == Some(StopReason::Cancelled)))
    }

    /// The next missed events and failed deliveries, each with its position. One that cannot be read is `None`.
    async fn recoverable(&self, job: &Job, webhook: &Webhook, limit: usize) -> Result<Vec<(Uid, Option<Delivery>)>> {
        let shards = |partition| Partition::shards(webhook.id, webhook.shards, partition);
        let partitions: Vec<_> = shards(Partition::missed).chain(shards(Partition::failing)).collect();
        let window = Window::during(job.plan.since, job.plan.until);
        let window = if job.pass == Pass::Rest { window } else { window.oldest_first() };
        let page = self.store.page(&partitions, window.after(job.cursor), limit).await?;
        let found = self.store.documents(&page.keys()).await?;
        Ok(page
            .entries
            .into_iter()
            .map(|entry| (entry.order, found.readable(entry.key).map(|delivery| delivery.value)))
            .collect())
    }

    pub(super) async fn recover_page(&self, job: &mut Job, webhook: Option<&Webhook>) -> Result<Counts> {
        let (mut outcomes, mut markers, mut replays) = (Vec::new(), Vec::new(), Vec::new());
        for delivery in self.load_deliveries(&job.page).await? {
            if !delivery.is_marker() {
                replays.push(self.replay_for(job, delivery, webhook));
            } else if let Some(why) = self.reason_to_withhold(&delivery, webhook).await? {
                outcomes.push(Recovered::Skipped(why));
            } else {
                markers.push(delivery);
            }
        }
        for delivery in self.requeue.backfill(job, markers).await? {
            let otherwise = if delivery.is_marker() { Refusal::EventExpired } else { Refusal::InProgress };
            outcomes.push(Recovered::of(delivery, job, otherwise));
        }
        outcomes.extend(stream::iter(replays).buffered(PARALLEL_REPLAYS).try_collect::<Vec<_>>().await?);

        let (mut counts, mut queued) = (Counts::default(), Vec::new());
        for outcome in outcomes {
            match outcome {
                Recovered::Queued(delivery) => queued.push(delivery),
                Recovered::Skipped(why) => counts.skip(why),
            }
        }
        queued.sort_by_key(|delivery| job.page.iter().position(|id| DeliveryId(*id) == delivery.id));
        let (now, mut wakes) = (self.clock.now(), Vec::new());
        for delivery in queued {
            match delivery.queued_by(job.id) {
                Some(true) => counts.backfilled += 1,
                _ => counts.replayed += 1,
            }
            // A queue delays by whole seconds.
            let delay = SECOND * job.pace(delivery.id, now).since(now).as_secs() as u32;
            wakes.extend((delivery.state == State::Pending).then(|| Wake::delivery(&delivery, now + delay).again()));
        }
        self.chain.wake_all(&wakes, now).await?;
        Ok(counts)
    }

    /// Routes an event for which that could not be done when it came.
    async fn reason_to_withhold(
        &self,
        marker: &Stored<Delivery>,
        webhook: Option<&Webhook>,
    ) -> Result<Option<&'static str>> {
        if !marker.undecided {
            return Ok(None);
        }
        let found = self.store.read(&[marker.event.key().into()]).await?;
        let payload = found.item(marker.event.key()).and_then(|event| event.payload().ok());
        let (Some(payload), Some(webhook)) = (payload, webhook) else { return Ok(Some("unreadable")) };
        let targets = routing::targets(&[Subscriber::of(webhook)], &marker.event.event_type, &payload);
        match targets.first().map(|target| target.route) {
            Some(Route::Send | Route::Missed) => Ok(None),
            Some(Route::Undecided) => Ok(Some("undecided")),
            Some(Route::Filtered) | None => {
                let put_aside =
                    |marker: &mut Delivery| marker.is_marker() && !std::mem::replace(&mut marker.unwanted, true);
                self.store.update(marker.clone(), put_aside).await?;
                Ok(Some("not_wanted"))
            }
        }
    }

    async fn replay_for(&self, job: &Job, delivery: Stored<Delivery>, webhook: Option<&Webhook>) -> Result<Recovered> {
        if delivery.queued_by(job.id).is_some() {
            return Ok(Recovered::Queued(delivery.value.into()));
        }
        if let Some(refusal) = job.refusal(&delivery, webhook, self.clock.now()) {
            return Ok(Recovered::Skipped(refusal.as_str()));
        }
        let id = delivery.id;
        match self.requeue.queue_replay(delivery, &job.replay(), &job.actor, webhook).await {
            Ok(Ok(delivery)) => Ok(Recovered::Queued(delivery.into())),
            // Whoever was first may be a second run of this very page.
            Ok(Err(refusal)) => Ok(match self.store.get::<Delivery>(id).await? {
                Some(delivery) => Recovered::of(delivery.value, job, refusal),
                None => Recovered::Skipped(refusal.as_str()),
            }),
            Err(Error::Unreadable(_)) => Ok(Recovered::Skipped("unreadable")),
            Err(fault) => Err(fault),
        }
    }
}
