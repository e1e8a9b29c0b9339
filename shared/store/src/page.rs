//! Lists: one ordered page out of many partitions.

use crate::document::Key;
use crate::item::Item;
use crate::partition::Partition;
use crate::{Result, Store, StoreError};
use aws_sdk_dynamodb::types::AttributeValue;
use futures::{StreamExt, TryStreamExt, stream};
use hookledger_core::id::Uid;
use hookledger_core::time::Time;

const PARALLEL_QUERIES: usize = 32;

/// A stretch of a list, both ends included, and the direction in which to read it.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub first: Uid,
    pub last: Uid,
    pub newest_first: bool,
}

impl Window {
    /// The whole list, newest first.
    pub const ALL: Self = Self::between(Uid::MIN, Uid::MAX);

    /// The positions from `first`, the lowest, to `last`, read newest first.
    pub const fn between(first: Uid, last: Uid) -> Self {
        Self { first, last, newest_first: true }
    }

    /// Everything from `from` to `to`, both included, read newest first.
    pub fn during(from: Time, to: Time) -> Self {
        Self::between(Uid::first_at(from), Uid::last_at(to))
    }

    /// The same stretch, read from its oldest entry.
    pub fn oldest_first(self) -> Self {
        Self { newest_first: false, ..self }
    }

    /// What is left once everything up to `cursor` has been read.
    pub fn after(self, cursor: Option<Uid>) -> Self {
        match cursor {
            Some(cursor) if self.newest_first => Self { last: self.last.min(cursor.previous()), ..self },
            Some(cursor) => Self { first: self.first.max(cursor.next()), ..self },
            None => self,
        }
    }

    /// Whether that position lies in the stretch.
    pub fn contains(self, order: Uid) -> bool {
        (self.first..=self.last).contains(&order)
    }
}

/// A document's position in a list, and the key to read it by.
#[derive(Clone, Debug)]
pub struct Entry {
    pub order: Uid,
    pub key: Key,
}

/// One page of a list. It holds only keys, and an index can lag, so check each document after reading it.
#[derive(Debug, Default)]
pub struct Page {
    pub entries: Vec<Entry>,
    /// Where to go on, unless the list ends here.
    pub cursor: Option<Uid>,
}

impl Page {
    /// The first `limit` of `entries`, which are in order.
    pub fn cut(mut entries: Vec<Entry>, limit: usize) -> Self {
        let more = entries.len() > limit;
        entries.truncate(limit);
        Self { cursor: entries.last().filter(|_| more).map(|entry| entry.order), entries }
    }

    /// The keys of its entries, in order.
    pub fn keys(&self) -> Vec<Key> {
        self.entries.iter().map(|entry| entry.key.clone()).collect()
    }
}

impl Store {
    /// Reads one page of up to `limit` entries from the partitions, merged in order. It takes a fair share from each,
    /// then goes back only to those that could hold more of the page.
    pub async fn page(&self, partitions: &[Partition], window: Window, limit: usize) -> Result<Page> {
        let wanted = limit + 1;
        let share = wanted.min(2 * wanted / partitions.len().max(1) + 2);
        let rank = |order: Uid| {
            if window.newest_first { !order.number() } else { order.number() }
        };

        let heads = self.query_each(partitions.iter().map(|partition| (partition, window)).collect(), share).await?;
        let mut entries = heads.concat();
        entries.sort_by_key(|entry| rank(entry.order));
        let frontier = entries.get(limit).map_or(u128::MAX, |entry| rank(entry.order));
        let unfinished = partitions.iter().zip(&heads).filter_map(|(partition, head)| {
            let last = head.get(share - 1).filter(|last| rank(last.order) < frontier)?;
            Some((partition, window.after(Some(last.order))))
        });
        entries.extend(self.query_each(unfinished.collect(), wanted - share).await?.concat());
        entries.sort_by_key(|entry| rank(entry.order));
        // A document that is moving between partitions can show in both.
        entries.dedup_by_key(|entry| entry.order);
        Ok(Page::cut(entries, limit))
    }

    async fn query_each(&self, queries: Vec<(&Partition, Window)>, limit: usize) -> Result<Vec<Vec<Entry>>> {
        let queries: Vec<_> =
            queries.into_iter().map(|(partition, window)| self.entries(partition, window, limit)).collect();
        stream::iter(queries).buffered(PARALLEL_QUERIES).try_collect().await
    }

    async fn entries(&self, partition: &Partition, window: Window, limit: usize) -> Result<Vec<Entry>> {
        let sort = partition.index.map_or("sk", |index| index.attributes().1);
        let entry = |item: Item| Some(Entry { order: item.text(sort).parse().ok()?, key: item.key(partition.table) });
        Ok(self.query(partition, window, limit).await?.into_iter().filter_map(entry).collect())
    }

    /// Exactly `limit` items, unless the window holds fewer.
    pub(crate) async fn query(&self, partition: &Partition, window: Window, limit: usize) -> Result<Vec<Item>> {
        let (key, sort) = partition.index.map_or(("pk", "sk"), |index| index.attributes());
        let (mut items, mut start) = (Vec::new(), None);
        while window.first <= window.last && items.len() < limit {
            let output = self
                .client
                .query()
                .table_name(self.table(partition.table))
                .set_index_name(partition.index.map(|index| index.name().into()))
                .consistent_read(partition.index.is_none())
                .key_condition_expression(format!("{key} = :p AND {sort} BETWEEN :a AND :b"))
                .expression_attribute_values(":p", AttributeValue::S(partition.name.clone()))
                .expression_attribute_values(":a", AttributeValue::S(window.first.to_string()))
                .expression_attribute_values(":b", AttributeValue::S(window.last.to_string()))
                .scan_index_forward(!window.newest_first)
                .limit((limit - items.len()) as i32)
                .set_exclusive_start_key(start)
                .send()
                .await
                .map_err(StoreError::from_sdk)?;
            items.extend(output.items.into_iter().flatten().map(Item));
            start = output.last_evaluated_key;
            if start.is_none() {
                break;
            }
        }
        Ok(items)
    }
}
