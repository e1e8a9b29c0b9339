//! Bringing webhooks over from another sender.

use super::Webhooks;
use crate::registry::{EXTERNAL_ID_TAKEN, refusal};
use crate::{Error, Result};
use futures::{StreamExt, stream};
use hookledger_core::access::{Actor, Administer, Grant};
use hookledger_core::webhook::merchant::Merchant;
use hookledger_core::webhook::signing::Secret;
use hookledger_core::webhook::{DisabledReason, Status, Webhook};
use hookledger_store::Key;
use hookledger_wire::requests::{self, Import, WebhookSettings};
use hookledger_wire::views::{ImportResult, Imported, List, WebhookView};

const PARALLEL_CHECKS: usize = 25;

impl Webhooks<'_> {
    /// Each entry succeeds or fails by itself, and a repeated one creates nothing.
    pub async fn import_webhooks(&self, by: &Grant<Administer>, import: Import) -> Result<List<ImportResult>> {
        let drafts: Vec<_> = import.webhooks.iter().map(|json| self.draft_import(by, json.get())).collect();
        let drafts: Vec<_> = stream::iter(drafts).buffered(PARALLEL_CHECKS).collect().await;
        let mut results = Vec::new();
        for draft in drafts {
            let imported = async { self.import_one(by, draft?, import.dry_run).await };
            results.push(match imported.await {
                Ok(imported) => ImportResult::Imported(Box::new(imported)),
                Err(error) => ImportResult::Refused(error.into_problem()),
            });
        }
        Ok(List::whole(results))
    }

    async fn draft_import(&self, actor: &Actor, json: &str) -> Result<Webhook> {
        let settings: WebhookSettings = requests::parse(json)?;
        let secret = settings.secret.as_deref().and_then(|secret| secret.parse::<Secret>().ok());
        let mut webhook = self.draft_webhook(actor, &settings, secret.clone().unwrap_or_else(Secret::generate)).await?;
        if secret.is_none() {
            webhook.status = Status::Disabled { at: self.clock.now(), reason: DisabledReason::RotationRequired };
            webhook.needs_rotation = true;
        }
        Ok(webhook)
    }

    async fn import_one(&self, actor: &Actor, webhook: Webhook, dry_run: bool) -> Result<Imported> {
        let merchant = || self.store.get::<Merchant>(Key::merchant(&webhook.merchant_id));
        let inserted = match dry_run {
            true => merchant().await?.map_or(Ok(()), |mut merchant| {
                Ok(merchant.value.record(&webhook, self.clock.now()).map_err(refusal)?)
            }),
            false => self.insert_webhook(actor, &webhook).await,
        };
        match inserted {
            Err(Error::Refused(problem)) if problem.code == EXTERNAL_ID_TAKEN => {
                let holder =
                    merchant().await?.and_then(|merchant| merchant.by_external_id(webhook.external_id.as_deref()?));
                let existing = self.registry.visible_webhook(actor, holder.ok_or(*problem)?).await?;
                Ok(Imported { webhook: WebhookView::of(&existing, actor), created: false })
            }
            other => other.map(|()| Imported { webhook: WebhookView::of(&webhook, actor), created: true }),
        }
    }
}
