//! Reads the webhooks that other things refer to. One that cannot be read fails nothing that mentions it.

use crate::{Result, Service};
use hookledger_core::access::{Actor, Grant, View, ViewSafe};
use hookledger_core::advice::WebhookLookup;
use hookledger_core::id::WebhookId;
use hookledger_core::webhook::Webhook;
use hookledger_store::Key;
use hookledger_wire::merchant_views::WebhookLabel;
use hookledger_wire::problem::Problem;
use std::collections::{BTreeSet, HashMap};

#[derive(Default)]
pub(crate) struct WebhookLookups {
    found: HashMap<WebhookId, Webhook>,
    unreadable: BTreeSet<WebhookId>,
}

impl WebhookLookups {
    pub fn get(&self, id: WebhookId) -> WebhookLookup<'_> {
        match self.found.get(&id) {
            Some(webhook) => WebhookLookup::Found(webhook),
            None if self.unreadable.contains(&id) => WebhookLookup::Unreadable,
            None => WebhookLookup::Gone,
        }
    }
}

impl Service {
    pub(crate) async fn look_up_webhooks(&self, ids: BTreeSet<WebhookId>) -> Result<WebhookLookups> {
        let items = self.store.documents(&ids.iter().map(|id| Key::from(*id)).collect::<Vec<_>>()).await?;
        let mut lookups = WebhookLookups::default();
        for id in ids {
            if let Some(webhook) = items.readable::<Webhook>(id) {
                lookups.found.insert(id, webhook.value);
            } else if items.item(id).is_some() {
                lookups.unreadable.insert(id);
            }
        }
        Ok(lookups)
    }

    pub async fn webhook_labels(
        &self,
        by: &Grant<View>,
        ids: BTreeSet<WebhookId>,
    ) -> Result<HashMap<WebhookId, WebhookLabel>> {
        let webhooks = self.look_up_webhooks(ids.clone()).await?;
        Ok(ids.into_iter().map(|id| (id, WebhookLabel::of(id, webhooks.get(id), by))).collect())
    }

    /// Also of a webhook that is deleted or cannot be read, for as long as the ledger may hold its deliveries.
    pub async fn webhook_label(&self, by: &Grant<ViewSafe>, id: WebhookId) -> Result<WebhookLabel> {
        let webhooks = self.look_up_webhooks([id].into()).await?;
        let visible = self.sees_webhook(by, id, webhooks.get(id)).await?;
        Ok(visible.then(|| WebhookLabel::of(id, webhooks.get(id), by)).ok_or(Problem::not_found("webhook"))?)
    }

    pub(super) async fn sees_webhook(&self, actor: &Actor, id: WebhookId, webhook: WebhookLookup<'_>) -> Result<bool> {
        Ok(match (webhook, &actor.merchant_id) {
            (WebhookLookup::Found(webhook), _) => actor.sees(&webhook.merchant_id),
            (WebhookLookup::Gone, _) => false,
            (WebhookLookup::Unreadable, None) => true,
            // It cannot say whose it is, but its merchant's item can.
            (WebhookLookup::Unreadable, Some(own)) => self.webhooks_of(own).await?.iter().any(|member| member.id == id),
        })
    }
}
