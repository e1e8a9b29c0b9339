//! A merchant's list of webhooks, and the count of all webhooks by status.

use crate::id::{Uid, WebhookId};
use crate::time::Time;
use crate::webhook::{DisabledReason, Status, Webhook};
use serde::{Deserialize, Serialize};

/// The merchant whose events are the service's own announcements.
pub const OPERATIONS: &str = "_operations";
/// The most webhooks that one merchant may have. Deleted ones do not count.
pub const MAX_WEBHOOKS: usize = 500;

/// Rewritten with every change to one of its webhooks, so that its version tells a cache when to reload.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Merchant {
    pub id: String,
    pub members: Vec<Member>,
}

/// One webhook in a merchant's list.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub id: WebhookId,
    /// The hash of its `external_id`.
    #[serde(rename = "x", default, skip_serializing_if = "Option::is_none")]
    external: Option<Uid>,
    /// Earlier releases kept a deleted webhook here until this time. Now an index partition lists those.
    #[serde(rename = "until", default, skip_serializing_if = "Option::is_none")]
    keep_until: Option<Time>,
}

/// Why a webhook cannot join its merchant's list.
#[derive(Debug, PartialEq)]
pub enum AddError {
    ExternalIdTaken(WebhookId),
    /// The merchant has [`MAX_WEBHOOKS`] already.
    Full,
}

impl Merchant {
    /// A merchant with no webhooks.
    pub fn new(id: String) -> Self {
        Self { id, members: Vec::new() }
    }

    /// Its webhooks that are not deleted, whether active or disabled.
    pub fn live(&self) -> impl Iterator<Item = WebhookId> {
        self.members.iter().filter(|member| member.keep_until.is_none()).map(|member| member.id)
    }

    /// Its webhook with exactly that `external_id`, if it has one.
    pub fn by_external_id(&self, external_id: &str) -> Option<WebhookId> {
        let hash = Some(Uid::hash(&[external_id.as_bytes()]));
        self.members.iter().find(|member| member.external == hash).map(|member| member.id)
    }

    /// Adds the webhook, records its change, or drops it once it is deleted.
    pub fn record(&mut self, webhook: &Webhook, now: Time) -> Result<(), AddError> {
        self.members.retain(|member| member.keep_until.map_or(member.id != webhook.id, |until| until > now));
        if webhook.is_deleted() {
            return Ok(());
        }
        if let Some(holder) = webhook.external_id.as_ref().and_then(|id| self.by_external_id(id)) {
            return Err(AddError::ExternalIdTaken(holder));
        }
        if self.live().count() >= MAX_WEBHOOKS {
            return Err(AddError::Full);
        }
        let external = webhook.external_id.as_ref().map(|id| Uid::hash(&[id.as_bytes()]));
        self.members.push(Member { id: webhook.id, external, keep_until: None });
        Ok(())
    }
}

/// One shard of the webhook counts. It changes in the same transaction as the webhook, so the sum is exact.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CountShard {
    pub shard: u8,
    pub active: u64,
    pub disabled_auto: u64,
    pub disabled_manual: u64,
    pub rotation_required: u64,
}

impl CountShard {
    /// How many shards the counts are spread over.
    pub const SHARDS: u8 = 16;

    /// Moves one webhook from the count of its old status to that of its new one. `before` is `None` for a new webhook.
    pub fn record(&mut self, before: Option<Status>, after: Status) {
        if let Some(count) = before.and_then(|status| self.count_of(status)) {
            *count = count.saturating_sub(1);
        }
        if let Some(count) = self.count_of(after) {
            *count += 1;
        }
    }

    fn count_of(&mut self, status: Status) -> Option<&mut u64> {
        match status {
            Status::Active => Some(&mut self.active),
            Status::Disabled { reason: DisabledReason::ConsecutiveFailures, .. } => Some(&mut self.disabled_auto),
            Status::Disabled { reason: DisabledReason::Manual, .. } => Some(&mut self.disabled_manual),
            Status::Disabled { reason: DisabledReason::RotationRequired, .. } => Some(&mut self.rotation_required),
            Status::Deleted { .. } => None,
        }
    }
}
