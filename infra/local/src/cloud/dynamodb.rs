//! DynamoDB, by dynoxide, with every call's consumed capacity metered.

use super::{Answer, Call, Cloud, Reply, unsupported};
use crate::template::{Template, physical_name};
use anyhow::Result;
use dynoxide::{Database, DynoxideError};
use serde_json::json;
use std::path::Path;

pub(super) fn open(template: &Template, directory: Option<&Path>) -> Result<Database> {
    let database = match directory {
        Some(directory) => Database::new(&directory.join("tables.db").to_string_lossy())?,
        None => Database::memory()?,
    };
    database.enable_bulk_loading()?;
    for (id, properties) in template.of_type("AWS::DynamoDB::Table") {
        let mut request = properties.clone();
        request["TableName"] = json!(physical_name(id));
        if database.get_table_metadata(&physical_name(id))?.is_none() {
            database.create_table(serde_json::from_value(request.clone())?)?;
            if request.get("TimeToLiveSpecification").is_some() {
                database.update_time_to_live(serde_json::from_value(request)?)?;
            }
        }
    }
    Ok(database)
}

impl From<DynoxideError> for Reply {
    fn from(error: DynoxideError) -> Self {
        Self { status: error.status_code(), body: error.to_json().into() }
    }
}

impl Cloud {
    pub(super) fn dynamodb(&self, call: &Call) -> Answer {
        macro_rules! metered {
            ($module:ident::$request:ident, $units:ident) => {{
                let mut request: dynoxide::actions::$module::$request = serde_json::from_slice(&call.body)?;
                request.return_consumed_capacity = Some("TOTAL".into());
                let mut response = self.database.$module(request)?;
                self.meter.usage().$units += response.consumed_capacity.take().map_or(0.0, |consumed| consumed.units());
                Ok(Reply::json(&response))
            }};
        }
        match call.operation.as_str() {
            "BatchExecuteStatement" => metered!(batch_execute_statement::BatchExecuteStatementRequest, write_units),
            "ExecuteTransaction" => metered!(execute_transaction::ExecuteTransactionRequest, write_units),
            "UpdateItem" => metered!(update_item::UpdateItemRequest, write_units),
            "BatchGetItem" => metered!(batch_get_item::BatchGetItemRequest, read_units),
            "Query" => metered!(query::QueryRequest, read_units),
            "Scan" => metered!(scan::ScanRequest, read_units),
            _ => Err(unsupported(call)),
        }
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
