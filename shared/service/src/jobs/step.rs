//! One step of a job: a few pages, then a wake-up for the next step.

use crate::announce::Announcement;
use crate::error::reported;
use crate::{Invocation, Received, Result, Service};
use futures::future::join_all;
use hookledger_core::dispatch::Dispatch;
use hookledger_core::id::{DispatchId, JobId};
use hookledger_core::job::{self, HORIZON, Job, JobKind, Outlook, StopReason};
use hookledger_core::rate_limit::Limiter;
use hookledger_core::time::{SECOND, Time};
use hookledger_core::webhook::{DisabledReason, Webhook};
use hookledger_queue::{Subject, Wake};
use hookledger_store::{Key, Shelf, Stored, Window};
use std::time::Duration;

const TIME_FOR_A_PAGE: Duration = Duration::from_secs(20);
const MAX_PAGES: usize = 50;
const WEBHOOKS_PER_PAGE: usize = 25;

/// What a job does next.
enum Next {
    Page {
        ids: Vec<hookledger_core::id::Uid>,
    },
    /// `for_results`: it has queued all it dares, and waits to see one delivered.
    Pause {
        for_results: bool,
    },
    End(Option<StopReason>),
}

impl Service {
    /// Handles a batch from the jobs queue, and says of each message whether it may be deleted.
    pub async fn run_jobs(&self, messages: &[Received], invocation: &Invocation) -> Vec<bool> {
        let wakes: Vec<_> = messages.iter().map(|message| Wake::all_in(&message.body).next()).collect();
        let hops = wakes.iter().flatten().map(|wake| wake.hops).max().unwrap_or_default();
        let steps = wakes.into_iter().map(|wake| async move {
            let Some(Wake { subject: Subject::Job(id), generation, .. }) = wake else { return true };
            reported(self.step(id, generation, hops, invocation).await).is_some()
        });
        join_all(steps.collect::<Vec<_>>()).await
    }

    async fn step(&self, id: JobId, generation: u32, hops: u8, invocation: &Invocation) -> Result<()> {
        let Some(mut job) = self.store.get::<Job>(id).await?.filter(|job| job.generation == generation) else {
            return Ok(());
        };
        let (began, mut wait, mut outlook) = (self.now(), SECOND, None);
        for _ in 0..MAX_PAGES {
            if !job.is_running() || job.generation != generation || !invocation.has(TIME_FOR_A_PAGE) {
                break;
            }
            let webhook = self.webhooks_by_id(job.plan.webhook.into_iter().collect()).await?.into_values().next();
            if job.page.is_empty() {
                job = match self.next(&job, webhook.as_deref(), began, &mut outlook).await? {
                    Next::Page { ids } => {
                        let cursor = job.cursor;
                        self.save(
                            job,
                            |job| job.is_running() && job.page.is_empty() && job.cursor == cursor,
                            |job| job.page = ids.clone(),
                        )
                        .await?
                    }
                    Next::End(reason) => {
                        self.save(job, |job| job.is_running() && job.page.is_empty(), |job| job.end(reason)).await?
                    }
                    Next::Pause { for_results } => {
                        // Steps are counted, so a long wait for results takes long ones.
                        wait = if for_results && hops > 2 { HORIZON } else { wait };
                        break;
                    }
                };
            }
            if job.is_running() && !job.page.is_empty() {
                let mut progress = job.value.clone();
                match job.plan.kind {
                    JobKind::Recover => Box::pin(self.recover_page(&mut progress, webhook.as_deref(), hops)).await?,
                    JobKind::Release => self.release_page(&progress, hops).await?,
                    JobKind::Reactivate => Box::pin(self.reactivate_page(&mut progress, hops)).await?,
                }
                job = self.save(job, |job| job.page == progress.page, |job| job.close_page(&progress)).await?;
            }
        }

        if job.owes_announcement {
            self.announce(vec![Announcement::of_job(&job)], hops).await?;
            self.save(job, |job| job.owes_announcement, |job| job.owes_announcement = false).await?;
        } else if job.is_running() {
            self.wake_job(job, Some(generation), wait, hops).await?;
        }
        Ok(())
    }

    /// Starts a new generation and wakes it, unless the job has left the generation `from`.
    pub(crate) async fn wake_job(&self, job: Stored<Job>, from: Option<u32>, wait: Duration, hops: u8) -> Result<()> {
        let from = from.unwrap_or(job.generation);
        let job = self.save(job, |job| job.generation == from, |job| job.generation += 1).await?;
        let now = self.now();
        let at = (now + wait).max(job.next_send_at() - SECOND / 2);
        Ok(self.queues.wake(&[Wake::job(&job, at)], hops, now).await.remove(0)?)
    }

    async fn save(
        &self,
        job: Stored<Job>,
        applies: impl Fn(&Job) -> bool,
        change: impl Fn(&mut Job),
    ) -> Result<Stored<Job>> {
        let update = |job: &mut Job| {
            let applies = applies(job);
            if applies {
                change(job);
                job.updated_at = self.now();
            }
            applies
        };
        Ok(self.store.update(job, update).await?)
    }

    /// `outlook` is judged once a step, before the step's own rows crowd out those with results.
    async fn next(
        &self,
        job: &Job,
        webhook: Option<&Webhook>,
        began: Time,
        outlook: &mut Option<Outlook>,
    ) -> Result<Next> {
        let plan = &job.plan;
        let mut room = job.allowance(began);
        let (shelves, window) = match (plan.kind, webhook) {
            (JobKind::Reactivate, _) => {
                room = WEBHOOKS_PER_PAGE;
                (vec![Shelf::disabled(DisabledReason::ConsecutiveFailures)], Window::ALL)
            }
            (JobKind::Release, Some(webhook)) => (
                Shelf::lanes(webhook.id, webhook.lanes, Shelf::waiting)
                    .chain(Shelf::lanes(webhook.id, webhook.lanes, Shelf::failing))
                    .collect(),
                Window::ALL,
            ),
            (_, Some(webhook)) => {
                let shelves = Shelf::lanes(webhook.id, webhook.lanes, Shelf::missed).chain(Shelf::lanes(
                    webhook.id,
                    webhook.lanes,
                    Shelf::failing,
                ));
                (shelves.collect(), Window::during(plan.since, plan.until))
            }
            (_, None) => return Ok(Next::End(Some(StopReason::WebhookDisabled))),
        };
        let page = self.store.page(&shelves, window.oldest_first().after(job.cursor), room.max(1)).await?;
        if page.entries.is_empty() {
            return Ok(Next::End(None));
        }
        if plan.kind == JobKind::Recover && !plan.dry_run {
            if outlook.is_none() {
                let watched = self.store.get_all::<Dispatch>(job.watched.clone()).await?;
                *outlook = Some(job::outlook(&watched.iter().map(|row| &row.value).collect::<Vec<_>>()));
            }
            match outlook {
                Some(Outlook::Failing) => return Ok(Next::End(Some(StopReason::ConsecutiveFailures))),
                _ if !webhook.is_some_and(Webhook::is_active) => {
                    return Ok(Next::End(Some(StopReason::WebhookDisabled)));
                }
                Some(Outlook::Unproven(0)) => return Ok(Next::Pause { for_results: true }),
                Some(Outlook::Unproven(left)) => {
                    room = room.min(*left).min(page.entries.len());
                    *left -= room;
                }
                _ => {}
            }
        }
        let ids: Vec<_> = page.entries.iter().take(room).map(|entry| entry.order).collect();
        Ok(if ids.is_empty() { Next::Pause { for_results: false } } else { Next::Page { ids } })
    }

    pub(super) async fn rows_of_page(&self, job: &Job) -> Result<Vec<Stored<Dispatch>>> {
        Ok(self.store.get_all(job.page.iter().copied().map(DispatchId).collect::<Vec<_>>()).await?)
    }

    /// A sender gives each row a new turn, or sends it, since its old turn was under another limit.
    async fn release_page(&self, job: &Job, hops: u8) -> Result<()> {
        if job.cursor.is_none()
            && let Some(limiter) = self.store.get_all(job.plan.webhook.map(Key::limiter)).await?.pop()
        {
            self.store.update(limiter, Limiter::clear_line).await?;
        }
        let (rows, now) = (self.rows_of_page(job).await?, self.now());
        let wakes: Vec<_> = rows.iter().filter(|row| row.turn.is_some()).map(|row| Wake::row(row, now)).collect();
        Ok(self.queues.wake(&wakes, hops, now).await.into_iter().collect::<hookledger_queue::Result<()>>()?)
    }
}
