//! What the audit and the forensics say about a delivery.

use crate::access::Actor;
use crate::attempt::Attempt;
use crate::audit::{Action, AuditEntry, Forensics};
use crate::delivery::Delivery;
use crate::id::{AuditId, Uid};
use crate::time::Time;
use std::time::Duration;

impl Forensics {
    /// `None` if the attempt kept no evidence, as a successful automatic one does not.
    pub fn of(delivery: &Delivery, attempt: &Attempt) -> Option<Self> {
        Some(Self {
            evidence: attempt.evidence.clone()?,
            attempt_id: delivery.attempt_id(attempt.number),
            attempt_number: attempt.number,
            manual: attempt.manual,
            started_at: attempt.started_at,
            response_code: attempt.outcome.into(),
            latency_ms: attempt.latency_ms,
            url: attempt.url.clone(),
        })
    }
}

impl AuditEntry {
    /// A new entry that names the delivery, its webhook and its merchant.
    pub fn about_delivery(action: Action, actor: &Actor, delivery: &Delivery, now: Time) -> Self {
        let merchant_id = Some(delivery.event.merchant_id.clone());
        Self {
            merchant_id,
            webhook_id: Some(delivery.webhook),
            delivery_id: Some(delivery.id),
            ..Self::new(action, actor, now)
        }
    }

    /// Turns a replay's "requested" entry into its "completed" one. `attempt` is `None` when no POST was made.
    pub(crate) fn completed(self, delivery: &Delivery, attempt: Option<&Attempt>, now: Time) -> Self {
        let created_at = now.max(self.created_at + Duration::from_millis(1));
        Self {
            id: AuditId(Uid::hash(&[&self.id.0.bytes()]).at(created_at)),
            action: Action::RetryCompleted,
            created_at,
            attempt_id: attempt.map(|attempt| delivery.attempt_id(attempt.number)),
            after_status: Some(delivery.delivery_status()),
            response_code: attempt.map(|attempt| attempt.outcome.into()),
            latency_ms: attempt.map(|attempt| attempt.latency_ms),
            detail: delivery.last_error.filter(|_| attempt.is_none()).map(|class| format!("no POST was made: {class}")),
            forensics: attempt.and_then(|attempt| Forensics::of(delivery, attempt)),
            ..self
        }
    }
}
