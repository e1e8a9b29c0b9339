//! The pages of a job that brings back every webhook that an outage of ours disabled.

use super::{JobRunner, Next};
use crate::error::reported;
use crate::jobs::job_entry;
use crate::{Error, Result};
use hookledger_core::audit::{Action, AuditEntry};
use hookledger_core::id::{JobId, Uid, WebhookId};
use hookledger_core::job::{Counts, Job, JobKind, Plan};
use hookledger_core::webhook::{DisabledReason, Webhook};
use hookledger_store::{Partition, Stored, Write};

const WEBHOOKS_PER_PAGE: usize = 25;

/// Derived, so that a repeated page finds the recovery again.
fn recovery_id(reactivation: &Job, webhook: Uid) -> JobId {
    JobId(Uid::hash(&[&reactivation.id.0.bytes(), &webhook.bytes()]).at(reactivation.id.0.time()))
}

fn reason_to_skip(webhook: &Webhook, plan: &Plan) -> Option<&'static str> {
    match webhook.disabled() {
        Some(_) if webhook.disabled_by().is_some() => Some("held_by_staff"),
        Some((at, DisabledReason::ConsecutiveFailures)) if at > plan.until => Some("disabled_later"),
        Some((at, DisabledReason::ConsecutiveFailures)) => (at < plan.since).then_some("disabled_earlier"),
        _ => Some("no_longer_disabled"),
    }
}

impl JobRunner<'_> {
    pub(super) async fn next_to_reactivate(&self, job: &Job) -> Result<Next> {
        self.next_in_index(job, &[Partition::disabled(DisabledReason::ConsecutiveFailures)], WEBHOOKS_PER_PAGE).await
    }

    pub(super) async fn recoveries_of(&self, reactivation: &Job, webhooks: &[Uid]) -> Result<Vec<Stored<Job>>> {
        let ids: Vec<_> = webhooks.iter().map(|webhook| recovery_id(reactivation, *webhook)).collect();
        Ok(self.store.get_all(ids).await?)
    }

    pub(super) async fn reactivate_page(&self, job: &Job) -> Result<Counts> {
        let mut counts = Counts::default();
        for id in &job.page {
            match self.reactivate_one(job, WebhookId(*id)).await {
                Ok(None) => counts.activated += 1,
                Ok(Some(why)) => counts.skip(why),
                Err(Error::Unreadable(_)) => counts.skip("unreadable"),
                Err(Error::Refused(_)) => counts.skip("no_longer_disabled"),
                Err(fault) => return Err(fault),
            }
        }
        Ok(counts)
    }

    /// Activates the webhook and creates its recovery in one transaction, or says why not.
    async fn reactivate_one(&self, parent: &Job, id: WebhookId) -> Result<Option<&'static str>> {
        let child_id = recovery_id(parent, id.0);
        let (mut skipped, mut started) = (None, None);
        let activate = |webhook: &mut Webhook, now| {
            // The webhook knows its recoveries, so another run of this step is told from anyone else's activation.
            let is_done = webhook.recoveries.iter().any(|recovery| recovery.id == child_id);
            skipped = reason_to_skip(webhook, &parent.plan).filter(|_| !is_done);
            started = None;
            if is_done || skipped.is_some() || parent.plan.dry_run {
                return Ok(None);
            }
            webhook.activate(now);
            webhook.note_recovery(child_id, now);
            let plan = Plan {
                reason: parent.plan.reason,
                rate_per_second: parent.plan.rate_per_second,
                outage: webhook.last_outage,
                outage_only_since: Some(parent.plan.since),
                parent: Some(parent.id),
                ..Plan::new(JobKind::Recover, Some(id), now)
            };
            let child = started.insert(Job { id: child_id, ..self.jobs.new_job(plan, &parent.actor, Some(webhook)) });
            let activated = AuditEntry::about_webhook(Action::WebhookActivated, &parent.actor, webhook, now);
            let entries = [
                AuditEntry { job_id: Some(parent.id), ..activated },
                job_entry(Action::JobStarted, &parent.actor, child),
            ];
            Ok(Some(entries.iter().map(Write::insert).chain([Write::insert(child)]).collect()))
        };
        let webhook = self.registry.change_webhook(id, activate).await?;
        if let Some(child) = started {
            self.jobs.kick_off(&child).await;
            reported(self.announcer.announce_status_changes(webhook).await);
        }
        Ok(skipped)
    }
}
