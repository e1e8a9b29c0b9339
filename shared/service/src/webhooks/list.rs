//! Reading webhooks.

use super::manage::check_visible;
use crate::ledger::{merchant_in_view, scan_limit};
use crate::{Result, Service};
use hookledger_core::access::{Actor, Grant, ViewSafe};
use hookledger_core::id::WebhookId;
use hookledger_core::webhook::merchant::Merchant;
use hookledger_core::webhook::{DisabledReason, Webhook};
use hookledger_store::{Entry, Key, Page, Partition, StoreError, Stored, Window};
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::{Flag, Paging, WebhookFilter};
use hookledger_wire::views::{List, WebhookView};

impl Service {
    pub(crate) async fn visible_webhook(&self, actor: &Actor, id: WebhookId) -> Result<Stored<Webhook>> {
        let webhook = self.store.get::<Webhook>(id).await?.ok_or(Problem::not_found("webhook"))?;
        check_visible(&webhook, actor)?;
        Ok(webhook)
    }

    pub async fn webhook(&self, by: &Grant<ViewSafe>, id: WebhookId) -> Result<WebhookView> {
        Ok(WebhookView::of(&self.visible_webhook(by, id).await?.value, by))
    }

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
        let views = self.fill(page, limit, wanted).await?.map(|webhook| WebhookView::of(&webhook, by));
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
