//! The service's own events, published for the merchant `_operations`.
//!
//! Each has an id that follows from what happened, so announcing it twice publishes it once.
//! Their payloads hold only what a merchant may see.

use crate::chain::Chain;
use crate::intake::Intake;
use crate::registry::Registry;
use crate::{Clock, Error, Result, Service};
use hookledger_core::advice::Advice;
use hookledger_core::attempt::{DeliveryStatus, ErrorClass};
use hookledger_core::delivery::Delivery;
use hookledger_core::event::envelope::Envelope;
use hookledger_core::job::Job;
use hookledger_core::webhook::merchant::OPERATIONS;
use hookledger_core::webhook::{StatusChange, Webhook};
use hookledger_queue::Queues;
use hookledger_store::{Store, Stored};
use serde_json::{Value, json};

pub(crate) struct Announcement {
    event_type: String,
    subject: String,
    payload: Value,
    /// The delivery whose advice goes into the payload as it is published.
    advise_on: Option<Delivery>,
}

impl Announcement {
    pub fn of_delivery(delivery: &Delivery, status: DeliveryStatus, class: ErrorClass, attempts: u32) -> Self {
        let payload = json!({
            "delivery_id": delivery.id,
            "webhook_id": delivery.webhook,
            "merchant_id": delivery.event.merchant_id,
            "event_type": delivery.event.event_type,
            "event_id": delivery.event.id,
            "status": status,
            "attempt_number": attempts,
            "last_error_class": class,
            "failure_class": class.short(),
        });
        Self {
            event_type: format!("delivery.{status}"),
            subject: delivery.id.to_string(),
            payload,
            advise_on: Some(delivery.clone()),
        }
    }

    pub fn of_job(job: &Job) -> Self {
        let payload = json!({
            "job_id": job.id,
            "webhook_id": job.plan.webhook,
            "merchant_id": job.merchant_id,
            "status": job.status,
            "stop_reason": job.stop_reason,
            "replayed": job.replayed,
            "backfilled": job.backfilled,
            "delivered": job.results.delivered,
            "retrying": job.results.retrying,
            "failed": job.results.failed,
            "waiting": job.results.waiting,
            "skipped": job.skipped,
        });
        Self { event_type: "recover.finished".into(), subject: job.id.to_string(), payload, advise_on: None }
    }

    fn of_status_change(webhook: &Webhook, change: &StatusChange) -> Self {
        let payload = json!({
            "webhook_id": webhook.id,
            "merchant_id": webhook.merchant_id,
            "disabled_reason": change.reason,
            "at": change.at,
        });
        let event_type = if change.reason.is_some() { "webhook.disabled" } else { "webhook.activated" };
        Self {
            event_type: event_type.into(),
            subject: format!("{}:{}", webhook.id, change.epoch),
            payload,
            advise_on: None,
        }
    }
}

/// Publishes what operations must hear of.
pub(crate) struct Announcer<'a> {
    store: &'a Store,
    queues: &'a Queues,
    clock: &'a dyn Clock,
    intake: Intake<'a>,
    registry: Registry<'a>,
}

impl<'a> Announcer<'a> {
    pub(crate) fn new(service: &'a Service, chain: Chain<'a>) -> Self {
        Self {
            store: &service.store,
            queues: &service.queues,
            clock: &*service.clock,
            intake: Intake::new(service, chain),
            registry: Registry::new(service),
        }
    }

    pub(crate) async fn announce(&self, announcements: Vec<Announcement>) -> Result<()> {
        if announcements.is_empty() {
            return Ok(());
        }
        let deliveries = announcements.iter().filter_map(|announcement| announcement.advise_on.as_ref());
        let webhooks = self.registry.look_up_webhooks(deliveries.map(|delivery| delivery.webhook).collect()).await?;
        let arrival = |Announcement { event_type, subject, mut payload, advise_on }| {
            if let Some(delivery) = &advise_on {
                let advice = Advice::new(delivery, webhooks.get(delivery.webhook), self.clock.now());
                payload["summary"] = advice.summary().into();
                payload["next_action"] = advice.next_action().into();
            }
            Ok(Envelope {
                merchant_id: OPERATIONS.into(),
                id: Some(format!("{event_type}:{subject}")),
                event_type,
                source: None,
                message_id: None,
                request_id: None,
                session_id: None,
                payload: payload.to_string(),
            })
        };
        let results = Box::pin(self.intake.publish_all(announcements.into_iter().map(arrival).collect())).await;
        // One that is refused was announced so long ago that its event has expired.
        results
            .into_iter()
            .find_map(|result| result.err().filter(|error| !matches!(error, Error::Refused(_))))
            .map_or(Ok(()), Err)
    }

    /// Announces the activations and deactivations in the webhook's outbox.
    pub(crate) async fn announce_status_changes(&self, webhook: Stored<Webhook>) -> Result<()> {
        let changes = webhook.outbox.entries().to_vec();
        let announcements = || changes.iter().map(|change| (change, Announcement::of_status_change(&webhook, change)));
        if webhook.merchant_id != OPERATIONS {
            self.announce(announcements().map(|(_, announcement)| announcement).collect()).await?;
        }
        for (_, disabled) in announcements().filter(|(change, _)| change.reason.is_some()) {
            let message = json!({"event": disabled.event_type, "data": disabled.payload});
            self.queues.alert(&format!("Webhook {} was disabled", webhook.id), &message.to_string()).await?;
        }
        self.store.update(webhook, |webhook| webhook.outbox.remove(&changes)).await?;
        Ok(())
    }
}
