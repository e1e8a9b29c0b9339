//! The pages of a recover job. Deliveries remember the job that queued them, so a repeated page counts them once.

use super::step::{Next, Step};
use crate::{Error, Result, Service};
use futures::{StreamExt, TryStreamExt, stream};
use hookledger_core::delivery::replay::Refusal;
use hookledger_core::delivery::{Dispatch, State};
use hookledger_core::event::Route;
use hookledger_core::event::routing::{self, Subscriber};
use hookledger_core::id::{DispatchId, Uid};
use hookledger_core::job::{self, Counts, Job, MAX_PAGE, Outlook, Pass, StopReason};
use hookledger_core::time::SECOND;
use hookledger_core::webhook::Webhook;
use hookledger_queue::Wake;
use hookledger_store::{Journal, Shelf, Stored, Window, Write};

const PARALLEL_REPLAYS: usize = 16;
/// How far a job that may send nothing now looks, to see whether anything is left.
const GLANCE: usize = 20;

enum Recovered {
    Queued(Box<Dispatch>),
    Skipped(&'static str),
}

impl Recovered {
    /// `otherwise` is for a delivery that this job has not queued.
    fn of(delivery: Dispatch, job: &Job, otherwise: Refusal) -> Self {
        match delivery.queued_by(job.id) {
            Some(_) => Self::Queued(delivery.into()),
            None => Self::Skipped(otherwise.as_str()),
        }
    }
}

impl Service {
    pub(super) async fn next_to_recover(&self, job: &Job, webhook: &Webhook, step: &mut Step<'_>) -> Result<Next> {
        let outlook = match step.outlook.take() {
            Some(judged) => judged,
            None => {
                let watched = self.store.get_all::<Dispatch>(job.watched.clone()).await?;
                job::outlook(&watched.iter().map(|row| &row.value).collect::<Vec<_>>(), job.pass)
            }
        };
        let room = match outlook {
            Outlook::Working if webhook.is_active() => job.allowance(step.began),
            Outlook::Unproven(left) if webhook.is_active() => job.allowance(step.began).min(left),
            _ => 0,
        };

        let entries = self.recoverable(job, webhook, if room == 0 { GLANCE } else { MAX_PAGE }).await?;
        if entries.is_empty() {
            let is_last = job.pass == Pass::Rest || job.plan.dry_run;
            return Ok(Next::once_results_are_in(
                job,
                if is_last { Next::End(job.verdict()) } else { Next::SecondPass },
            ));
        }
        let selection = job.select(&entries, webhook, room, self.now());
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
            Outlook::FailingAlike(classes) => Next::GiveUpOn(classes),
            Outlook::Unproven(0) => Next::AwaitResults,
            Outlook::Unproven(_) | Outlook::Working => Next::Pause,
        })
    }

    /// The next missed events and failed deliveries, each with its position. One that cannot be read is `None`.
    async fn recoverable(&self, job: &Job, webhook: &Webhook, limit: usize) -> Result<Vec<(Uid, Option<Dispatch>)>> {
        let lanes = |shelf| Shelf::lanes(webhook.id, webhook.lanes, shelf);
        let shelves: Vec<_> = lanes(Shelf::missed).chain(lanes(Shelf::failing)).collect();
        let window = Window::during(job.plan.since, job.plan.until);
        let window = if job.pass == Pass::Outage { window.oldest_first() } else { window };
        let page = self.store.page(&shelves, window.after(job.cursor), limit).await?;
        let found = self.store.documents(&page.keys()).await?;
        Ok(page
            .entries
            .into_iter()
            .map(|entry| (entry.order, found.readable(entry.key).map(|row| row.value)))
            .collect())
    }

    pub(super) async fn recover_page(&self, job: &mut Job, webhook: Option<&Webhook>, hops: u8) -> Result<Counts> {
        let (mut outcomes, mut markers, mut replays) = (Vec::new(), Vec::new(), Vec::new());
        for row in self.deliveries(&job.page).await? {
            if !row.is_marker() {
                replays.push(self.replay_for(job, row, webhook));
            } else if let Some(why) = self.reason_to_withhold(&row, webhook).await? {
                outcomes.push(Recovered::Skipped(why));
            } else {
                markers.push(row);
            }
        }
        for row in self.backfill(job, markers).await? {
            let otherwise = if row.is_marker() { Refusal::EventExpired } else { Refusal::InProgress };
            outcomes.push(Recovered::of(row, job, otherwise));
        }
        outcomes.extend(stream::iter(replays).buffered(PARALLEL_REPLAYS).try_collect::<Vec<_>>().await?);

        let (mut counts, mut queued) = (Counts::default(), Vec::new());
        for outcome in outcomes {
            match outcome {
                Recovered::Queued(row) => queued.push(row),
                Recovered::Skipped(why) => counts.skip(why),
            }
        }
        queued.sort_by_key(|row| job.page.iter().position(|id| DispatchId(*id) == row.id));
        let (now, mut wakes) = (self.now(), Vec::new());
        for row in queued {
            match row.queued_by(job.id) {
                Some(true) => counts.backfilled += 1,
                _ => counts.replayed += 1,
            }
            // A queue delays by whole seconds.
            let delay = SECOND * job.pace(row.id, now).since(now).as_secs() as u32;
            wakes.extend((row.state == State::Pending).then(|| Wake::row(&row, now + delay).again()));
        }
        self.queues.wake_all(&wakes, hops, now).await?;
        Ok(counts)
    }

    /// Routes an event for which that could not be done when it came.
    async fn reason_to_withhold(
        &self,
        marker: &Stored<Dispatch>,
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
                    |marker: &mut Dispatch| marker.is_marker() && !std::mem::replace(&mut marker.unwanted, true);
                self.store.update(marker.clone(), put_aside).await?;
                Ok(Some("not_wanted"))
            }
        }
    }

    /// Turns the markers among `rows` into first sends, and returns all of them as they then stand.
    pub(crate) async fn backfill(&self, job: &Job, rows: Vec<Stored<Dispatch>>) -> Result<Vec<Dispatch>> {
        let markers = rows.iter().map(|row| &row.value).filter(|row| row.is_marker());
        self.store.ensure_all(&Journal::of(markers).iter().map(Write::insert).collect::<Vec<_>>()).await?;
        let now = self.now();
        let consume = |_, row: &mut Dispatch| {
            let consumable = row.is_marker() && !row.is_expired(now);
            if consumable {
                row.backfill(job.id, now);
            }
            consumable
        };
        self.store.update_all(rows, consume).await.into_iter().map(|row| Ok(row?.value)).collect()
    }

    async fn replay_for(&self, job: &Job, row: Stored<Dispatch>, webhook: Option<&Webhook>) -> Result<Recovered> {
        if row.queued_by(job.id).is_some() {
            return Ok(Recovered::Queued(row.value.into()));
        }
        if let Some(refusal) = job.refusal(&row, webhook, self.now()) {
            return Ok(Recovered::Skipped(refusal.as_str()));
        }
        let id = row.id;
        match self.replay_row(row, &job.replay(), &job.actor, webhook).await {
            Ok(Ok(row)) => Ok(Recovered::Queued(row.into())),
            // Whoever was first may be a second run of this very page.
            Ok(Err(refusal)) => Ok(match self.store.get::<Dispatch>(id).await? {
                Some(row) => Recovered::of(row.value, job, refusal),
                None => Recovered::Skipped(refusal.as_str()),
            }),
            Err(Error::Unreadable(_)) => Ok(Recovered::Skipped("unreadable")),
            Err(fault) => Err(fault),
        }
    }
}
