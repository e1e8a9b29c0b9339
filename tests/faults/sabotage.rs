//! Removes a safeguard on the wire, so that the product needs no switch for it.

use hookledger_local::cloud::{Call, Cloud, Reply};
use hookledger_local::functions::Function;
use hookledger_local::network::{Lost, Network};
use hookledger_tests::faults::WatchedNetwork;
use serde_json::{Value, json};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Safeguard {
    /// An update no longer depends on the stamp that was read.
    ConditionalWrites,
    /// The sweeper's index looks empty.
    SweeperIndex,
    /// Entries that SQS refused inside a successful call pass for sent.
    ReadingBatchErrors,
}

pub struct Without(pub Option<Safeguard>, pub Arc<WatchedNetwork>);

#[async_trait::async_trait]
impl Network for Without {
    async fn carry(&self, caller: Option<Function>, mut call: Call, cloud: &Cloud) -> Result<Reply, Lost> {
        let body = || String::from_utf8_lossy(&call.body);
        match self.0 {
            Some(Safeguard::ConditionalWrites) => call.body = body().replace(" AND s=?", " AND sk<>?").into(),
            Some(Safeguard::SweeperIndex) if body().contains(r#""IndexName":"due""#) => {
                return Ok(Reply::json(&json!({})));
            }
            _ => {}
        }
        let hides_errors = self.0 == Some(Safeguard::ReadingBatchErrors) && call.operation == "SendMessageBatch";
        let reply = self.1.carry(caller, call, cloud).await?;
        if !hides_errors || reply.status != 200 {
            return Ok(reply);
        }
        let answer: Value = serde_json::from_slice(&reply.body).unwrap();
        let entries = ["Successful", "Failed"].into_iter().filter_map(|list| answer[list].as_array()).flatten();
        Ok(Reply::json(&json!({"Successful": entries.collect::<Vec<_>>()})))
    }
}
