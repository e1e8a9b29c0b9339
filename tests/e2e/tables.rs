//! The local DynamoDB keeps its promises, although its calls are committed in groups.

use crate::prelude::*;
use aws_sdk_dynamodb::types::AttributeValue;
use hookledger_local::cloud::Call;

fn insert(w: &World, key: &str) -> Value {
    let table = &w.stack.template.environment["LEDGER_TABLE"];
    json!({"Statement": format!("INSERT INTO \"{table}\" VALUE {{'pk':'{key}','sk':'-'}}")})
}

async fn transact(w: &World, token: &str, keys: [&str; 2]) -> u16 {
    let body = json!({"ClientRequestToken": token, "TransactStatements": keys.map(|key| insert(w, key))});
    let call = Call::new(Some("DynamoDB_20120810.ExecuteTransaction"), "/", body.to_string().into(), 0);
    w.stack.cloud.handle(&call).await.status
}

#[tokio::test]
async fn a_transaction_is_all_or_nothing_and_spares_the_calls_committed_with_it() {
    let w = World::start().await;
    let together = [("1", ["a", "b"]), ("2", ["c", "a"]), ("3", ["d", "e"])];
    let statuses = futures::future::join_all(together.map(|(token, keys)| transact(&w, token, keys))).await;
    assert_eq!(statuses, [200, 400, 200]);
    assert_eq!(transact(&w, "4", ["c", "f"]).await, 200, "the cancelled transaction left its first item");
    assert_eq!(transact(&w, "5", ["g", "b"]).await, 400, "the cancelled transaction undid the one before");
    assert_eq!(transact(&w, "1", ["a", "b"]).await, 200, "a repeated token must succeed again");
}

#[tokio::test]
async fn an_sdk_can_inspect_the_tables_and_is_not_billed() {
    let w = World::start().await;
    let hook = w.hook("m").await;
    let endpoint = text(&w.get("/_dev/info").await.expect(200)["dynamodb_endpoint"]);
    let tls = hookledger_transport::tls_config(None).unwrap();
    let config =
        w.stack.sdk.to_builder().endpoint_url(endpoint).http_client(hookledger_runtime::aws::http_client(&tls));
    let (sdk, before) = (aws_sdk_dynamodb::Client::new(&config.build()), w.stack.cloud.meter.read());

    let table = &w.stack.template.environment["LEDGER_TABLE"];
    assert!(sdk.list_tables().send().await.unwrap().table_names().contains(table));
    let described = sdk.describe_table().table_name(table).send().await.unwrap().table.unwrap();
    assert_eq!(described.global_secondary_indexes().len(), 4);
    let get = sdk.get_item().table_name(table).key("pk", AttributeValue::S(hook.id));
    let item = get.key("sk", AttributeValue::S("-".into())).send().await.unwrap().item.unwrap();
    assert!(sdk.scan().table_name(table).send().await.unwrap().items().contains(&item));
    assert_eq!(w.stack.cloud.meter.read().read_units, before.read_units);
}

#[tokio::test]
async fn ttl_follows_the_local_clock() {
    let w = World::start().await;
    w.hook("m").await;
    let event = json!({"merchant_id": "m", "event": "t", "id": "1", "data": 1});
    w.post("/event", &event).await.expect(202);
    w.advance(36 * 86_400).await;
    w.post("/event", &event).await.problem(409, "event_expired");
    w.advance(24 * 86_400).await;
    w.get("/event?merchant_id=m&id=1").await.problem(404, "not_found");
    assert_eq!(w.post("/event", &event).await.expect(202)["duplicate"], false);
}
