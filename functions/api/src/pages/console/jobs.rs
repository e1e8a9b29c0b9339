//! Recovery, bulk reactivation, and their progress.

use crate::pages::version::Aspect;
use crate::pages::visit::{Page, Visit};
use crate::pages::words::{Badge, label};
use crate::pages::{frame::Frame, repair, table::Table};
use askama::Template;
use hookledger_core::access::{Administer, Operate};
use hookledger_core::advice::{job_has_failures, job_shortfalls, skip_explanation};
use hookledger_core::id::WebhookId;
use hookledger_core::job::{JobKind, JobStatus, StopReason};
use hookledger_wire::merchant_views::WebhookLabel;
use hookledger_wire::views::{JobView, List};
use std::collections::HashMap;

pub fn add(table: &mut Table) {
    table.get("/webhooks/{id}/recover", |visit: Visit<Operate>| repair::repair_page(visit, None));
    table.post("/webhooks/{id}/recover", recover);
    table.get("/reactivate", reactivation);
    table.post("/reactivate", reactivate);
    table.get("/jobs", list);
    table.get("/jobs/{id}", show);
    table.post("/jobs/{id}/cancel", cancel);
}

async fn recover(visit: Visit<Operate>) -> Page {
    let started = async {
        let jobs = visit.service.jobs();
        let recovery = jobs.recover(&visit.by, visit.id()?, visit.form().parse()?);
        visit.if_unchanged(Aspect::Status, recovery).await
    };
    match started.await {
        Ok(job) => visit.go(format!("/jobs/{}", job.id)),
        Err(failure) => repair::repair_page(visit.refused(failure), None).await,
    }
}

#[derive(Template)]
#[template(path = "console/reactivate.html")]
struct Reactivation<'a> {
    frame: &'a Frame,
}

async fn reactivation(visit: Visit<Administer>) -> Page {
    Ok(visit.frame.show(Reactivation { frame: &visit.frame }))
}

async fn reactivate(visit: Visit<Administer>) -> Page {
    let started = async { Ok(visit.service.jobs().reactivate(&visit.by, visit.form().parse()?).await?) };
    match started.await {
        Ok(job) => visit.go(format!("/jobs/{}", job.id)),
        Err(failure) => reactivation(visit.refused(failure)).await,
    }
}

#[derive(Template)]
#[template(path = "console/jobs.html")]
struct Jobs<'a> {
    frame: &'a Frame,
    jobs: List<JobView>,
    webhooks: HashMap<WebhookId, WebhookLabel>,
}

async fn list(visit: Visit<Operate>) -> Page {
    let jobs = visit.service.jobs().list_jobs(&visit.by, &visit.form().parse()?).await?;
    let ids = jobs.data.iter().filter_map(|job| job.webhook_id).collect();
    let webhooks = visit.service.ledger().webhook_labels(&visit.by.grant()?, ids).await?;
    Ok(visit.frame.show(Jobs { frame: &visit.frame, jobs, webhooks }))
}

#[derive(Template)]
#[template(path = "console/job.html")]
struct JobPage<'a> {
    frame: &'a Frame,
    job: JobView,
    webhook: Option<WebhookLabel>,
}

async fn show(visit: Visit<Operate>) -> Page {
    let job = visit.service.jobs().job(&visit.by, visit.id()?).await?;
    let webhooks =
        visit.service.ledger().webhook_labels(&visit.by.grant()?, job.webhook_id.into_iter().collect()).await?;
    Ok(visit.frame.show(JobPage { frame: &visit.frame, job, webhook: webhooks.into_values().next() }))
}

async fn cancel(visit: Visit<Operate>) -> Page {
    let job = visit.service.jobs().cancel_job(&visit.by, visit.id()?).await?;
    visit.go(format!("/jobs/{}", job.id))
}

/// How a job that sends fell short of delivering what it was asked to.
fn shortfalls(job: &JobView) -> Vec<String> {
    if job.dry_run {
        return Vec::new();
    }
    job_shortfalls(&job.results, job.replayed + job.backfilled, &job.skipped)
}

/// Green only for a job that left nothing undelivered.
fn badge(job: &JobView) -> Badge {
    let (text, tone) = match job.status {
        JobStatus::Done if job_has_failures(&job.results) => ("Ended with failures".into(), "bad"),
        JobStatus::Done if !shortfalls(job).is_empty() => ("Ended, not all delivered".into(), "warn"),
        status => (label(status), status.as_str()),
    };
    Badge { text, tone, remark: None }
}
