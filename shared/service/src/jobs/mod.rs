//! Jobs: starting, watching and cancelling them. The `runner` does their work, in the sweeper function.

mod runner;

pub(crate) use runner::JobRunner;

use crate::chain::Chain;
use crate::error::reported;
use crate::lists::{Lists, span};
use crate::registry::Registry;
use crate::{Clock, Result, Service};
use hookledger_core::access::{Actor, Administer, Grant, Operate};
use hookledger_core::audit::{Action, AuditEntry};
use hookledger_core::delivery::replay::{Reason, Refusal};
use hookledger_core::id::{JobId, WebhookId};
use hookledger_core::job::{DEFAULT_RATE, Job, JobKind, MAX_RATE, Plan, StopReason};
use hookledger_core::time::SECOND;
use hookledger_core::webhook::Webhook;
use hookledger_queue::Wake;
use hookledger_store::{Partition, Retries, Store, StoreError, Stored, Window, Write};
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::Paging;
use hookledger_wire::requests::{ReactivateRequest, RecoverRequest};
use hookledger_wire::views::{JobView, List};
use std::time::Duration;

/// Starts, shows and cancels jobs.
pub struct Jobs<'a> {
    store: &'a Store,
    chain: Chain<'a>,
    clock: &'a dyn Clock,
    retention: Duration,
    lists: Lists<'a>,
    registry: Registry<'a>,
}

impl<'a> Jobs<'a> {
    pub(crate) fn new(service: &'a Service, chain: Chain<'a>) -> Self {
        Self {
            store: &service.store,
            chain,
            clock: &*service.clock,
            retention: service.retention,
            lists: Lists::new(service),
            registry: Registry::new(service),
        }
    }

    /// Starts a job that sends what the webhook missed or failed to get.
    pub async fn recover(&self, by: &Grant<Operate>, id: WebhookId, request: RecoverRequest) -> Result<JobView> {
        let (since, until) = span(request.since, request.until, ["since", "until"])?;
        let plan = Plan {
            since,
            until: until.min(self.clock.now()),
            reason: request.reason.unwrap_or_default(),
            rate_per_second: checked_rate(request.rate_per_second)?,
            dry_run: request.dry_run.unwrap_or_default(),
            ..Plan::new(JobKind::Recover, Some(id), self.clock.now())
        };
        let webhook = self.registry.visible_webhook(by, id).await?;
        if !webhook.is_active() {
            return Err(Refusal::WebhookDisabled.into());
        }
        let job = self.new_job(Plan { outage: webhook.last_outage, ..plan }, by, Some(&webhook));
        let note = |webhook: &mut Webhook| {
            webhook.note_recovery(job.id, job.updated_at);
            !job.plan.dry_run
        };
        self.store.update(webhook, note).await?;
        self.start(job).await
    }

    /// After an outage on our own side.
    pub async fn reactivate(&self, by: &Grant<Administer>, request: ReactivateRequest) -> Result<JobView> {
        let plan = Plan {
            since: request.since.first,
            reason: Reason::TransientOutage,
            rate_per_second: checked_rate(request.rate_per_second)?,
            dry_run: request.dry_run.unwrap_or_default(),
            ..Plan::new(JobKind::Reactivate, None, self.clock.now())
        };
        self.start(self.new_job(plan, by, None)).await
    }

    pub(crate) fn new_job(&self, plan: Plan, actor: &Actor, webhook: Option<&Webhook>) -> Job {
        let (merchant_id, now) = (webhook.map(|webhook| webhook.merchant_id.clone()), self.clock.now());
        Job::new(JobId::new(now), plan, actor.clone(), merchant_id, now, now + self.retention)
    }

    async fn start(&self, job: Job) -> Result<JobView> {
        let writes = [Write::insert(&job), Write::insert(&job_entry(Action::JobStarted, &job.actor, &job))];
        if !self.store.transact(&writes).await? {
            return Err(StoreError::Contended.into());
        }
        self.kick_off(&job).await;
        Ok(JobView::of(&job))
    }

    /// Waits a second, for the indexes to show the latest deliveries. If the message is lost, the next sweep starts the
    /// job.
    pub(crate) async fn kick_off(&self, job: &Job) {
        let now = self.clock.now();
        reported(self.chain.wake(&[Wake::job(job, job.next_send_at().max(now + SECOND))], now).await.remove(0));
    }

    /// Starts a new generation and wakes it, unless the job has left the generation `from`.
    pub(crate) async fn wake_job(&self, job: Stored<Job>, from: Option<u32>, wait: Duration) -> Result<()> {
        let from = from.unwrap_or(job.generation);
        let renew = |job: &mut Job| {
            let current = job.generation == from;
            job.generation += u32::from(current);
            current
        };
        let job = self.save(job, renew).await?;
        let now = self.clock.now();
        let at = (now + wait).max(job.next_send_at() - SECOND / 2);
        Ok(self.chain.wake_all(&[Wake::job(&job, at)], now).await?)
    }

    /// `change` says whether it changed anything. It may run several times.
    async fn save(&self, job: Stored<Job>, change: impl Fn(&mut Job) -> bool) -> Result<Stored<Job>> {
        let update = |job: &mut Job| {
            job.updated_at = self.clock.now();
            change(job)
        };
        Ok(self.store.update(job, update).await?)
    }

    /// One job, with its counts so far.
    pub async fn job(&self, _: &Grant<Operate>, id: JobId) -> Result<JobView> {
        Ok(JobView::of(&self.stored_job(id).await?.value))
    }

    /// Newest first.
    pub async fn list_jobs(&self, _: &Grant<Operate>, paging: &Paging) -> Result<List<JobView>> {
        let limit = paging.limit()?;
        let page = self.store.page(&[Partition::jobs()], Window::ALL.after(paging.position()?), limit).await?;
        Ok(self.lists.fill(page, limit, |_: &Job| true).await?.map(|job| JobView::of(&job)))
    }

    /// Stops a running job. One that has ended is left as it is.
    pub async fn cancel_job(&self, by: &Grant<Operate>, id: JobId) -> Result<JobView> {
        let mut retries = Retries::default();
        loop {
            retries.wait().await?;
            let old = self.stored_job(id).await?;
            let mut job = Job { updated_at: self.clock.now(), ..old.value.clone() };
            job.end(Some(StopReason::Cancelled));
            if !old.is_running() {
                return Ok(JobView::of(&old));
            }
            if self
                .store
                .transact(&[Write::insert(&job_entry(Action::JobCancelled, by, &job)), Write::replace(&old, &job)])
                .await?
            {
                self.kick_off(&job).await;
                return Ok(JobView::of(&job));
            }
        }
    }

    async fn stored_job(&self, id: JobId) -> Result<Stored<Job>> {
        Ok(self.store.get(id).await?.ok_or(Problem::not_found("job"))?)
    }
}

fn checked_rate(rate: Option<u32>) -> Result<u32> {
    let rate = Some(rate.unwrap_or(DEFAULT_RATE)).filter(|rate| (1..=MAX_RATE).contains(rate));
    Ok(rate.ok_or_else(|| Problem::invalid("rate_per_second", format_args!("must be from 1 to {MAX_RATE}")))?)
}

fn job_entry(action: Action, actor: &Actor, job: &Job) -> AuditEntry {
    let Plan { kind, webhook, since, until, reason, dry_run, .. } = job.plan;
    AuditEntry {
        job_id: Some(job.id),
        webhook_id: webhook,
        merchant_id: job.merchant_id.clone(),
        reason: Some(reason.to_string()),
        ..AuditEntry::new(action, actor, job.updated_at)
    }
    .with_detail(format!("{kind} from {since} to {until}{}", if dry_run { ", dry run" } else { "" }))
}
