//! Reads by key. All are strongly consistent.

use crate::document::{Document, Key, Stored, Table};
use crate::item::{Found, Item, WITHOUT_PAYLOAD};
use crate::{Result, Store, StoreError, pause};
use aws_sdk_dynamodb::types::{AttributeValue, KeysAndAttributes};
use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use hookledger_core::event::{Event, EventKey};
use std::collections::{HashMap, HashSet};

const MAX_KEYS: usize = 100;
const PARALLEL_CALLS: usize = 16;
const MAX_PARTIAL_ANSWERS: u32 = 6;

impl Store {
    /// The document, or `None` if there is none with that key. Fails if the item cannot be read.
    pub async fn get<T: Document>(&self, key: impl Into<Key>) -> Result<Option<Stored<T>>> {
        let key = key.into();
        self.documents(std::slice::from_ref(&key)).await?.open(key)
    }

    /// The documents that exist and can be read, in the order of their keys.
    pub async fn get_all<T: Document>(&self, keys: impl IntoIterator<Item: Into<Key>>) -> Result<Vec<Stored<T>>> {
        let keys: Vec<Key> = keys.into_iter().map(Into::into).collect();
        let found = self.documents(&keys).await?;
        Ok(keys.into_iter().filter_map(|key| found.readable(key)).collect())
    }

    /// Items of any kind, without their payloads. For callers that must tell an unreadable item from an absent one.
    pub async fn documents(&self, keys: &[Key]) -> Result<Found> {
        self.fetch(keys, Some(WITHOUT_PAYLOAD)).await
    }

    /// Items of any kind, with their payloads.
    pub async fn read(&self, keys: &[Key]) -> Result<Found> {
        self.fetch(keys, None).await
    }

    async fn fetch(&self, keys: &[Key], projection: Option<&str>) -> Result<Found> {
        if keys.is_empty() {
            return Ok(Found::default());
        }
        let mut seen = HashSet::with_capacity(keys.len());
        let distinct: Vec<&Key> = keys.iter().filter(|key| seen.insert(*key)).collect();
        let calls = distinct.chunk_by(|a, b| a.table == b.table).flat_map(|run| run.chunks(MAX_KEYS));
        let calls: Vec<_> = calls.map(|keys| self.fetch_chunk(keys, projection)).collect();
        let items: Vec<_> = stream::iter(calls).buffered(PARALLEL_CALLS).try_concat().await?;
        Ok(Found(items.into_iter().collect()))
    }

    /// Boxed, so that the SDK's large future is compiled once and not moved about by every caller.
    fn fetch_chunk<'a>(
        &'a self,
        keys: &'a [&Key],
        projection: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Vec<(Key, Item)>>> {
        Box::pin(async move {
            let (kind, table) = (keys[0].table, self.table(keys[0].table));
            let mut wanted: Vec<_> = keys.iter().map(|key| key_attributes(key)).collect();
            let mut items = Vec::with_capacity(keys.len());
            for round in 0..MAX_PARTIAL_ANSWERS {
                pause(round).await;
                let request = KeysAndAttributes::builder()
                    .set_keys(Some(wanted))
                    .consistent_read(true)
                    .set_projection_expression(projection.map(str::to_owned));
                let request = self.client.batch_get_item().request_items(table, request.build().expect("it has keys"));
                let output = request.send().await.map_err(StoreError::from_sdk)?;
                let found = output.responses.into_iter().flat_map(HashMap::into_values).flatten().map(Item);
                items.extend(found.map(|item| (item.key(kind), item)));
                wanted = output
                    .unprocessed_keys
                    .into_iter()
                    .flat_map(HashMap::into_values)
                    .flat_map(|left| left.keys)
                    .collect();
                if wanted.is_empty() {
                    return Ok(items);
                }
            }
            Err(StoreError::Throttled("some keys were left unread".into()))
        })
    }

    /// The events that share a merchant and an id, and differ in their CloudEvents source.
    pub async fn events_named(&self, key: EventKey, limit: i32) -> Result<Vec<Stored<Event>>> {
        let query = self.client.query().table_name(&self.ledger_table).consistent_read(true).limit(limit);
        let query = query.key_condition_expression("pk = :p").projection_expression(WITHOUT_PAYLOAD);
        let query = query.expression_attribute_values(":p", AttributeValue::S(Key::from(key).partition));
        let output = query.send().await.map_err(StoreError::from_sdk)?;
        Ok(output.items.into_iter().flatten().filter_map(|item| Item(item).open().ok()).collect())
    }

    /// One page of the whole ledger, and where the next starts. Only `hookledger repair` may scan.
    pub async fn scan(&self, after: Option<&Key>) -> Result<(Vec<(Key, Item)>, Option<Key>)> {
        let scan = self.client.scan().table_name(&self.ledger_table).consistent_read(true);
        let output =
            scan.set_exclusive_start_key(after.map(key_attributes)).send().await.map_err(StoreError::from_sdk)?;
        let items = output.items.into_iter().flatten().map(Item).map(|item| (item.key(Table::Ledger), item));
        Ok((items.collect(), output.last_evaluated_key.map(|key| Item(key).key(Table::Ledger))))
    }
}

pub(crate) fn key_attributes(key: &Key) -> HashMap<String, AttributeValue> {
    [("pk", &key.partition), ("sk", &key.sort)]
        .map(|(name, part)| (name.into(), AttributeValue::S(part.clone())))
        .into()
}
