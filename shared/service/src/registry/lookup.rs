//! Reads the webhooks that other things refer to. One that cannot be read fails nothing that mentions it.

use super::Registry;
use crate::Result;
use hookledger_core::access::Actor;
use hookledger_core::advice::WebhookLookup;
use hookledger_core::id::WebhookId;
use hookledger_core::webhook::Webhook;
use hookledger_store::{Key, Stored};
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

/// Another merchant's webhook looks like none at all.
pub(crate) fn check_visible(webhook: &Webhook, actor: &Actor) -> Result<()> {
    if webhook.is_deleted() || !actor.sees(&webhook.merchant_id) {
        Err(Problem::not_found("webhook").into())
    } else {
        Ok(())
    }
}

impl Registry<'_> {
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

    pub(crate) async fn visible_webhook(&self, actor: &Actor, id: WebhookId) -> Result<Stored<Webhook>> {
        let webhook = self.store.get::<Webhook>(id).await?.ok_or(Problem::not_found("webhook"))?;
        check_visible(&webhook, actor)?;
        Ok(webhook)
    }

    pub(crate) async fn sees_webhook(&self, actor: &Actor, id: WebhookId, webhook: WebhookLookup<'_>) -> Result<bool> {
        Ok(match (webhook, &actor.merchant_id) {
            (WebhookLookup::Found(webhook), _) => actor.sees(&webhook.merchant_id),
            (WebhookLookup::Gone, _) => false,
            (WebhookLookup::Unreadable, None) => true,
            // It cannot say whose it is, but its merchant's item can.
            (WebhookLookup::Unreadable, Some(own)) => self.webhooks_of(own).await?.iter().any(|member| member.id == id),
        })
    }
}
