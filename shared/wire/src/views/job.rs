//! A job and its progress.

use hookledger_core::id::{JobId, WebhookId};
use hookledger_core::job::{Job, JobKind, JobStatus, Results, StopReason};
use hookledger_core::time::Time;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct JobView {
    pub id: JobId,
    pub kind: JobKind,
    pub webhook_id: Option<WebhookId>,
    pub merchant_id: Option<String>,
    /// `done` once everything is queued and its results are in. Those may be failures.
    pub status: JobStatus,
    pub stop_reason: Option<StopReason>,
    pub dry_run: bool,
    pub rate_per_second: u32,
    /// Failed deliveries that it queued again.
    pub replayed: u64,
    /// Missed events that it queued.
    pub backfilled: u64,
    /// Webhooks, for a job of the kind `reactivate`.
    pub activated: u64,
    #[serde(flatten)]
    pub results: Results,
    /// A count for each reason.
    pub skipped: BTreeMap<String, u64>,
    /// The time of the latest event it has reached.
    pub reached: Option<Time>,
    pub created_at: Time,
    pub updated_at: Time,
}

impl JobView {
    pub fn of(job: &Job) -> Self {
        Self {
            id: job.id,
            kind: job.plan.kind,
            webhook_id: job.plan.webhook,
            merchant_id: job.merchant_id.clone(),
            status: job.status,
            stop_reason: job.stop_reason,
            dry_run: job.plan.dry_run,
            rate_per_second: job.plan.rate_per_second,
            replayed: job.replayed,
            backfilled: job.backfilled,
            activated: job.activated,
            results: job.results,
            skipped: job.skipped.clone(),
            reached: job.cursor.filter(|_| job.plan.webhook.is_some()).map(|cursor| cursor.time()),
            created_at: job.id.0.time(),
            updated_at: job.updated_at,
        }
    }
}
