//! What staff and publishers see.

mod access;
mod fields;
mod job;
mod search;
mod webhook;

pub use access::*;
pub use fields::View;
pub use job::*;
pub use search::*;
pub use webhook::*;

use crate::merchant_views::WebhookLabel;
use crate::problem::Problem;
use hookledger_core::advice::{Advice, Failure, WebhookLookup, WebhookStatus};
use hookledger_core::attempt::{ErrorClass, LedgerStatus};
use hookledger_core::audit::{AuditEntry, Forensics};
use hookledger_core::delivery::Delivery;
use hookledger_core::event::{Event, Header};
use hookledger_core::id::{ApprovalId, DeliveryId, RejectedId, Uid, WebhookId};
use hookledger_core::time::Time;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

/// Lambda answers with at most 6 MB, and escaping JSON as a string can double it.
const MAX_PAGE_BYTES: usize = 2_500_000;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct List<T> {
    pub data: Vec<T>,
    /// A filtered page may be short or empty. The list ends only where this is `null`.
    pub next_cursor: Option<String>,
    /// Only on a short page of a list that goes on: the time back to which it has looked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub searched_back_to: Option<Time>,
}

impl<T> List<T> {
    pub fn whole(data: Vec<T>) -> Self {
        Self { data, next_cursor: None, searched_back_to: None }
    }

    /// A page that had room for `limit` items, of a list that goes on after `cursor`.
    pub fn page(data: Vec<T>, limit: usize, cursor: Option<Uid>) -> Self {
        let searched_back_to = cursor.filter(|_| data.len() < limit).map(Uid::time);
        Self { data, next_cursor: cursor.map(|cursor| cursor.to_string()), searched_back_to }
    }

    /// Ends the page early, at the `position` of an item, where it could outgrow Lambda's answer.
    pub fn within_size(mut self, position: impl Fn(&T) -> Uid) -> Self
    where
        T: Serialize,
    {
        let mut bytes = 0;
        let fitting = self.data.iter().take_while(|item| {
            bytes += serde_json::to_vec(item).map_or(0, |json| json.len());
            bytes <= MAX_PAGE_BYTES
        });
        let fitting = fitting.count().max(1);
        if fitting < self.data.len() {
            self.data.truncate(fitting);
            (self.next_cursor, self.searched_back_to) = (self.data.last().map(|last| position(last).to_string()), None);
        }
        self
    }

    pub fn map<U>(self, view: impl FnMut(T) -> U) -> List<U> {
        let Self { data, next_cursor, searched_back_to } = self;
        List { data: data.into_iter().map(view).collect(), next_cursor, searched_back_to }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Published {
    pub id: String,
    /// The same event was accepted before.
    pub duplicate: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum PublishResult {
    Accepted(Published),
    Refused(Problem),
}

/// A delivery of the ledger.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct DispatchView {
    pub id: DeliveryId,
    pub webhook_id: WebhookId,
    /// The webhook's URL as it is now.
    pub webhook_url: Option<String>,
    pub webhook_status: WebhookStatus,
    pub merchant_id: String,
    pub event: String,
    pub event_id: String,
    pub status: LedgerStatus,
    pub attempts: u32,
    pub last_http_status: Option<u16>,
    pub last_error: Option<String>,
    pub last_error_class: Option<ErrorClass>,
    /// Only if that retry is really coming: not while the webhook is off, nor after the event's expiry.
    pub next_retry_at: Option<Time>,
    /// When its slot under the webhook's rate limit comes.
    pub rate_limited_until: Option<Time>,
    pub delivered_at: Option<Time>,
    pub created_at: Time,
    pub updated_at: Time,
}

impl DispatchView {
    pub fn of(delivery: &Delivery, webhook: WebhookLookup, now: Time) -> Self {
        let (last, advice) = (delivery.history.last(), Advice::new(delivery, webhook, now));
        let explain = |failure: Failure| {
            let attempt = last.filter(|last| last.outcome.class() == Some(failure.class));
            let status = attempt.and_then(|attempt| attempt.outcome.status()).map(|status| format!("HTTP {status}"));
            match status.or_else(|| attempt?.evidence.as_ref()?.error.clone()) {
                Some(detail) => format!("{} ({detail})", failure.explanation()),
                None => failure.explanation().to_owned(),
            }
        };
        Self {
            id: delivery.id,
            webhook_id: delivery.webhook,
            webhook_url: webhook.found().map(|webhook| webhook.url.clone()),
            webhook_status: webhook.status(),
            merchant_id: delivery.event.merchant_id.clone(),
            event: delivery.event.event_type.clone(),
            event_id: delivery.event.id.clone(),
            status: delivery.ledger_status(),
            attempts: delivery.attempts,
            last_http_status: last.and_then(|last| last.outcome.status()),
            last_error: advice.failure().map(explain),
            last_error_class: delivery.last_error,
            next_retry_at: advice.next_retry_at(),
            rate_limited_until: advice.rate_limited_until(),
            delivered_at: delivery.delivered_at,
            created_at: delivery.created_at(),
            updated_at: delivery.updated_at,
        }
    }
}

hookledger_core::named_enum! {
    /// Why an event has no delivery for a webhook.
    pub enum NotRouted {
        /// Recover can deliver it once the webhook is active.
        WebhookDisabled = "webhook_disabled",
        Filtered = "filtered",
        /// The webhook could not be read, or its filter was too costly for this payload. Recover decides.
        Undecided = "undecided",
        NotSubscribed = "not_subscribed",
        CreatedLater = "created_later",
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Routing {
    #[serde(flatten)]
    pub webhook: WebhookLabel,
    pub dispatch_id: Option<DeliveryId>,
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

/// What a replay of a delivery would meet now.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ReplayOutlook {
    pub replays_left: usize,
    /// The refusal that a replay with no body would get.
    pub refusal: Option<Problem>,
    /// It has been delivered before.
    pub needs_confirm_duplicate: bool,
    /// A replay would take the place of a scheduled retry.
    pub needs_confirm_early: bool,
    /// Unspent and unexpired.
    pub approval_ids: Vec<ApprovalId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Approval {
    pub id: ApprovalId,
    pub delivery_id: DeliveryId,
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
            expires_at: granted.created_at + hookledger_core::delivery::replay::APPROVAL_LIFE,
            spent_at: spent.map(|entry| entry.created_at),
            spent_by: spent.map(|entry| entry.operator_id.clone()),
        })
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ForensicsView {
    pub delivery_id: DeliveryId,
    /// Each failed or manual attempt, oldest first.
    pub attempts: Vec<Forensics>,
    pub approvals: Vec<Approval>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct RejectedView {
    pub id: RejectedId,
    pub message_id: String,
    pub code: String,
    pub reason: String,
    /// The whole message.
    pub body: String,
    /// The stored body is damaged, so `body` is empty. It can be published only with a corrected one.
    pub body_unreadable: bool,
    pub created_at: Time,
}
