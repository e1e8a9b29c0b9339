//! `hookledger job`, and the commands that start one.

use crate::api::{Api, Extent, NO_QUERY, Reply};
use crate::output::{self, Output, cell, details, plain};
use anyhow::{Context, Result, ensure};
use hookledger_core::advice::{job_has_failures, job_shortfalls, skip_explanation};
use hookledger_core::delivery::replay::Reason;
use hookledger_core::id::{JobId, WebhookId};
use hookledger_core::job::{JobStatus, Results};
use hookledger_core::time::Moment;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{collections::BTreeMap, time::Duration};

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

#[derive(clap::Args, Serialize)]
pub struct Recover {
    #[serde(skip)]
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
    #[serde(flatten)]
    manner: Manner,
}

#[derive(clap::Args, Serialize)]
pub struct Reactivate {
    /// When the outage began: a time such as 2027-01-31T09:30:00Z, or a UTC day
    #[arg(long, value_name = "TIME")]
    since: Moment,
    #[command(flatten)]
    #[serde(flatten)]
    manner: Manner,
}

#[derive(clap::Args, Serialize)]
struct Manner {
    /// Sends per second to a webhook. Default 50
    #[arg(long = "rate", alias = "rate-per-second", value_name = "N")]
    rate_per_second: Option<u32>,
    /// Count, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the job's id and return
    #[arg(long)]
    #[serde(skip)]
    no_wait: bool,
}

/// What the words about a job are made from.
#[derive(Deserialize)]
struct Progress {
    status: JobStatus,
    dry_run: bool,
    replayed: u64,
    backfilled: u64,
    #[serde(flatten)]
    results: Results,
    skipped: BTreeMap<String, u64>,
}

impl Command {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        match self {
            Self::List(extent) => out.list(&api.list("/job", NO_QUERY, &extent).await?, COLUMNS),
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
        self.manner.see_through(api, out, api.post(&format!("/webhook/{}/recover", self.id), &self).await?).await
    }
}

impl Reactivate {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        self.manner.see_through(api, out, api.post("/webhook/reactivate", &self).await?).await?;
        if !self.manner.dry_run {
            out.hint("Each activated webhook is recovered by a job of its own: see `hookledger job list`.");
        }
        Ok(())
    }
}

impl Manner {
    async fn see_through(&self, api: &Api, out: Output, job: Reply) -> Result<()> {
        if self.no_wait { out.show(&job, |job| cell(&job["id"])) } else { follow(api, out, job).await }
    }
}

async fn follow(api: &Api, out: Output, mut job: Reply) -> Result<()> {
    let id = cell(&job.value["id"]);
    out.hint(format_args!("Following {id}. It goes on if you leave; `hookledger job cancel {id}` stops it."));
    let bar = output::progress(None);
    bar.enable_steady_tick(POLL / 4);
    while job.value["status"] == "running" {
        let counts = ["activated", "replayed", "backfilled", "delivered", "failed"]
            .map(|name| format!("{} {name}", cell(&job.value[name])));
        let skipped = job.value["skipped"].as_object().into_iter().flatten().filter_map(|(_, count)| count.as_u64());
        bar.set_message(format!("{}, {} skipped", counts.join(", "), skipped.sum::<u64>()));
        tokio::time::sleep(POLL).await;
        let polled = api.retrying(async || api.get(&format!("/job/{id}"), NO_QUERY).await).await;
        job = polled.with_context(|| format!("lost sight of {id}, which goes on"))?;
    }
    bar.finish_and_clear();
    let shown = out.show(&job, describe);
    ensure!(job.value["status"] == "done", "the job stopped early: {}", cell(&job.value["stop_reason"]));
    ensure!(!job_has_failures(&Progress::deserialize(&job.value)?.results), "the job ended with failures");
    shown
}

/// The job's fields, then in words what it skipped and what it did not deliver.
fn describe(job: &Value) -> String {
    let mut lines = vec![details(job, FIELDS)];
    let Ok(progress) = Progress::deserialize(job) else { return lines.remove(0) };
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
