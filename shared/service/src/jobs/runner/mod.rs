//! One step of a job: count the results that are in, work through a few pages, and wake the next step.

mod reactivate;
mod recover;
mod release;

use crate::announce::{Announcement, Announcer};
use crate::batch::Batch;
use crate::chain::Chain;
use crate::jobs::Jobs;
use crate::registry::Registry;
use crate::requeue::Requeue;
use crate::{Clock, Invocation, Received, Redeliver, Result, Service};
use futures::future::join_all;
use hookledger_core::attempt::ErrorClass;
use hookledger_core::delivery::Delivery;
use hookledger_core::id::{DeliveryId, JobId, Uid};
use hookledger_core::job::{Counts, Finished, HORIZON, Job, JobKind, JobPage, Outlook, Pass, Selection, StopReason};
use hookledger_core::time::{SECOND, Time};
use hookledger_core::webhook::Webhook;
use hookledger_queue::{Subject, Wake};
use hookledger_store::{Key, Partition, Store, Stored, Window, Write};
use std::time::Duration;

const TIME_FOR_A_PAGE: Duration = Duration::from_secs(20);
const MAX_PAGES: usize = 50;
/// Lambda allows a chain only so many steps. After this many, a job that waits for results looks less often.
const QUICK_STEPS: u8 = 2;

/// What a job does next.
enum Next {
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
struct Step {
    pub began: Time,
    /// Judged once, before the step's own deliveries crowd out those with results.
    pub outlook: Option<Outlook>,
}

/// Takes one step of each job in a batch.
pub(crate) struct JobRunner<'a> {
    store: &'a Store,
    chain: Chain<'a>,
    clock: &'a dyn Clock,
    invocation: &'a Invocation,
    announcer: Announcer<'a>,
    jobs: Jobs<'a>,
    registry: Registry<'a>,
    requeue: Requeue<'a>,
}

impl<'a> JobRunner<'a> {
    pub(crate) fn new(service: &'a Service, chain: Chain<'a>, invocation: &'a Invocation) -> Self {
        Self {
            store: &service.store,
            chain,
            clock: &*service.clock,
            invocation,
            announcer: Announcer::new(service, chain),
            jobs: Jobs::new(service, chain),
            registry: Registry::new(service),
            requeue: Requeue::new(service),
        }
    }

    pub(crate) async fn run(&self, wakes: Vec<(&Received, Option<Wake>)>) -> Redeliver {
        let steps = wakes.into_iter().map(|(message, wake)| async move {
            let Some(Wake { subject: Subject::Job(id), generation, .. }) = wake else { return (message, Ok(())) };
            (message, self.step(id, generation).await)
        });
        Batch::new(join_all(steps.collect::<Vec<_>>()).await).into_redeliveries()
    }

    async fn step(&self, id: JobId, generation: u32) -> Result<()> {
        let mut step = Step { began: self.clock.now(), outlook: None };
        // A job that cannot be read stays in the sweeper's index, so it needs no message.
        let stored = self.store.get_all::<Job>([id]).await?.pop();
        let Some(job) = stored.filter(|job| job.generation == generation) else { return Ok(()) };

        let (mut job, mut wait) = (self.count_results(job).await?, SECOND);
        for _ in 0..MAX_PAGES {
            if job.generation != generation || !self.invocation.has(TIME_FOR_A_PAGE) {
                break;
            }
            let webhook =
                self.registry.webhooks_by_id(job.plan.webhook.into_iter().collect()).await?.into_values().next();
            if job.page.is_empty() {
                match self.next(&job, webhook.as_deref(), &mut step).await? {
                    Next::Pause => break,
                    Next::AwaitResults => {
                        wait = if self.chain.hops() > QUICK_STEPS { HORIZON } else { SECOND };
                        break;
                    }
                    next => job = self.move_on(job, next).await?,
                }
            }
            if !job.page.is_empty() {
                job = Box::pin(self.work_through_page(job, webhook.as_deref())).await?;
            }
        }

        if job.is_running() || job.awaits_results() {
            self.jobs.wake_job(job, Some(generation), wait).await?;
        } else if !job.outbox.is_empty() {
            self.announcer.announce(vec![Announcement::of_job(&job)]).await?;
            self.jobs.save(job, |job| job.outbox.remove(&[Finished])).await?;
        }
        Ok(())
    }

    async fn next(&self, job: &Job, webhook: Option<&Webhook>, step: &mut Step) -> Result<Next> {
        match (job.plan.kind, webhook) {
            _ if !job.is_running() => Ok(Next::AwaitResults),
            (JobKind::Reactivate, _) => self.next_to_reactivate(job).await,
            (JobKind::Release, Some(webhook)) => self.next_to_release(job, webhook).await,
            (JobKind::Recover, Some(webhook)) => Box::pin(self.next_to_recover(job, webhook, step)).await,
            (_, None) => Ok(Next::End(Some(StopReason::WebhookDisabled))),
        }
    }

    /// The next entries of an index, all of them, oldest first.
    async fn next_in_index(&self, job: &Job, partitions: &[Partition], limit: usize) -> Result<Next> {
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
        self.jobs.save(job, change).await
    }

    async fn work_through_page(&self, job: Stored<Job>, webhook: Option<&Webhook>) -> Result<Stored<Job>> {
        let mut worker = job.value.clone();
        let counts = match job.plan.kind {
            JobKind::Recover => self.recover_page(&mut worker, webhook).await?,
            JobKind::Reactivate => self.reactivate_page(&worker).await?,
            JobKind::Release => self.release_page(&worker).await.map(|()| Counts::default())?,
        };
        if job.has_results() {
            let page =
                JobPage { job: job.id, number: job.pages_done, ids: job.page.clone(), expires_at: job.expires_at };
            self.store.ensure_all(&[Write::insert(&page)]).await?;
        }
        self.jobs.save(job, |job| job.close_page(&worker, &counts)).await
    }

    /// Adds up the results of the oldest pages, as far as they are all in.
    async fn count_results(&self, mut job: Stored<Job>) -> Result<Stored<Job>> {
        while job.pages_counted < job.pages_done && self.invocation.has(2 * TIME_FOR_A_PAGE) {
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
            job = self.jobs.save(job, |job| job.count_page(number, &counts)).await?;
        }
        Ok(job)
    }

    async fn load_deliveries(&self, ids: &[Uid]) -> Result<Vec<Stored<Delivery>>> {
        Ok(self.store.get_all(ids.iter().copied().map(DeliveryId).collect::<Vec<_>>()).await?)
    }
}
