//! `hookledger job`, and the commands that start one.

use crate::api::{Api, Extent, NO_QUERY, Reply};
use crate::output::{self, Output, cell, details, plain};
use anyhow::{Context, Result, ensure};
use hookledger_core::advice::{job_has_failures, job_shortfalls, skip_explanation};
use hookledger_core::delivery::replay::Reason;
use hookledger_core::id::{JobId, WebhookId};
use hookledger_core::job::JobStatus;
use hookledger_core::time::Moment;
use hookledger_wire::requests::{ReactivateRequest, RecoverRequest};
use hookledger_wire::views::JobView;
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(500);
const COLUMNS: &str = "id kind merchant=merchant_id webhook=webhook_id status dry_run activated replayed backfilled \
                       delivered retrying failed created_at";
const FIELDS: &str = "id kind merchant_id webhook_id status stop_reason dry_run rate_per_second activated replayed \
                      backfilled delivered retrying failed waiting recoveries_stopped reached created_at updated_at";

#[derive(clap::Subcommand)]
pub enum Command {
    /// List jobs, newest first
    List(Extent),
    /// Show a job's progress
    #[command(visible_alias = "show")]
    Get {
        id: JobId,
        /// Follow it until it ends
        #[arg(long)]
        wait: bool,
    },
    /// Stop a job. What it has queued is still sent
    Cancel { id: JobId },
}

#[derive(clap::Args)]
pub struct Recover {
    id: WebhookId,
    /// Only events from this time or UTC day on. Default: all that are retained
    #[arg(long, value_name = "TIME")]
    since: Option<Moment>,
    /// Only events up to this time or UTC day
    #[arg(long, value_name = "TIME")]
    until: Option<Moment>,
    /// endpoint_fixed, secret_rotated, transient_outage or support_replay (the default)
    #[arg(long)]
    reason: Option<Reason>,
    #[command(flatten)]
    manner: Manner,
}

#[derive(clap::Args)]
pub struct Reactivate {
    /// When the outage began: a time such as 2027-01-31T09:30:00Z, or a UTC day
    #[arg(long, value_name = "TIME")]
    since: Moment,
    #[command(flatten)]
    manner: Manner,
}

#[derive(clap::Args)]
struct Manner {
    /// Sends per second to a webhook. Default 50
    #[arg(long = "rate", alias = "rate-per-second", value_name = "N")]
    rate_per_second: Option<u32>,
    /// Count, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the job's id and return
    #[arg(long)]
    no_wait: bool,
}

impl Command {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        match self {
            Self::List(extent) => out.list::<JobView>(&api.list("/job", NO_QUERY, &extent).await?, COLUMNS),
            Self::Get { id, wait } => {
                let job = api.get(&format!("/job/{id}"), NO_QUERY).await?;
                if wait { follow(api, out, job).await } else { out.show(&job, describe) }
            }
            Self::Cancel { id } => out.show(&api.delete(&format!("/job/{id}")).await?, describe),
        }
    }
}

impl Recover {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        let Self { since, until, reason, manner: Manner { rate_per_second, dry_run, .. }, .. } = self;
        let request = RecoverRequest { since, until, reason, rate_per_second, dry_run: Some(dry_run) };
        self.manner.see_through(api, out, api.post(&format!("/webhook/{}/recover", self.id), &request).await?).await
    }
}

impl Reactivate {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        let Manner { rate_per_second, dry_run, .. } = self.manner;
        let request = ReactivateRequest { since: self.since, rate_per_second, dry_run: Some(dry_run) };
        self.manner.see_through(api, out, api.post("/webhook/reactivate", &request).await?).await?;
        if !dry_run {
            out.hint("Each activated webhook is recovered by a job of its own: see `hookledger job list`.");
        }
        Ok(())
    }
}

impl Manner {
    async fn see_through(&self, api: &Api, out: Output, job: Reply) -> Result<()> {
        let id = job.view::<JobView>()?.id;
        if self.no_wait { out.show(&job, |_| id.to_string()) } else { follow(api, out, job).await }
    }
}

async fn follow(api: &Api, out: Output, mut reply: Reply) -> Result<()> {
    let mut job: JobView = reply.view()?;
    let id = job.id;
    out.hint(format_args!("Following {id}. It goes on if you leave; `hookledger job cancel {id}` stops it."));
    let bar = output::progress(None);
    bar.enable_steady_tick(POLL / 4);
    while job.status == JobStatus::Running {
        bar.set_message(format!(
            "{} activated, {} replayed, {} backfilled, {} delivered, {} failed, {} skipped",
            job.activated,
            job.replayed,
            job.backfilled,
            job.results.delivered,
            job.results.failed,
            job.skipped.values().sum::<u64>()
        ));
        tokio::time::sleep(POLL).await;
        let polled = api.retrying(async || api.get(&format!("/job/{id}"), NO_QUERY).await).await;
        reply = polled.with_context(|| format!("lost sight of {id}, which goes on"))?;
        job = reply.view()?;
    }
    bar.finish_and_clear();
    let shown = out.show(&reply, describe);
    ensure!(job.status == JobStatus::Done, "the job stopped early: {}", cell(&json!(job.stop_reason)));
    ensure!(!job_has_failures(&job.results), "the job ended with failures");
    shown
}

/// The job's fields, then in words what it skipped and what it did not deliver.
fn describe(job: &Value) -> String {
    let mut lines = vec![details::<JobView>(job, FIELDS)];
    let Ok(progress) = JobView::deserialize(job) else { return lines.remove(0) };
    let skipped = progress.skipped.iter();
    lines.extend(
        skipped.map(|(reason, count)| plain(&format!("Skipped {count} ({reason}): {}", skip_explanation(reason)))),
    );
    let shortfalls = job_shortfalls(&progress.results, progress.replayed + progress.backfilled, &progress.skipped);
    if progress.status == JobStatus::Done && !progress.dry_run && !shortfalls.is_empty() {
        lines.push(format!("Not everything was delivered: {}.", shortfalls.join(", ")));
    }
    lines.join("\n")
}
