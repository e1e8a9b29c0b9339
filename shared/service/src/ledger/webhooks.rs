//! Reading webhooks.

use super::Ledger;
use crate::Result;
use crate::lists::{merchant_in_view, scan_limit};
use hookledger_core::access::{Grant, View, ViewSafe};
use hookledger_core::id::WebhookId;
use hookledger_core::webhook::merchant::Merchant;
use hookledger_core::webhook::{DisabledReason, Webhook};
use hookledger_store::{Entry, Key, Page, Partition, StoreError, Window};
use hookledger_wire::merchant_views::WebhookLabel;
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::{Flag, Paging, WebhookFilter};
use hookledger_wire::views::{List, WebhookView};
use std::collections::{BTreeSet, HashMap};

impl Ledger<'_> {
    /// Another merchant's webhook, like a deleted one, is not found.
    pub async fn webhook(&self, by: &Grant<ViewSafe>, id: WebhookId) -> Result<WebhookView> {
        Ok(WebhookView::of(&self.registry.visible_webhook(by, id).await?.value, by))
    }

    /// What lists show of each webhook, even if it is deleted or cannot be read.
    pub async fn webhook_labels(
        &self,
        by: &Grant<View>,
        ids: BTreeSet<WebhookId>,
    ) -> Result<HashMap<WebhookId, WebhookLabel>> {
        let webhooks = self.registry.look_up_webhooks(ids.clone()).await?;
        Ok(ids.into_iter().map(|id| (id, WebhookLabel::of(id, webhooks.get(id), by))).collect())
    }

    /// Also of a webhook that is deleted or cannot be read, for as long as the ledger may hold its deliveries.
    pub async fn webhook_label(&self, by: &Grant<ViewSafe>, id: WebhookId) -> Result<WebhookLabel> {
        let webhooks = self.registry.look_up_webhooks([id].into()).await?;
        let visible = self.registry.sees_webhook(by, id, webhooks.get(id)).await?;
        Ok(visible.then(|| WebhookLabel::of(id, webhooks.get(id), by)).ok_or(Problem::not_found("webhook"))?)
    }

    /// Newest first, without the deleted ones.
    pub async fn list_webhooks(
        &self,
        by: &Grant<ViewSafe>,
        filter: &WebhookFilter,
        paging: &Paging,
    ) -> Result<List<WebhookView>> {
        let (limit, window) = (paging.limit()?, Window::ALL.after(paging.position()?));
        let active = filter.is_actived.map(|flag| flag == Flag::True);
        let scan = scan_limit(limit, active == Some(true));
        let merchant_id = merchant_in_view(by, filter.merchant_id.as_deref())?;
        let page = match (merchant_id, filter.disabled_reason) {
            (Some(merchant_id), _) => self.merchants_page(merchant_id, window, limit).await?,
            (None, Some(reason)) => self.store.page(&[Partition::disabled(reason)], window, scan).await?,
            (None, None) if active == Some(false) => {
                let partitions: Vec<_> =
                    DisabledReason::ALL.iter().map(|reason| Partition::disabled(*reason)).collect();
                self.store.page(&partitions, window, scan).await?
            }
            (None, None) => self.store.page(&Partition::all(Partition::webhooks), window, scan).await?,
        };
        let wanted = |webhook: &Webhook| {
            !webhook.is_deleted()
                && merchant_id.is_none_or(|id| webhook.merchant_id == id)
                && active.is_none_or(|active| webhook.is_active() == active)
                && filter
                    .disabled_reason
                    .is_none_or(|wanted| webhook.disabled().is_some_and(|(_, reason)| reason == wanted))
        };
        let views = self.lists.fill(page, limit, wanted).await?.map(|webhook| WebhookView::of(&webhook, by));
        Ok(views.within_size(|view| view.endpoint.id.0))
    }

    /// Where the merchant's item cannot be read, its webhooks are still among everyone's.
    async fn merchants_page(&self, merchant_id: &str, window: Window, limit: usize) -> Result<Page> {
        let merchant = match self.store.get::<Merchant>(Key::merchant(merchant_id)).await {
            Err(StoreError::Unreadable(_)) => {
                return Ok(self
                    .store
                    .page(&Partition::all(Partition::webhooks), window, scan_limit(limit, true))
                    .await?);
            }
            merchant => merchant?,
        };
        let mut ids: Vec<_> =
            merchant.iter().flat_map(|merchant| merchant.live()).filter(|id| window.contains(id.0)).collect();
        ids.sort_unstable_by(|a, b| b.cmp(a));
        Ok(Page { entries: ids.into_iter().map(|id| Entry { order: id.0, key: id.into() }).collect(), cursor: None })
    }
}
