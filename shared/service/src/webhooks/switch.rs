//! Switching a webhook on and off by hand.

use super::Webhooks;
use super::manage::audited;
use crate::Result;
use crate::error::reported;
use crate::registry::check_visible;
use hookledger_core::access::{Actor, Configure, Grant, Party};
use hookledger_core::audit::Action;
use hookledger_core::id::WebhookId;
use hookledger_core::time::Time;
use hookledger_core::webhook::{SwitchedOff, Webhook};
use hookledger_store::Write;
use hookledger_wire::problem::Problem;
use hookledger_wire::views::WebhookView;

impl Webhooks<'_> {
    /// Switches the webhook on or off. When staff switch off one that is off already, they hold it.
    pub async fn set_active(&self, by: &Grant<Configure>, id: WebhookId, active: bool) -> Result<WebhookView> {
        self.spend_allowance(by).await?;
        let switch = |webhook: &mut Webhook, now| {
            check_visible(webhook, by)?;
            if active { switch_on(webhook, by, now).map(Some) } else { Ok(switch_off(webhook, by, now)) }
        };
        let webhook = self.registry.change_webhook(id, switch).await?;
        let view = WebhookView::of(&webhook, by);
        reported(self.announcer.announce_status_changes(webhook).await);
        Ok(view)
    }
}

/// The audit is kept for ever, so it hears nothing of a webhook that was on and had no failures to clear.
fn switch_on(webhook: &mut Webhook, actor: &Actor, now: Time) -> Result<Vec<Write>> {
    if actor.role.is_merchant() && webhook.disabled_by() == Some(Party::Staff) {
        let detail = "support switched this webhook off, and only support can switch it on; ask them to";
        return Err(Problem::new(403, "disabled_by_staff", detail).into());
    }
    if webhook.needs_rotation {
        let detail = "this webhook was imported without a valid secret; rotate its secret, then activate it";
        return Err(Problem::conflict("secret_rotation_required", detail).into());
    }
    let changes_something = !webhook.is_active() || webhook.breaker.consecutive_failures() > 0;
    webhook.activate(now);
    Ok(if changes_something { audited(Action::WebhookActivated, actor, webhook, now, None) } else { Vec::new() })
}

fn switch_off(webhook: &mut Webhook, actor: &Actor, now: Time) -> Option<Vec<Write>> {
    let action = match webhook.switch_off(actor, now) {
        SwitchedOff::Disabled => Action::WebhookDisabled,
        SwitchedOff::Held => Action::WebhookHeld,
        SwitchedOff::Unchanged => return None,
    };
    Some(audited(action, actor, webhook, now, None))
}
