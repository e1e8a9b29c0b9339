//! One step of a job: count the results that are in, work through a few pages, and wake the next step.

use crate::announce::Announcement;
use crate::batch::Batch;
use crate::{Invocation, Received, Redeliver, Result, Service};
use futures::future::join_all;
use hookledger_core::attempt::ErrorClass;
use hookledger_core::delivery::Delivery;
use hookledger_core::id::{DeliveryId, JobId, Uid};
use hookledger_core::job::{Counts, Finished, HORIZON, Job, JobKind, JobPage, Outlook, Pass, Selection, StopReason};
use hookledger_core::time::{SECOND, Time};
use hookledger_core::webhook::Webhook;
use hookledger_queue::{Subject, Wake};
use hookledger_store::{Key, Partition, Stored, Window, Write};
use std::time::Duration;

const TIME_FOR_A_PAGE: Duration = Duration::from_secs(20);
const MAX_PAGES: usize = 50;
/// Lambda allows a chain only so many steps. After this many, a job that waits for results looks less often.
const QUICK_STEPS: u8 = 2;

/// What a job does next.
pub(super) enum Next {
    Page(Selection),
    Begin(Pass),
    GiveUpOn(Vec<ErrorClass>),
    /// It is ahead of its pace.
    Pause,
    AwaitResults,
    End(Option<StopReason>),
}

impl Next {
    /// For a job that has nothing more to look at.
    pub fn once_results_are_in(job: &Job, next: Self) -> Self {
        if job.awaits_results() { Self::AwaitResults } else { next }
    }
}

/// What the pages of one step share.
pub(super) struct Step<'a> {
    pub began: Time,
    pub hops: u8,
    /// Judged once, before the step's own deliveries crowd out those with results.
    pub outlook: Option<Outlook>,
    invocation: &'a Invocation,
}

impl Service {
    /// Handles a batch from the jobs queue.
    pub async fn run_jobs(&self, messages: &[Received], invocation: &Invocation) -> Redeliver {
        let wakes: Vec<_> = messages.iter().map(|message| (message, Wake::all_in(&message.body).next())).collect();
        let hops = wakes.iter().filter_map(|(_, wake)| Some(wake.as_ref()?.hops)).max().unwrap_or_default();
        let steps = wakes.into_iter().map(|(message, wake)| async move {
            let Some(Wake { subject: Subject::Job(id), generation, .. }) = wake else { return (message, Ok(())) };
            let step = Step { began: self.now(), hops, outlook: None, invocation };
            (message, self.step(id, generation, step).await)
        });
        Batch::new(join_all(steps.collect::<Vec<_>>()).await).into_redeliveries()
    }

    async fn step(&self, id: JobId, generation: u32, mut step: Step<'_>) -> Result<()> {
        // A job that cannot be read stays in the sweeper's index, so it needs no message.
        let stored = self.store.get_all::<Job>([id]).await?.pop();
        let Some(job) = stored.filter(|job| job.generation == generation) else { return Ok(()) };

        let (mut job, mut wait) = (self.count_results(job, &step).await?, SECOND);
        for _ in 0..MAX_PAGES {
            if job.generation != generation || !step.invocation.has(TIME_FOR_A_PAGE) {
                break;
            }
            let webhook = self.webhooks_by_id(job.plan.webhook.into_iter().collect()).await?.into_values().next();
            if job.page.is_empty() {
                match self.next(&job, webhook.as_deref(), &mut step).await? {
                    Next::Pause => break,
                    Next::AwaitResults => {
                        wait = if step.hops > QUICK_STEPS { HORIZON } else { SECOND };
                        break;
                    }
                    next => job = self.move_on(job, next).await?,
                }
            }
            if !job.page.is_empty() {
                job = Box::pin(self.work_through_page(job, webhook.as_deref(), step.hops)).await?;
            }
        }

        if job.is_running() || job.awaits_results() {
            self.wake_job(job, Some(generation), wait, step.hops).await?;
        } else if !job.outbox.is_empty() {
            self.announce(vec![Announcement::of_job(&job)], step.hops).await?;
            self.save(job, |job| job.outbox.remove(&[Finished])).await?;
        }
        Ok(())
    }

    async fn next(&self, job: &Job, webhook: Option<&Webhook>, step: &mut Step<'_>) -> Result<Next> {
        match (job.plan.kind, webhook) {
            _ if !job.is_running() => Ok(Next::AwaitResults),
            (JobKind::Reactivate, _) => self.next_to_reactivate(job).await,
            (JobKind::Release, Some(webhook)) => self.next_to_release(job, webhook).await,
            (JobKind::Recover, Some(webhook)) => Box::pin(self.next_to_recover(job, webhook, step)).await,
            (_, None) => Ok(Next::End(Some(StopReason::WebhookDisabled))),
        }
    }

    /// The next entries of an index, all of them, oldest first.
    pub(super) async fn next_in_index(&self, job: &Job, partitions: &[Partition], limit: usize) -> Result<Next> {
        let page = self.store.page(partitions, Window::ALL.oldest_first().after(job.cursor), limit).await?;
        let ids: Vec<_> = page.entries.iter().map(|entry| entry.order).collect();
        Ok(match ids.last() {
            Some(last) => Next::Page(Selection { cursor: Some(*last), ids, counts: Counts::default() }),
            None => Next::once_results_are_in(job, Next::End(job.verdict())),
        })
    }

    /// A page is saved before it is worked through, so that a repeated step takes the same one.
    async fn move_on(&self, job: Stored<Job>, next: Next) -> Result<Stored<Job>> {
        let seen = job.value.clone();
        let change = |job: &mut Job| {
            match &next {
                _ if !job.is_where(&seen) => return false,
                Next::Page(selection) => job.open_page(selection),
                Next::Begin(pass) => job.begin(*pass),
                Next::GiveUpOn(classes) => job.give_up_on(classes),
                Next::End(reason) => job.end(*reason),
                Next::Pause | Next::AwaitResults => return false,
            }
            true
        };
        self.save(job, change).await
    }

    async fn work_through_page(&self, job: Stored<Job>, webhook: Option<&Webhook>, hops: u8) -> Result<Stored<Job>> {
        let mut worker = job.value.clone();
        let counts = match job.plan.kind {
            JobKind::Recover => self.recover_page(&mut worker, webhook, hops).await?,
            JobKind::Reactivate => self.reactivate_page(&worker, hops).await?,
            JobKind::Release => self.release_page(&worker, hops).await.map(|()| Counts::default())?,
        };
        if job.has_results() {
            let page =
                JobPage { job: job.id, number: job.pages_done, ids: job.page.clone(), expires_at: job.expires_at };
            self.store.ensure_all(&[Write::insert(&page)]).await?;
        }
        self.save(job, |job| job.close_page(&worker, &counts)).await
    }

    /// Adds up the results of the oldest pages, as far as they are all in.
    async fn count_results(&self, mut job: Stored<Job>, step: &Step<'_>) -> Result<Stored<Job>> {
        while job.pages_counted < job.pages_done && step.invocation.has(2 * TIME_FOR_A_PAGE) {
            let number = job.pages_counted;
            let page = self.store.get_all::<JobPage>([Key::job_page(job.id, number)]).await?.pop();
            let ids = page.map(|page| page.value.ids).unwrap_or_default();
            let counts = match job.plan.kind {
                JobKind::Reactivate => {
                    Counts::of_recoveries(self.recoveries_of(&job, &ids).await?.iter().map(|job| &job.value))
                }
                _ => Counts::of_deliveries(
                    job.id,
                    self.load_deliveries(&ids).await?.iter().map(|delivery| &delivery.value),
                ),
            };
            let Some(counts) = counts else { break };
            job = self.save(job, |job| job.count_page(number, &counts)).await?;
        }
        Ok(job)
    }

    /// Starts a new generation and wakes it, unless the job has left the generation `from`.
    pub(crate) async fn wake_job(&self, job: Stored<Job>, from: Option<u32>, wait: Duration, hops: u8) -> Result<()> {
        let from = from.unwrap_or(job.generation);
        let renew = |job: &mut Job| {
            let current = job.generation == from;
            job.generation += u32::from(current);
            current
        };
        let job = self.save(job, renew).await?;
        let now = self.now();
        let at = (now + wait).max(job.next_send_at() - SECOND / 2);
        Ok(self.queues.wake_all(&[Wake::job(&job, at)], hops, now).await?)
    }

    /// `change` says whether it changed anything. It may run several times.
    async fn save(&self, job: Stored<Job>, change: impl Fn(&mut Job) -> bool) -> Result<Stored<Job>> {
        let update = |job: &mut Job| {
            job.updated_at = self.now();
            change(job)
        };
        Ok(self.store.update(job, update).await?)
    }

    pub(super) async fn load_deliveries(&self, ids: &[Uid]) -> Result<Vec<Stored<Delivery>>> {
        Ok(self.store.get_all(ids.iter().copied().map(DeliveryId).collect::<Vec<_>>()).await?)
    }
}
