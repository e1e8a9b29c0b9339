//! DynamoDB's protocol, answered by dynoxide.

use super::{Answer, Call, Cloud, Reply, unsupported};
use dynoxide::DynoxideError;
use dynoxide::actions::{self, vector_lifecycle::VectorIndexLifecycle};
use hookledger_core::time::HOUR;
use serde_json::json;

/// DynamoDB remembers a transaction's token for ten minutes. The SDK's retries come within seconds.
const REMEMBERED_TRANSACTIONS: usize = 1000;

impl From<DynoxideError> for Reply {
    fn from(error: DynoxideError) -> Self {
        Self { status: error.status_code(), body: error.to_json().into() }
    }
}

impl Cloud {
    /// What the service calls, with its consumed capacity metered.
    pub(super) async fn dynamodb(&self, call: &Call) -> Answer {
        macro_rules! metered {
            ($module:ident::$request:ident, $units:ident) => {{
                let mut request: actions::$module::$request = serde_json::from_slice(&call.body)?;
                request.return_consumed_capacity = Some("TOTAL".into());
                let mut response = self.tables.call(async |on| actions::$module::execute(on, request).await).await?;
                self.meter.usage().$units += response.consumed_capacity.take().map_or(0.0, |consumed| consumed.units());
                Reply::json(&response)
            }};
        }
        Ok(match call.operation.as_str() {
            "BatchExecuteStatement" => metered!(batch_execute_statement::BatchExecuteStatementRequest, write_units),
            "ExecuteTransaction" if self.transactions.lock().contains(&call.body) => Reply::json(&json!({})),
            "ExecuteTransaction" => {
                let reply = metered!(execute_transaction::ExecuteTransactionRequest, write_units);
                let mut applied = self.transactions.lock();
                applied.push_front(call.body.clone());
                applied.truncate(REMEMBERED_TRANSACTIONS);
                reply
            }
            "UpdateItem" => metered!(update_item::UpdateItemRequest, write_units),
            "BatchGetItem" => metered!(batch_get_item::BatchGetItemRequest, read_units),
            "Query" => metered!(query::QueryRequest, read_units),
            "Scan" => metered!(scan::ScanRequest, read_units),
            _ => return Err(unsupported(call)),
        })
    }

    /// What a person calls to look at the tables or change their items. It is not billed to the service.
    pub async fn inspect_tables(&self, call: &Call) -> Answer {
        macro_rules! plain {
            ($module:ident $(, $extra:expr)?) => {{
                let request = serde_json::from_slice(&call.body)?;
                Reply::json(&self.tables.call(async |on| actions::$module::execute(on, request $(, $extra)?).await).await?)
            }};
        }
        Ok(match call.operation.as_str() {
            "BatchExecuteStatement" => plain!(batch_execute_statement),
            "BatchGetItem" => plain!(batch_get_item),
            "BatchWriteItem" => plain!(batch_write_item),
            "DeleteItem" => plain!(delete_item),
            "DescribeTable" => plain!(describe_table, &VectorIndexLifecycle::new()),
            "DescribeTimeToLive" => plain!(describe_time_to_live),
            "ExecuteStatement" => plain!(execute_statement),
            "ExecuteTransaction" => plain!(execute_transaction),
            "GetItem" => plain!(get_item),
            "ListTables" => plain!(list_tables),
            "PutItem" => plain!(put_item),
            "Query" => plain!(query),
            "Scan" => plain!(scan),
            "TransactGetItems" => plain!(transact_get_items),
            "TransactWriteItems" => plain!(transact_write_items),
            "UpdateItem" => plain!(update_item),
            _ => return Err(unsupported(call)),
        })
    }

    /// TTL. It reads every item, so it runs at most once in an hour of the service's clock.
    pub(crate) async fn delete_expired_items(&self) -> anyhow::Result<()> {
        if self.now() < *self.tables.expired_at.lock() + HOUR {
            return Ok(());
        }
        *self.tables.expired_at.lock() = self.now();
        Ok(self.tables.call(async |on| dynoxide::ttl::sweep_expired_items(on).await).await.map(drop)?)
    }
}

trait Units {
    fn units(&self) -> f64;
}

impl Units for dynoxide::types::ConsumedCapacity {
    fn units(&self) -> f64 {
        self.capacity_units
    }
}

impl<T: Units> Units for Vec<T> {
    fn units(&self) -> f64 {
        self.iter().map(Units::units).sum()
    }
}
