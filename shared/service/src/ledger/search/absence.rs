//! Why a search found no delivery.

use hookledger_core::time::DAY;
use hookledger_wire::views::SearchOutcome;
use std::time::Duration;

#[derive(Clone, Copy)]
pub(super) enum Absence {
    NotReceived,
    Expired,
    Unreadable,
    OtherMerchant,
    EventWithoutDelivery,
    IdleWebhook,
    DeletedWebhook,
    IdleMerchant,
    NoneOnThisPage,
}

impl Absence {
    pub fn outcome(self) -> SearchOutcome {
        match self {
            Self::NotReceived | Self::OtherMerchant => SearchOutcome::NotReceived,
            Self::Expired => SearchOutcome::Expired,
            Self::Unreadable => SearchOutcome::Unreadable,
            Self::EventWithoutDelivery
            | Self::IdleWebhook
            | Self::DeletedWebhook
            | Self::IdleMerchant
            | Self::NoneOnThisPage => SearchOutcome::NoDelivery,
        }
    }

    pub fn explanation(self, retention: Duration, within_merchant: bool) -> String {
        let kept = match retention.as_secs() / DAY.as_secs() {
            1 => "1 day".into(),
            days => format!("{days} days"),
        };
        match self {
            Self::NotReceived if within_merchant => format!(
                "No event with this id was received for this merchant in the past {kept}. \
                 A queue message that could not be routed is among the rejected ones."
            ),
            Self::NotReceived => format!(
                "No event with this session or request id was received in the past {kept}, and no delivery, webhook \
                 or merchant has this id. To find an event by its own id, give its merchant too."
            ),
            Self::Expired => format!("It was received, and has expired: events and deliveries are kept for {kept}."),
            Self::Unreadable => "It is here, but its stored item cannot be read. The logs name the item.".into(),
            Self::OtherMerchant => "This id belongs to another merchant. Search without the merchant.".into(),
            Self::EventWithoutDelivery => {
                "The event was received, and has no delivery so far. Its routing says why.".into()
            }
            Self::IdleWebhook => format!("The webhook has no delivery from the past {kept}."),
            Self::DeletedWebhook => format!("The webhook was deleted, and has no delivery from the past {kept}."),
            Self::IdleMerchant => format!("The merchant has no delivery from the past {kept}."),
            Self::NoneOnThisPage => "There is no delivery on this page of the search.".into(),
        }
    }
}
