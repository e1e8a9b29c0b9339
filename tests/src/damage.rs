//! Makes stored items unreadable, as a later release or a bad restore would.

use crate::client::text;
use crate::world::World;
use hookledger_local::cloud::Call;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug)]
pub enum Damage {
    LaterFormat,
    CutDocument,
    OtherDocument,
    NotCompressed,
    Payload,
}

/// A stored item, as DynamoDB holds it.
#[derive(Clone, Debug)]
pub struct Item {
    pub table: String,
    pub attributes: Value,
}

impl Item {
    /// Its partition key.
    pub fn key(&self) -> String {
        text(&self.attributes["pk"]["S"])
    }

    pub fn has_payload(&self) -> bool {
        self.attributes.get("p").is_some()
    }

    pub fn damaged(&self, damage: Damage) -> Self {
        let (name, value) = match damage {
            Damage::LaterFormat => ("v", json!({"N": "999"})),
            Damage::CutDocument => ("d", json!({"S": "{"})),
            Damage::OtherDocument => ("d", json!({"S": "[]"})),
            Damage::NotCompressed => ("d", json!({"B": "AAAA"})),
            Damage::Payload => ("p", json!({"B": "AAAA"})),
        };
        let mut item = self.clone();
        item.attributes[name] = value;
        item
    }
}

impl World {
    /// Everything in both tables, in the order of the keys.
    pub async fn items(&self) -> Vec<Item> {
        let mut items = Vec::new();
        for table in ["LEDGER_TABLE", "AUDIT_TABLE"].map(|name| &self.stack.template.environment[name]) {
            let scan = self.call_tables("Scan", json!({"TableName": table})).await;
            let all = scan["Items"].as_array().unwrap().iter();
            items.extend(all.map(|attributes| Item { table: table.clone(), attributes: attributes.clone() }));
        }
        items.sort_by_key(Item::key);
        items
    }

    pub async fn put_item(&self, item: &Item) {
        self.call_tables("PutItem", json!({"TableName": item.table, "Item": item.attributes})).await;
    }

    /// Damages every item whose partition key starts with `prefix`. For a payload, those that have one.
    pub async fn damage(&self, prefix: &str, damage: Damage) {
        let mut items = self.items().await;
        items.retain(|item| item.key().starts_with(prefix));
        items.retain(|item| item.has_payload() || !matches!(damage, Damage::Payload));
        assert!(!items.is_empty(), "no item starts with {prefix}");
        for item in items {
            self.put_item(&item.damaged(damage)).await;
        }
    }

    async fn call_tables(&self, operation: &str, request: Value) -> Value {
        let call = Call::new(Some(&format!("DynamoDB_20120810.{operation}")), "/", request.to_string().into(), 0);
        serde_json::from_slice(&self.stack.cloud.inspect_tables(&call).await.unwrap().body).unwrap()
    }
}
