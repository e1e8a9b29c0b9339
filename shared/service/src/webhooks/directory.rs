//! Merchants' webhooks, cached for as long as the merchant's item is unchanged.
//!
//! The item is read every time, so a webhook gets every event published after its change was acknowledged.
//! Only a breaker's state can be stale here, since it changes without the merchant's item.

use crate::{Result, Service};
use hookledger_core::id::WebhookId;
use hookledger_core::{merchant::Merchant, routing::Subscriber, webhook::Webhook};
use hookledger_store::{Key, Stored};
use std::{collections::HashMap, sync::Arc};

const MAX_CACHED_WEBHOOKS: usize = 10_000;

type Members = Arc<[Subscriber]>;

#[derive(Default)]
pub(crate) struct Directory(parking_lot::Mutex<Cache>);

#[derive(Default)]
struct Cache {
    merchants: HashMap<String, (String, Members)>,
    size: usize,
}

impl Directory {
    fn get(&self, merchant: &Stored<Merchant>) -> Option<Members> {
        let cache = self.0.lock();
        cache
            .merchants
            .get(&merchant.id)
            .filter(|(stamp, _)| stamp == merchant.stamp())
            .map(|(_, members)| members.clone())
    }

    fn put(&self, merchant: &Stored<Merchant>, members: Members) {
        let mut cache = self.0.lock();
        if cache.size > MAX_CACHED_WEBHOOKS {
            *cache = Cache::default();
        }
        cache.size += members.len() + 1;
        cache.merchants.insert(merchant.id.clone(), (merchant.stamp().to_owned(), members));
    }
}

impl Service {
    /// Deleted webhooks are included while their rows are retained.
    pub(crate) async fn webhooks_of_each(&self, merchant_ids: &[&str]) -> Result<HashMap<String, Members>> {
        let mut all: HashMap<_, _> = merchant_ids.iter().map(|id| ((*id).to_owned(), Members::default())).collect();
        let keys: Vec<_> = all.keys().map(|id| Key::merchant(id)).collect();
        let mut changed = Vec::new();
        for merchant in self.store.get_all::<Merchant>(keys).await? {
            match self.directory.get(&merchant) {
                Some(members) => drop(all.insert(merchant.value.id, members)),
                None => changed.push(merchant),
            }
        }
        let ids = changed.iter().flat_map(|merchant| &merchant.members).map(|member| member.id).collect();
        let mut loaded = self.webhooks_by_id(ids).await?;
        for merchant in changed {
            let members: Members = merchant
                .members
                .iter()
                .filter_map(|member| Some(Subscriber::of(&loaded.remove(&member.id)?.value)))
                .collect();
            self.directory.put(&merchant, members.clone());
            all.insert(merchant.value.id, members);
        }
        Ok(all)
    }

    pub(crate) async fn webhooks_of(&self, merchant_id: &str) -> Result<Members> {
        Ok(self.webhooks_of_each(&[merchant_id]).await?.into_values().next().unwrap_or_default())
    }

    pub(crate) async fn webhooks_by_id(&self, mut ids: Vec<WebhookId>) -> Result<HashMap<WebhookId, Stored<Webhook>>> {
        ids.sort_unstable();
        ids.dedup();
        Ok(self.store.get_all::<Webhook>(ids).await?.into_iter().map(|webhook| (webhook.id, webhook)).collect())
    }
}
