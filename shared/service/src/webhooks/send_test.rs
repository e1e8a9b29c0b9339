//! One signed POST on request, marked as a test.

use super::manage::audited;
use super::{Webhooks, text};
use crate::Result;
use crate::error::reported;
use crate::posting::{Destination, KeepEvidence};
use hookledger_core::access::{Configure, Grant};
use hookledger_core::audit::Action;
use hookledger_core::delivery::outbound::Message;
use hookledger_core::delivery::transition::Report;
use hookledger_core::digest::fingerprint;
use hookledger_core::event::envelope::check_payload;
use hookledger_core::id::{Uid, WebhookId};
use hookledger_core::webhook::Webhook;
use hookledger_wire::merchant_views::TestResult;
use hookledger_wire::requests::SendTest;

const DEFAULT_EVENT: &str = "webhook.test";
const DEFAULT_PAYLOAD: &str = r#"{"test":true}"#;

impl Webhooks<'_> {
    /// Makes one POST now, even to a disabled webhook. It leaves no delivery.
    pub async fn test_webhook(&self, by: &Grant<Configure>, id: WebhookId, request: SendTest) -> Result<TestResult> {
        let webhook = self.registry.visible_webhook(by, id).await?;
        let event = text("event", request.event.as_deref().unwrap_or(DEFAULT_EVENT))?;
        let payload = request.data.as_ref().map_or(DEFAULT_PAYLOAD, |data| data.get());
        check_payload(payload)?;

        let test = Uid::random().at(self.clock.now());
        let message_id = format!("test_{test}");
        let message = Message {
            id: &message_id,
            event: &event,
            event_id: &message_id,
            merchant_id: &webhook.merchant_id,
            created_at: test.time(),
            test: true,
            attempt: 1,
            payload,
        };
        self.begin_test(by, test).await?;
        let report = self.post_test(by, &webhook, &message).await;
        reported(self.end_test(by, test).await);
        let report = report?;

        let error_class = report.outcome.class();
        if error_class.is_none() {
            // Of several tests at once, the first to be noted speaks for all.
            let note_fix = |webhook: &mut Webhook| {
                let is_news = !webhook.breaker.fixed_since(report.started_at);
                webhook.breaker.note_fix(report.ended_at);
                is_news
            };
            reported(self.store.update(webhook, note_fix).await);
        }
        Ok(TestResult {
            ok: error_class.is_none(),
            response_code: report.outcome.into(),
            latency_ms: report.latency_ms(),
            error_class,
            cause: report.cause,
        })
    }

    /// A test that could pass for a real event is audited before it leaves. A merchant's cannot reach staff's networks.
    async fn post_test(&self, by: &Grant<Configure>, webhook: &Webhook, message: &Message<'_>) -> Result<Report> {
        let mut destination = Destination::of(webhook, self.key.get().await?)?;
        if (message.event, message.payload) != (DEFAULT_EVENT, DEFAULT_PAYLOAD) {
            if by.role.is_merchant() {
                destination.confine_to_merchants();
            }
            let hash = fingerprint(message.payload.as_bytes());
            let detail = format!("{}: the event {}, with the payload {hash}", message.id, message.event);
            self.store.ensure_all(&audited(Action::WebhookTested, by, webhook, self.clock.now(), Some(detail))).await?;
        }
        let authorization = self.poster.authorize(&destination).await;
        self.poster.post(self.poster.sign(&destination, authorization, message), KeepEvidence::OfFailure).await
    }
}
