//! Entries of the append-only audit.

use crate::access::{Actor, Role};
use crate::attempt::{DeliveryStatus, Evidence, ResponseCode};
use crate::id::{ApprovalId, AuditId, DeliveryId, JobId, KeyId, WebhookId};
use crate::time::Time;
use crate::webhook::Webhook;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

crate::named_enum! {
    /// What an audit entry records. The `Retry` actions are about replays.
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

/// One record of who did what. Fields that do not apply to its action have no value.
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
    pub delivery_id: Option<DeliveryId>,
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
    /// An entry with a new id, which says only who did what and when.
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

    /// A new entry that names the webhook and its merchant.
    pub fn about_webhook(action: Action, actor: &Actor, webhook: &Webhook, now: Time) -> Self {
        let merchant_id = Some(webhook.merchant_id.clone());
        Self { merchant_id, webhook_id: Some(webhook.id), ..Self::new(action, actor, now) }
    }

    /// Adds what changed, in words. They must hold no credential.
    pub fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }
}
