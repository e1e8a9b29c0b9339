//! Entries of the append-only audit.

use crate::access::{Actor, Role};
use crate::dispatch::{Attempt, DeliveryStatus, Dispatch, Evidence};
use crate::id::{ApprovalId, AuditId, DispatchId, JobId, KeyId, Uid, WebhookId};
use crate::time::Time;
use crate::verdict::{ErrorClass, Outcome};
use crate::webhook::Webhook;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use utoipa::ToSchema;

crate::named_enum! {
    pub enum Action {
        RetryRequested = "manual_retry.requested",
        RetryCompleted = "manual_retry.completed",
        RetryApproved = "manual_retry.approved",
        WebhookCreated = "webhook.created",
        WebhookUpdated = "webhook.updated",
        WebhookDeleted = "webhook.deleted",
        WebhookActivated = "webhook.activated",
        WebhookDisabled = "webhook.disabled",
        WebhookHeld = "webhook.held",
        WebhookTested = "webhook.tested",
        SecretRotated = "webhook.secret_rotated",
        JobStarted = "job.started",
        JobCancelled = "job.cancelled",
        KeyCreated = "key.created",
        KeyDeleted = "key.deleted",
        PortalLinkCreated = "portal_link.created",
        RejectedRedriven = "rejected.redriven",
        RejectedDiscarded = "rejected.discarded",
    }
}

/// The HTTP status, or the class of failure when none came.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum ResponseCode {
    Status(u16),
    Class(ErrorClass),
}

impl From<Outcome> for ResponseCode {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Status(status) => Self::Status(status),
            Outcome::NoAnswer(class) => Self::Class(class),
        }
    }
}

impl std::fmt::Display for ResponseCode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Status(status) => status.fmt(f),
            Self::Class(class) => class.fmt(f),
        }
    }
}

/// What operators may know about one failed or manual attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Forensics {
    pub attempt_id: String,
    pub attempt_number: u32,
    pub manual: bool,
    pub started_at: Time,
    pub response_code: ResponseCode,
    pub latency_ms: u32,
    /// The URL at the time, without credentials.
    pub url: String,
    #[serde(flatten)]
    pub evidence: Evidence,
}

impl Forensics {
    pub fn of(row: &Dispatch, attempt: &Attempt) -> Option<Self> {
        Some(Self {
            evidence: attempt.evidence.clone()?,
            attempt_id: row.attempt_id(attempt.number),
            attempt_number: attempt.number,
            manual: attempt.manual,
            started_at: attempt.started_at,
            response_code: attempt.outcome.into(),
            latency_ms: attempt.latency_ms,
            url: attempt.url.clone(),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub id: AuditId,
    pub action: Action,
    pub created_at: Time,
    /// The name of the key that acted.
    pub operator_id: String,
    pub operator_role: Role,
    pub operator_key_id: Option<KeyId>,
    pub merchant_id: Option<String>,
    pub webhook_id: Option<WebhookId>,
    pub delivery_id: Option<DispatchId>,
    pub attempt_id: Option<String>,
    pub trigger_source: Option<String>,
    pub reason: Option<String>,
    pub note: Option<String>,
    pub incident_id: Option<String>,
    pub approval_id: Option<ApprovalId>,
    pub job_id: Option<JobId>,
    pub before_status: Option<DeliveryStatus>,
    pub after_status: Option<DeliveryStatus>,
    pub manual_retry_count_before: Option<u32>,
    pub manual_retry_count_after: Option<u32>,
    pub response_code: Option<ResponseCode>,
    pub latency_ms: Option<u32>,
    /// What changed, in words. It never holds a credential.
    pub detail: Option<String>,
    pub forensics: Option<Forensics>,
}

impl AuditEntry {
    pub fn new(action: Action, actor: &Actor, now: Time) -> Self {
        Self {
            id: AuditId::new(now),
            action,
            created_at: now,
            operator_id: actor.name.clone(),
            operator_role: actor.role,
            operator_key_id: actor.key,
            merchant_id: None,
            webhook_id: None,
            delivery_id: None,
            attempt_id: None,
            trigger_source: None,
            reason: None,
            note: None,
            incident_id: None,
            approval_id: None,
            job_id: None,
            before_status: None,
            after_status: None,
            manual_retry_count_before: None,
            manual_retry_count_after: None,
            response_code: None,
            latency_ms: None,
            detail: None,
            forensics: None,
        }
    }

    pub fn about_webhook(action: Action, actor: &Actor, webhook: &Webhook, now: Time) -> Self {
        let merchant_id = Some(webhook.merchant_id.clone());
        Self { merchant_id, webhook_id: Some(webhook.id), ..Self::new(action, actor, now) }
    }

    pub fn about_row(action: Action, actor: &Actor, row: &Dispatch, now: Time) -> Self {
        let merchant_id = Some(row.event.merchant_id.clone());
        Self { merchant_id, webhook_id: Some(row.webhook), delivery_id: Some(row.id), ..Self::new(action, actor, now) }
    }

    pub fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }

    /// The other half of a replay's pair. `attempt` is `None` when no POST was made.
    pub(crate) fn completed(self, row: &Dispatch, attempt: Option<&Attempt>, now: Time) -> Self {
        let created_at = now.max(self.created_at + Duration::from_millis(1));
        Self {
            id: AuditId(Uid::hash(&[&self.id.0.bytes()]).at(created_at)),
            action: Action::RetryCompleted,
            created_at,
            attempt_id: attempt.map(|attempt| row.attempt_id(attempt.number)),
            after_status: Some(row.delivery_status()),
            response_code: attempt.map(|attempt| attempt.outcome.into()),
            latency_ms: attempt.map(|attempt| attempt.latency_ms),
            detail: row.last_error.filter(|_| attempt.is_none()).map(|class| format!("no POST was made: {class}")),
            forensics: attempt.and_then(|attempt| Forensics::of(row, attempt)),
            ..self
        }
    }
}
