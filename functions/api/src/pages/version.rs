//! Refuses a form whose subject has changed since its page was shown, as in a second tab.
//!
//! The page calls [`Frame::bind`](super::frame::Frame::bind), and the form's handler [`Visit::if_unchanged`].

use super::visit::Visit;
use super::{webhooks::named, words::label};
use crate::extract::{Answer, Failure};
use hookledger_core::access::Party;
use hookledger_core::id::{DeliveryId, WebhookId};
use hookledger_service::EditableWebhook;
use hookledger_wire::merchant_views::{DeliveryView, Endpoint};
use hookledger_wire::problem::Problem;
use hookledger_wire::views::ReplayOutlook;

hookledger_core::named_enum! {
    /// The part of a webhook or a delivery that a form depends on.
    pub enum Aspect {
        Status = "version of status",
        Secret = "version of secret",
        Replays = "version of replays",
    }
}

pub struct Version {
    pub aspect: Aspect,
    /// Differs after every change of the aspect.
    pub state: String,
    /// How the aspect came to this state, for someone who saw another.
    change: String,
}

impl Version {
    pub fn of_status(endpoint: &Endpoint) -> Self {
        let change = match endpoint.disabled_by {
            _ if endpoint.is_actived => "the webhook was activated",
            Some(Party::Staff) => "the webhook was disabled by staff",
            Some(Party::Merchant) => "the webhook was disabled by its merchant",
            None => "the webhook was disabled automatically",
        };
        Self { aspect: Aspect::Status, state: format!("{change} {:?}", endpoint.disabled_at), change: change.into() }
    }

    pub fn of_secret(webhook: &EditableWebhook) -> Self {
        let state = webhook.secret_fingerprint.clone();
        Self { aspect: Aspect::Secret, state, change: "the secret was rotated".into() }
    }

    pub fn of_replays(delivery: &DeliveryView, outlook: &ReplayOutlook) -> Self {
        let (attempts, approvals) = (delivery.attempt_number, &outlook.approval_ids);
        let change = format!(
            "this delivery was attempted, replayed or approved (status: {}; attempts: {attempts}; unspent approvals: {})",
            label(delivery.status).to_lowercase(),
            approvals.len()
        );
        Self { aspect: Aspect::Replays, state: format!("{} {attempts} {approvals:?}", delivery.status), change }
    }
}

impl<P> Visit<P> {
    /// Runs `action` unless that aspect of the webhook or delivery in the path differs from what the page showed.
    pub async fn if_unchanged<T, E: Into<Failure>>(
        &self,
        aspect: Aspect,
        action: impl Future<Output = Result<T, E>>,
    ) -> Answer<T> {
        // Checked before the lock too, so that nobody locks what they may not see.
        self.check_version(aspect).await?;
        let subject = match aspect {
            Aspect::Status | Aspect::Secret => self.id::<WebhookId>()?.0,
            Aspect::Replays => self.id::<DeliveryId>()?.0,
        };
        let checked = async {
            self.check_version(aspect).await?;
            action.await.map_err(Into::into)
        };
        self.service.forms().exclusively(subject, checked).await?
    }

    async fn check_version(&self, aspect: Aspect) -> Answer<()> {
        let current = self.version(aspect).await?;
        if self.seen.matches(aspect.as_str(), &current.state) {
            return Ok(());
        }
        let detail = format!("since you opened this page, {}. Nothing was done; look again first", current.change);
        Err(Problem::conflict("changed_meanwhile", detail).into())
    }

    async fn version(&self, aspect: Aspect) -> Answer<Version> {
        Ok(match aspect {
            Aspect::Status => Version::of_status(&named(self).await?.endpoint),
            Aspect::Secret => {
                Version::of_secret(&self.service.forms().webhook_to_edit(&self.by.grant()?, self.id()?).await?)
            }
            Aspect::Replays => {
                let outlook = self.service.ledger().replay_outlook(&self.by.grant()?, self.id()?).await?;
                Version::of_replays(
                    &self.service.ledger().delivery(&self.by.grant()?, self.id()?).await?.delivery,
                    &outlook,
                )
            }
        })
    }
}
