//! One page of a job that brings back every webhook that an outage of ours disabled.

use super::job_entry;
use crate::error::reported;
use crate::{Result, Service};
use hookledger_core::audit::{Action, AuditEntry};
use hookledger_core::id::{JobId, Uid, WebhookId};
use hookledger_core::job::{Job, JobKind, Plan};
use hookledger_core::webhook::{DisabledReason, Webhook};
use hookledger_store::Write;

impl Service {
    pub(super) async fn reactivate_page(&self, job: &mut Job, hops: u8) -> Result<()> {
        for id in job.page.clone().into_iter().map(WebhookId) {
            match self.reactivate_one(job, id, hops).await? {
                true => job.activated += 1,
                false => job.skip("disabled_earlier"),
            }
        }
        Ok(())
    }

    /// The recover job is created with the activation, under an id that a repeated page finds again.
    async fn reactivate_one(&self, parent: &Job, id: WebhookId, hops: u8) -> Result<bool> {
        let child_id = JobId(Uid::hash(&[&parent.id.0.bytes(), &id.0.bytes()]).at(parent.id.0.time()));
        if self.store.get::<Job>(child_id).await?.is_some() {
            return Ok(true);
        }
        let (mut eligible, mut started) = (false, None);
        let activate = |webhook: &mut Webhook, now| {
            eligible = webhook
                .disabled()
                .is_some_and(|(at, reason)| reason == DisabledReason::ConsecutiveFailures && at >= parent.plan.since);
            started = (eligible && !parent.plan.dry_run).then(|| {
                let Plan { reason, rate_per_second, .. } = parent.plan;
                let plan = Plan { reason, rate_per_second, ..Plan::new(JobKind::Recover, Some(id), now) };
                Job { id: child_id, ..self.new_job(plan, &parent.actor, Some(webhook)) }
            });
            Ok(started.as_ref().map(|child| {
                webhook.activate(now);
                let activated = AuditEntry::about_webhook(Action::WebhookActivated, &parent.actor, webhook, now);
                let entries = [
                    AuditEntry { job_id: Some(parent.id), ..activated },
                    job_entry(Action::JobStarted, &parent.actor, child),
                ];
                entries.iter().map(Write::insert).chain([Write::insert(child)]).collect()
            }))
        };
        let webhook = self.change_webhook(id, activate).await?;
        if let Some(child) = started {
            self.kick_off(&child, hops).await;
            reported(self.announce_switches(webhook, hops).await);
        }
        Ok(eligible)
    }
}
