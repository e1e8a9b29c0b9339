//! The list of all deliveries, across webhooks.
//!
//! An index would cost a write unit for every delivery. A journal entry names a whole batch for one write unit.

use crate::document::{Document, Key, Placement, Table};
use crate::page::{Entry, Page, Window};
use crate::partition::{Partition, SHARDS};
use crate::{Result, Store};
use futures::future::try_join_all;
use hookledger_core::delivery::Delivery;
use hookledger_core::id::{DeliveryId, Uid};
use hookledger_core::time::{SECOND, Time};
use serde::{Deserialize, Serialize};
use std::{cmp::Reverse, collections::BTreeSet};

const MAX_DELIVERIES: usize = 200;
const MAX_ROUNDS: usize = 8;

/// Deliveries created within one second, filed under the newest of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Journal {
    #[serde(rename = "o")]
    order: Uid,
    #[serde(rename = "rows")]
    deliveries: Vec<Uid>,
    #[serde(rename = "x")]
    expires_at: Time,
}

impl Journal {
    /// The journal entries that list these deliveries. Write them no later than the deliveries: a list skips an id that
    /// has no delivery, and shows a repeated one once.
    pub fn of<'a>(deliveries: impl IntoIterator<Item = &'a Delivery>) -> Vec<Self> {
        let mut deliveries: Vec<_> = deliveries.into_iter().collect();
        deliveries.sort_by_key(|delivery| Reverse(delivery.id));
        let mut journals: Vec<Self> = Vec::new();
        for delivery in deliveries {
            match journals.last_mut() {
                Some(last)
                    if last.deliveries.len() < MAX_DELIVERIES
                        && last.order.time().since(delivery.created_at()) < SECOND =>
                {
                    last.deliveries.push(delivery.id.0);
                }
                _ => {
                    let order = Uid::random().at(delivery.created_at());
                    journals.push(Self {
                        order,
                        deliveries: vec![delivery.id.0],
                        expires_at: delivery.event.expires_at,
                    });
                }
            }
        }
        journals
    }
}

impl Document for Journal {
    fn key(&self) -> Key {
        Key::ledger(partition(self.order.shard(SHARDS)).name, self.order)
    }

    fn placement(&self) -> Placement {
        Placement::expiring(self.expires_at)
    }
}

fn partition(shard: u8) -> Partition {
    Partition { table: Table::Ledger, index: None, name: format!("journal#{shard}") }
}

impl Store {
    /// Deliveries of every webhook, newest first.
    pub async fn all_deliveries(&self, window: Window, limit: usize) -> Result<Page> {
        // An entry filed up to a second after the window can still name deliveries inside it.
        let filed = Window::during(window.first.time(), window.last.time() + SECOND);
        let mut unread: Vec<_> = Partition::all(partition).into_iter().map(|partition| (partition, filed)).collect();
        let mut deliveries = BTreeSet::new();
        let mut share = 2 + limit / usize::from(SHARDS);
        for _ in 0..MAX_ROUNDS {
            // Only an entry filed at or after the page's last delivery can still add to the page.
            let needed_from =
                deliveries.iter().rev().nth(limit).map_or(Time::default(), |delivery: &Uid| delivery.time());
            unread.retain(|(_, window)| window.last.time() >= needed_from);
            let queries: Vec<_> =
                unread.iter().map(|(partition, window)| self.query(partition, *window, share)).collect();
            let mut answers = try_join_all(queries).await?.into_iter();
            for (partition, filed) in std::mem::take(&mut unread) {
                let items = answers.next().unwrap_or_default();
                let journals = items.iter().filter_map(|item| item.open::<Journal>().ok());
                deliveries.extend(
                    journals.flat_map(|journal| journal.value.deliveries).filter(|delivery| window.contains(*delivery)),
                );
                let last = items.get(share - 1).and_then(|last| last.text("sk").parse().ok());
                unread.extend(last.map(|last| (partition, filed.after(Some(last)))));
            }
            share *= 3;
        }
        let entries =
            deliveries.into_iter().rev().take(limit + 1).map(|order| Entry { order, key: DeliveryId(order).into() });
        Ok(Page::cut(entries.collect(), limit))
    }
}
