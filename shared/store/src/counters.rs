//! Hourly counters of attempts, added once per batch.

use crate::document::{Key, Table};
use crate::item::{FORMAT_VERSION, deletion_time};
use crate::page::Window;
use crate::partition::{Partition, SHARDS};
use crate::read::key_attributes;
use crate::{Result, Store, StoreError};
use aws_sdk_dynamodb::types::AttributeValue;
use futures::future::{BoxFuture, try_join_all};
use hookledger_core::attempt::counters::AttemptCounters;
use hookledger_core::id::Uid;
use hookledger_core::time::{HOUR, Time};
use std::collections::BTreeMap;

fn partition(shard: u8) -> Partition {
    Partition { table: Table::Ledger, index: None, name: format!("tally#{shard}") }
}

impl Store {
    /// Adds to the counters of the hour that `now` is in. A call that the SDK retries is not added twice, unless
    /// another call wrote the same item in between.
    pub fn add_counters<'a>(
        &'a self,
        counters: &'a AttemptCounters,
        now: Time,
        expires_at: Time,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let token = Uid::random();
            let key = Key::ledger(partition(token.shard(SHARDS)).name, Uid::first_at(now.floor(HOUR)));
            let mut update =
                self.client.update_item().table_name(&self.ledger_table).set_key(Some(key_attributes(&key)));
            let mut additions = Vec::new();
            for (at, (name, count)) in counters.0.iter().enumerate() {
                additions.push(format!("n_{name} :n{at}"));
                update = update.expression_attribute_values(format!(":n{at}"), AttributeValue::N(count.to_string()));
            }
            let update = update
                .update_expression(format!("SET v = :v, s = :s, x = :x ADD {}", additions.join(", ")))
                .condition_expression("attribute_not_exists(s) OR s <> :s")
                .expression_attribute_values(":v", AttributeValue::N(FORMAT_VERSION.into()))
                .expression_attribute_values(":s", AttributeValue::S(token.to_string()))
                .expression_attribute_values(":x", deletion_time(expires_at));
            match update.send().await {
                Err(error)
                    if !error.as_service_error().is_some_and(|error| error.is_conditional_check_failed_exception()) =>
                {
                    Err(StoreError::from_sdk(error))
                }
                _ => Ok(()),
            }
        })
    }

    /// The hours between two times that had any attempt.
    pub async fn counters_by_hour(&self, from: Time, to: Time) -> Result<BTreeMap<Time, AttemptCounters>> {
        let (partitions, window) = (Partition::all(partition), Window::during(from, to));
        let hours = (to.since(from).as_secs() / HOUR.as_secs()) as usize + 2;
        let queries: Vec<_> = partitions.iter().map(|partition| self.query(partition, window, hours)).collect();
        let mut counters_by_hour = BTreeMap::<Time, AttemptCounters>::new();
        for item in try_join_all(queries).await?.into_iter().flatten() {
            let counters =
                counters_by_hour.entry(item.text("sk").parse::<Uid>().unwrap_or_default().time()).or_default();
            for (name, value) in &item.0 {
                if let (Some(name), Ok(count)) = (name.strip_prefix("n_"), value.as_n()) {
                    counters.add(name, count.parse().unwrap_or_default());
                }
            }
        }
        Ok(counters_by_hour)
    }
}
