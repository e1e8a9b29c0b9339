//! How a delivery's webhook stands, as far as advice depends on it.

use crate::access::{Actor, Configure, Operate, Party};
use crate::webhook::Webhook;

/// What reading a webhook found.
#[derive(Clone, Copy, Debug)]
pub enum WebhookLookup<'a> {
    Found(&'a Webhook),
    /// It was deleted so long ago that its item has expired.
    Gone,
    Unreadable,
}

crate::named_enum! {
    /// Whether a webhook takes deliveries, and if not, why.
    pub enum WebhookStatus {
        Active = "active",
        Disabled = "disabled",
        /// Disabled, and only staff can activate it.
        DisabledByStaff = "disabled_by_staff",
        Deleted = "deleted",
        /// Its stored item is damaged, or from a later release.
        Unreadable = "unreadable",
    }
}

impl<'a> WebhookLookup<'a> {
    /// The webhook, if it could be read. It may be a deleted one.
    pub fn found(self) -> Option<&'a Webhook> {
        match self {
            Self::Found(webhook) => Some(webhook),
            Self::Gone | Self::Unreadable => None,
        }
    }

    /// The status to report. A webhook whose item has expired counts as deleted.
    pub fn status(self) -> WebhookStatus {
        match self {
            Self::Found(webhook) if webhook.is_deleted() => WebhookStatus::Deleted,
            Self::Found(webhook) => WebhookStatus::of_existing(webhook.is_active(), webhook.disabled_by()),
            Self::Gone => WebhookStatus::Deleted,
            Self::Unreadable => WebhookStatus::Unreadable,
        }
    }
}

impl WebhookStatus {
    /// The status of a webhook that is not deleted. `disabled_by` is `None` unless a person disabled it.
    pub fn of_existing(is_active: bool, disabled_by: Option<Party>) -> Self {
        match disabled_by {
            _ if is_active => Self::Active,
            Some(Party::Staff) => Self::DisabledByStaff,
            Some(Party::Merchant) | None => Self::Disabled,
        }
    }

    /// Whether it is disabled, on hold or not. A deleted or unreadable webhook is not.
    pub fn is_disabled(self) -> bool {
        matches!(self, Self::Disabled | Self::DisabledByStaff)
    }

    /// Whether it is disabled and `actor` may activate it. A merchant cannot lift a hold.
    pub fn can_be_activated_by(self, actor: &Actor) -> bool {
        let held = self == Self::DisabledByStaff && actor.party() == Party::Merchant;
        self.is_disabled() && !held && actor.can::<Configure>()
    }

    /// Staff can disable a webhook that is already off, so that its merchant cannot activate it.
    pub fn can_be_held_by(self, actor: &Actor) -> bool {
        self == Self::Disabled && actor.can::<Operate>()
    }

    /// Why nothing is sent to the webhook, in words that continue a sentence.
    pub fn obstacle(self) -> Option<&'static str> {
        match self {
            Self::Active => None,
            Self::Disabled => Some("the webhook is disabled"),
            Self::DisabledByStaff => Some("support disabled the webhook"),
            Self::Deleted => Some("the webhook was deleted"),
            Self::Unreadable => Some("the webhook's settings cannot be read, which is a fault on our side"),
        }
    }

    /// What to do about the obstacle, as a sentence.
    pub fn remedy(self) -> Option<&'static str> {
        match self {
            Self::Active => None,
            Self::Disabled => Some("Send a test and activate the webhook."),
            Self::DisabledByStaff => Some("Only support can activate the webhook."),
            Self::Deleted => Some("Nothing more can be sent to a deleted webhook, and a new one gets only new events."),
            Self::Unreadable => Some("Support must restore the webhook's settings."),
        }
    }
}
