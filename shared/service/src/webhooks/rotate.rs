//! Replacing a webhook's secret.

use super::manage::audited;
use super::{Webhooks, credentials};
use crate::Result;
use crate::registry::check_visible;
use hookledger_core::access::{Configure, Grant};
use hookledger_core::audit::Action;
use hookledger_core::id::WebhookId;
use hookledger_core::time::DAY;
use hookledger_core::webhook::Webhook;
use hookledger_core::webhook::signing::Secret;
use hookledger_wire::merchant_views::NewSecret;
use hookledger_wire::problem::Problem;
use hookledger_wire::requests::RotateSecret;
use std::time::Duration;

const MAX_GRACE: Duration = Duration::from_secs(30 * 86_400);

impl Webhooks<'_> {
    /// The old secret signs too, until the grace ends.
    pub async fn rotate_secret(
        &self,
        by: &Grant<Configure>,
        id: WebhookId,
        request: RotateSecret,
    ) -> Result<NewSecret> {
        let grace = request.grace_seconds.map_or(DAY, |seconds| Duration::from_secs(seconds.into()));
        if grace > MAX_GRACE {
            return Err(
                Problem::invalid("grace_seconds", format_args!("must be at most {}", MAX_GRACE.as_secs())).into()
            );
        }
        self.spend_allowance(by).await?;
        let (key, secret) = (self.key.get().await?, request.secret.unwrap_or_else(Secret::generate));
        let rotate = |webhook: &mut Webhook, now| {
            check_visible(webhook, by)?;
            let mut credentials = credentials(webhook, key)?;
            credentials.rotate(secret.clone(), grace, now);
            if std::mem::take(&mut webhook.needs_rotation) {
                // Nobody has the placeholder secret of an import.
                credentials.retiring.clear();
            }
            webhook.seal(&credentials, key);
            webhook.old_secret_signs_until = credentials.grace_ends_at();
            webhook.reconfigured(now);
            let left = credentials.grace_ends_at().map_or(Duration::ZERO, |end| end.since(now));
            let detail = format!("the old secret signs for {} s more", left.as_secs());
            Ok(Some(audited(Action::SecretRotated, by, webhook, now, Some(detail))))
        };
        self.registry.change_webhook(id, rotate).await?;
        Ok(NewSecret { secret: secret.to_string() })
    }
}
