//! What staff and publishers see.

use crate::merchant_views::Endpoint;
use crate::problem::Problem;
use hookledger_core::access::{Actor, ApiKey, Role};
use hookledger_core::advice;
use hookledger_core::audit::{AuditEntry, Forensics};
use hookledger_core::dispatch::{Dispatch, LedgerStatus};
use hookledger_core::event::{Event, Header};
use hookledger_core::id::{ApprovalId, DispatchId, JobId, KeyId, RejectedId, WebhookId};
use hookledger_core::job::{Job, JobKind, JobStatus, StopReason};
use hookledger_core::time::Time;
use hookledger_core::verdict::ErrorClass;
use hookledger_core::webhook::Webhook;
use serde::Serialize;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct List<T> {
    pub data: Vec<T>,
    /// A filtered page may be short or empty. The list ends only where this is `null`.
    pub next_cursor: Option<String>,
}

impl<T> List<T> {
    pub fn whole(data: Vec<T>) -> Self {
        Self { data, next_cursor: None }
    }

    pub fn map<U>(self, view: impl FnMut(T) -> U) -> List<U> {
        List { data: self.data.into_iter().map(view).collect(), next_cursor: self.next_cursor }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Published {
    pub id: String,
    /// The same event was accepted before.
    pub duplicate: bool,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(untagged)]
pub enum PublishResult {
    Accepted(Published),
    Refused(Problem),
}

/// The fields beyond a merchant's are left out for merchants.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct WebhookView {
    #[serde(flatten)]
    pub endpoint: Endpoint,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_id: Option<Option<String>>,
    /// Only in the answer that creates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

impl WebhookView {
    pub fn of(webhook: &Webhook, actor: &Actor) -> Self {
        let endpoint = Endpoint::of(webhook);
        if actor.role.is_merchant() {
            return Self { endpoint, description: None, external_id: None, secret: None };
        }
        Self {
            endpoint: Endpoint { url: webhook.url.clone(), oauth2: webhook.controls.oauth2.clone(), ..endpoint },
            description: Some(webhook.description.clone()),
            external_id: Some(webhook.external_id.clone()),
            secret: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Imported {
    #[serde(flatten)]
    pub webhook: WebhookView,
    /// False when its `external_id` was already there.
    pub created: bool,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(untagged)]
pub enum ImportResult {
    Imported(Box<Imported>),
    Refused(Problem),
}

/// A row of the ledger.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct DispatchView {
    pub id: DispatchId,
    pub webhook_id: WebhookId,
    pub merchant_id: String,
    pub event: String,
    pub event_id: String,
    pub status: LedgerStatus,
    pub attempts: u32,
    pub last_http_status: Option<u16>,
    pub last_error: Option<String>,
    pub last_error_class: Option<ErrorClass>,
    pub next_retry_at: Option<Time>,
    pub delivered_at: Option<Time>,
    pub created_at: Time,
    pub updated_at: Time,
}

impl DispatchView {
    pub fn of(row: &Dispatch) -> Self {
        let last = row.history.last();
        let explain = |class| {
            let attempt = last.filter(|last| last.outcome.class() == Some(class));
            let status = attempt.and_then(|attempt| attempt.outcome.status()).map(|status| format!("HTTP {status}"));
            match status.or_else(|| attempt?.evidence.as_ref()?.error.clone()) {
                Some(detail) => format!("{} ({detail})", advice::cause(class)),
                None => advice::cause(class).to_owned(),
            }
        };
        Self {
            id: row.id,
            webhook_id: row.webhook,
            merchant_id: row.event.merchant_id.clone(),
            event: row.event.event_type.clone(),
            event_id: row.event.id.clone(),
            status: row.ledger_status(),
            attempts: row.attempts,
            last_http_status: last.and_then(|last| last.outcome.status()),
            last_error: row.last_error.map(explain),
            last_error_class: row.last_error,
            next_retry_at: row.next_retry_at(),
            delivered_at: row.delivered_at,
            created_at: row.created_at(),
            updated_at: row.updated_at,
        }
    }
}

hookledger_core::named_enum! {
    /// Why an event has no row for a webhook.
    pub enum NotRouted {
        /// Recover can still deliver it.
        WebhookDisabled = "webhook_disabled",
        Filtered = "filtered",
        NotSubscribed = "not_subscribed",
        CreatedLater = "created_later",
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Routing {
    pub webhook_id: WebhookId,
    pub dispatch_id: Option<DispatchId>,
    pub reason: Option<NotRouted>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct EventSummary {
    pub id: String,
    pub source: Option<String>,
    pub merchant_id: String,
    pub event: String,
    pub request_id: Option<String>,
    pub session_id: Option<String>,
    pub created_at: Time,
    pub expires_at: Time,
}

impl EventSummary {
    pub fn of(event: &Event) -> Self {
        let Header { merchant_id, event_type, id, source, request_id, session_id, expires_at } = event.header.clone();
        Self {
            id,
            source,
            merchant_id,
            event: event_type,
            request_id,
            session_id,
            created_at: event.created_at,
            expires_at,
        }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct EventView {
    #[serde(flatten)]
    pub summary: EventSummary,
    pub payload_hash: String,
    #[schema(value_type = serde_json::Value)]
    pub data: Box<RawValue>,
    pub routing: Vec<Routing>,
}

/// A row that a search found, under the ids of both views.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SearchHit {
    #[serde(flatten)]
    pub row: DispatchView,
    pub delivery_id: DispatchId,
    pub request_id: Option<String>,
    pub session_id: Option<String>,
}

impl SearchHit {
    pub fn of(row: &Dispatch) -> Self {
        let (request_id, session_id) = (row.event.request_id.clone(), row.event.session_id.clone());
        Self { row: DispatchView::of(row), delivery_id: row.id, request_id, session_id }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SearchResult {
    pub data: Vec<SearchHit>,
    pub next_cursor: Option<String>,
    /// The events that matched, including those that have no row.
    pub events: Vec<EventSummary>,
    pub webhooks: Vec<WebhookView>,
}

/// What a replay of a row would meet now.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ReplayOutlook {
    pub replays_left: usize,
    /// The refusal that a replay with no body would get.
    pub refusal: Option<Problem>,
    /// Unspent and unexpired.
    pub approval_ids: Vec<ApprovalId>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Approval {
    pub id: ApprovalId,
    pub delivery_id: DispatchId,
    pub approved_by: String,
    pub reason: String,
    pub incident_id: Option<String>,
    pub created_at: Time,
    pub expires_at: Time,
    pub spent_at: Option<Time>,
    pub spent_by: Option<String>,
}

impl Approval {
    /// `audit` is searched for the replay that spent it.
    pub fn of(granted: &AuditEntry, audit: &[AuditEntry]) -> Option<Self> {
        use hookledger_core::audit::Action::{RetryApproved, RetryRequested};
        let id = granted.approval_id.filter(|_| granted.action == RetryApproved)?;
        let spent = audit.iter().find(|entry| entry.action == RetryRequested && entry.approval_id == Some(id));
        Some(Self {
            id,
            delivery_id: granted.delivery_id?,
            approved_by: granted.operator_id.clone(),
            reason: granted.reason.clone()?,
            incident_id: granted.incident_id.clone(),
            created_at: granted.created_at,
            expires_at: granted.created_at + hookledger_core::replay_policy::APPROVAL_LIFE,
            spent_at: spent.map(|entry| entry.created_at),
            spent_by: spent.map(|entry| entry.operator_id.clone()),
        })
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ForensicsView {
    pub delivery_id: DispatchId,
    /// Each failed or manual attempt, oldest first.
    pub attempts: Vec<Forensics>,
    pub approvals: Vec<Approval>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct JobView {
    pub id: JobId,
    pub kind: JobKind,
    pub webhook_id: Option<WebhookId>,
    /// `done` once everything is queued.
    pub status: JobStatus,
    pub stop_reason: Option<StopReason>,
    pub dry_run: bool,
    pub rate_per_second: u32,
    pub replayed: u64,
    pub backfilled: u64,
    /// Webhooks, for a job of the kind `reactivate`.
    pub activated: u64,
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
            status: job.status,
            stop_reason: job.stop_reason,
            dry_run: job.plan.dry_run,
            rate_per_second: job.plan.rate_per_second,
            replayed: job.replayed,
            backfilled: job.backfilled,
            activated: job.activated,
            skipped: job.skipped.clone(),
            reached: job.cursor.filter(|_| job.plan.webhook.is_some()).map(|cursor| cursor.time()),
            created_at: job.id.0.time(),
            updated_at: job.updated_at,
        }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct RejectedView {
    pub id: RejectedId,
    pub message_id: String,
    pub code: String,
    pub reason: String,
    /// The whole message.
    pub body: String,
    pub created_at: Time,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct KeyView {
    pub id: KeyId,
    pub name: String,
    pub role: Role,
    pub merchant_id: Option<String>,
    pub created_at: Time,
    /// Only in the answer that creates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl KeyView {
    pub fn of(key: ApiKey) -> Self {
        Self {
            id: key.id,
            name: key.name,
            role: key.role,
            merchant_id: key.merchant_id,
            created_at: key.created_at,
            key: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct PortalLink {
    pub url: String,
    pub expires_at: Time,
}

impl PortalLink {
    pub fn new(origin: &str, token: &str, expires_at: Time) -> Self {
        Self { url: format!("{origin}/portal/enter?token={token}"), expires_at }
    }
}
