//! Replays, and approvals for those beyond the cap.

use super::Ledger;
use crate::Result;
use crate::error::reported;
use crate::webhooks::{note, text};
use hookledger_core::access::{Actor, Approve, Grant, Operate};
use hookledger_core::advice::WebhookLookup;
use hookledger_core::audit::{Action, AuditEntry};
use hookledger_core::delivery::Delivery;
use hookledger_core::delivery::replay::{Refusal, Replay};
use hookledger_core::id::{ApprovalId, DeliveryId};
use hookledger_core::time::Time;
use hookledger_queue::Wake;
use hookledger_store::{Retries, Stored, Write};
use hookledger_wire::problem::Problem;
use hookledger_wire::requests::{ApprovalRequest, ReplayRequest};
use hookledger_wire::views::{Approval, DispatchView, ReplayOutlook};

impl Ledger<'_> {
    /// Queues one more attempt, within the cap, and audits it.
    pub async fn replay(&self, by: &Grant<Operate>, id: DeliveryId, request: ReplayRequest) -> Result<DispatchView> {
        let replay = Replay {
            reason: request.reason.unwrap_or_default(),
            note: note("note", request.note.as_deref())?,
            incident_id: note("incident_id", request.incident_id.as_ref().map(|id| id.0.as_str()))?,
            trigger_source: text("trigger_source", request.trigger_source.as_deref().unwrap_or("api"))?,
            confirm_duplicate: request.confirm_duplicate.unwrap_or_default(),
            confirm_early: request.confirm_early.unwrap_or_default(),
            approval_id: request.approval_id,
            job_id: None,
        };
        let delivery = self.delivery_to_act_on(by, id).await?;
        let webhooks = self.registry.look_up_webhooks([delivery.webhook].into()).await?;
        let webhook = webhooks.get(delivery.webhook);
        let replayed = self.requeue.queue_replay(delivery, &replay, by, webhook.found()).await?;
        let delivery = replayed.map_err(|refusal| explained(refusal, webhook))?;
        // The delivery is under the sweeper's watch, so a lost wake-up only makes it late.
        let now = self.clock.now();
        reported(self.chain.wake(&[Wake::delivery(&delivery, now)], now).await.remove(0));
        Ok(DispatchView::of(&delivery, webhook, now))
    }

    /// What a replay would need now, or why it would be refused.
    pub async fn replay_outlook(&self, by: &Grant<Operate>, id: DeliveryId) -> Result<ReplayOutlook> {
        let delivery = self.delivery_to_act_on(by, id).await?;
        let webhooks = self.registry.look_up_webhooks([delivery.webhook].into()).await?;
        let (webhook, now) = (webhooks.get(delivery.webhook), self.clock.now());
        Ok(ReplayOutlook {
            replays_left: delivery.replays_left(now),
            refusal: delivery
                .refusal(&Replay::default(), webhook.found(), now)
                .map(|refusal| explained(refusal, webhook)),
            needs_confirm_duplicate: delivery.delivered_at.is_some(),
            needs_confirm_early: delivery.replay_is_early(now),
            approval_ids: delivery.open_approvals(now).collect(),
        })
    }

    /// Allows one replay beyond the cap.
    pub async fn approve(&self, by: &Grant<Approve>, id: DeliveryId, request: ApprovalRequest) -> Result<Approval> {
        let reason = note("reason", Some(&request.reason))?
            .ok_or(Problem::invalid("reason", "must say in words why this is approved"))?;
        let incident_id = note("incident_id", request.incident_id.as_ref().map(|id| id.0.as_str()))?;
        let mut retries = Retries::default();
        loop {
            retries.wait().await?;
            let (old, now) = (self.delivery_to_act_on(by, id).await?, self.clock.now());
            let (mut delivery, approval) = (old.value.clone(), ApprovalId::new(now));
            delivery.approve(approval, now);
            let entry = AuditEntry {
                approval_id: Some(approval),
                reason: Some(reason.clone()),
                incident_id: incident_id.clone(),
                ..AuditEntry::about_delivery(Action::RetryApproved, by, &delivery, now)
            };
            if self.store.transact(&[Write::insert(&entry), Write::replace(&old, &delivery)]).await? {
                return Ok(Approval::of(&entry, &[]).expect("the entry grants an approval"));
            }
        }
    }

    /// A delivery that TTL has deleted still has its time in its id.
    pub(super) fn is_past_retention(&self, id: DeliveryId) -> bool {
        id.0.time() > Time::default() && id.0.time() + self.retention <= self.clock.now()
    }

    async fn delivery_to_act_on(&self, actor: &Actor, id: DeliveryId) -> Result<Stored<Delivery>> {
        match self.visible_delivery(actor, id).await {
            Err(crate::Error::Refused(_)) if self.is_past_retention(id) => Err(Refusal::EventExpired.into()),
            found => found,
        }
    }
}

/// One code covers every webhook that takes nothing, so the detail says which case this is.
fn explained(refusal: Refusal, webhook: WebhookLookup) -> Problem {
    let status = webhook.status();
    match (refusal, status.obstacle().zip(status.remedy())) {
        (Refusal::WebhookDisabled, Some((obstacle, remedy))) => {
            Problem::conflict(refusal.as_str(), format_args!("It cannot be replayed, because {obstacle}. {remedy}"))
        }
        _ => refusal.into(),
    }
}
