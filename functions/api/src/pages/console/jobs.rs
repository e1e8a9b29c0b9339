//! Recovery, bulk reactivation, and their progress.

use crate::pages::visit::{Page, Visit};
use crate::pages::{frame::Frame, repair, table::Table};
use askama::Template;
use hookledger_core::access::{Administer, Operate};
use hookledger_core::job::{JobKind, JobStatus, StopReason};
use hookledger_wire::views::{JobView, List};

pub fn add(table: &mut Table) {
    table.post("/webhooks/{id}/recover", recover);
    table.get("/reactivate", reactivation);
    table.post("/reactivate", reactivate);
    table.get("/jobs", list);
    table.get("/jobs/{id}", show);
    table.post("/jobs/{id}/cancel", cancel);
}

async fn recover(visit: Visit<Operate>) -> Page {
    let started = async { Ok(visit.service.recover(&visit.by, visit.id()?, visit.form().parse()?).await?) };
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
    let started = async { Ok(visit.service.reactivate(&visit.by, visit.form().parse()?).await?) };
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
}

async fn list(visit: Visit<Operate>) -> Page {
    let jobs = visit.service.list_jobs(&visit.by, &visit.form().parse()?).await?;
    Ok(visit.frame.show(Jobs { frame: &visit.frame, jobs }))
}

#[derive(Template)]
#[template(path = "console/job.html")]
struct JobPage<'a> {
    frame: &'a Frame,
    job: JobView,
}

async fn show(visit: Visit<Operate>) -> Page {
    let job = visit.service.job(&visit.by, visit.id()?).await?;
    Ok(visit.frame.show(JobPage { frame: &visit.frame, job }))
}

async fn cancel(visit: Visit<Operate>) -> Page {
    let job = visit.service.cancel_job(&visit.by, visit.id()?).await?;
    visit.go(format!("/jobs/{}", job.id))
}
