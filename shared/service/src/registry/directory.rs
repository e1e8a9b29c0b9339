//! What routing needs of merchants' webhooks, cached for as long as the merchant's item is unchanged.
//!
//! The item is read every time, so a webhook gets every event published after its change was acknowledged.

use super::Registry;
use crate::Result;
use hookledger_core::event::routing::Subscriber;
use hookledger_core::id::WebhookId;
use hookledger_core::webhook::Webhook;
use hookledger_core::webhook::merchant::Merchant;
use hookledger_store::{Found, Key, Stored};
use parking_lot::Mutex;
use quick_cache::{Weighter, unsync::Cache};
use std::{collections::HashMap, sync::Arc};

const CACHE_BYTES: u64 = 32 << 20;
/// What the cache itself spends on an entry.
const ENTRY_BYTES: usize = 200;

type Subscribers = Arc<[Subscriber]>;

/// A merchant's list of webhooks, as just read.
pub(crate) struct Roster {
    merchant_id: String,
    version: String,
    webhooks: Vec<WebhookId>,
}

impl Roster {
    fn open(merchant_id: &str, found: &Found) -> Result<Self> {
        let merchant = found.open::<Merchant>(Key::merchant(merchant_id))?;
        Ok(Self {
            merchant_id: merchant_id.into(),
            version: merchant.as_ref().map(|merchant| merchant.version().into()).unwrap_or_default(),
            webhooks: merchant.iter().flat_map(|merchant| &merchant.members).map(|member| member.id).collect(),
        })
    }

    pub fn merchant_id(&self) -> &str {
        &self.merchant_id
    }

    pub fn len(&self) -> usize {
        self.webhooks.len()
    }
}

struct Cached {
    version: String,
    subscribers: Subscribers,
    bytes: usize,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<String, Cached> for ByBytes {
    fn weight(&self, merchant_id: &String, cached: &Cached) -> u64 {
        (ENTRY_BYTES + merchant_id.len() + cached.bytes) as u64
    }
}

pub(crate) struct Directory(Mutex<Cache<String, Cached, ByBytes>>);

impl Default for Directory {
    fn default() -> Self {
        Self(Mutex::new(Cache::with_weighter(10_000, CACHE_BYTES, ByBytes)))
    }
}

impl Directory {
    fn get(&self, roster: &Roster) -> Option<Subscribers> {
        let cache = self.0.lock();
        let current = cache.get(&roster.merchant_id).filter(|cached| cached.version == roster.version);
        current.map(|cached| cached.subscribers.clone())
    }

    /// An unreadable webhook is read again each time, since mending it need not change its merchant's item.
    fn put(&self, roster: &Roster, subscribers: Subscribers) {
        if !subscribers.is_empty() && !subscribers.iter().any(Subscriber::is_unreadable) {
            let bytes = subscribers.iter().map(Subscriber::bytes).sum();
            let cached = Cached { version: roster.version.clone(), subscribers, bytes };
            self.0.lock().insert(roster.merchant_id.clone(), cached);
        }
    }
}

impl Registry<'_> {
    /// A merchant whose item cannot be read fails alone.
    pub(crate) async fn rosters<'a>(&self, merchant_ids: Vec<&'a str>) -> Vec<(&'a str, Result<Roster>)> {
        let keys: Vec<_> = merchant_ids.iter().map(|id| Key::merchant(id)).collect();
        let found = self.store.documents(&keys).await;
        let roster = |id| Roster::open(id, found.as_ref().map_err(Clone::clone)?);
        merchant_ids.into_iter().map(|id| (id, roster(id))).collect()
    }

    /// By merchant id.
    pub(crate) async fn subscribers_of<'a>(&self, rosters: &'a [Roster]) -> Result<HashMap<&'a str, Subscribers>> {
        let (mut all, mut changed) = (HashMap::new(), Vec::new());
        for roster in rosters {
            match self.directory.get(roster) {
                Some(subscribers) => drop(all.insert(roster.merchant_id(), subscribers)),
                None => changed.push(roster),
            }
        }

        let keys: Vec<Key> = changed.iter().flat_map(|roster| &roster.webhooks).map(|id| (*id).into()).collect();
        let found = self.store.documents(&keys).await?;
        let subscriber = |id: &WebhookId| match found.open::<Webhook>(*id) {
            Ok(webhook) => webhook.map(|webhook| Subscriber::of(&webhook)),
            Err(_) => Some(Subscriber::unreadable(*id)),
        };
        for roster in changed {
            let subscribers: Subscribers = roster.webhooks.iter().filter_map(subscriber).collect();
            self.directory.put(roster, subscribers.clone());
            all.insert(roster.merchant_id(), subscribers);
        }
        Ok(all)
    }

    pub(crate) async fn webhooks_of(&self, merchant_id: &str) -> Result<Subscribers> {
        let roster = [self.rosters(vec![merchant_id]).await.remove(0).1?];
        Ok(self.subscribers_of(&roster).await?.into_values().next().unwrap_or_default())
    }

    /// Those that exist and can be read.
    pub(crate) async fn webhooks_by_id(&self, mut ids: Vec<WebhookId>) -> Result<HashMap<WebhookId, Stored<Webhook>>> {
        ids.sort_unstable();
        ids.dedup();
        Ok(self.store.get_all::<Webhook>(ids).await?.into_iter().map(|webhook| (webhook.id, webhook)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use hookledger_core::time::Time;
    use serde_json::json;

    #[test]
    fn the_cache_is_bounded_by_bytes_and_keeps_a_busy_merchant() {
        let mut webhook = Webhook::new("m".into(), Time::default());
        let words: Vec<_> = (0..500).map(|number| format!("w{number}")).collect();
        webhook.controls.filter = Some(json!({"word": words}).try_into().unwrap());
        let subscribers: Subscribers = vec![Subscriber::of(&webhook); 100].into();
        let roster =
            |number: usize| Roster { merchant_id: number.to_string(), version: "1".into(), webhooks: Vec::new() };

        let directory = Directory::default();
        for number in 0..200 {
            directory.put(&roster(number), subscribers.clone());
            assert!(directory.get(&roster(0)).is_some());
        }
        let kept = (0..200).filter(|number| directory.get(&roster(*number)).is_some()).count();
        assert!(kept > 1 && (kept * 100 * subscribers[0].bytes()) as u64 <= CACHE_BYTES, "{kept} were kept");
        assert!(kept < 200);
    }
}
