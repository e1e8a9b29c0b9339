//! Data that a release stored opens whole. `format-1.json` is a dump of both tables, and must never be rewritten.

use crate::prelude::*;
use hookledger_local::cloud::Call;

#[tokio::test]
async fn format_1_opens_and_its_unfinished_work_goes_on() {
    let saved: Value = serde_json::from_str(include_str!("format-1.json")).unwrap();
    let w = World::with(|options| {
        options.data_key = Some(text(&saved["data_key"]));
        options.admin_key = Some("format-1".into());
        options.parameters.insert("RetentionDays".into(), "3650".into());
    })
    .await;
    for (table, items) in saved["tables"].as_object().unwrap() {
        for item in items.as_array().unwrap() {
            let put = json!({"TableName": table, "Item": item}).to_string();
            w.stack
                .cloud
                .inspect_tables(&Call::new(Some("DynamoDB_20120810.PutItem"), "/", put.into(), 0))
                .await
                .unwrap();
        }
    }
    for (path, answer) in saved["answers"].as_object().unwrap() {
        assert_holds(&w.get(path).await.expect(200), answer, path);
    }

    // The saved URLs lead nowhere. Changing one opens its sealed credentials, which must still sign.
    let hook = Hook { id: text(&saved["webhook"]["id"]), secret: text(&saved["webhook"]["secret"]) };
    w.patch(&format!("/webhook/{}", hook.id), json!({"url": w.receiver.url("/m")})).await.expect(200);
    for (queue, body) in saved["messages"].as_object().unwrap() {
        let message = json!({"QueueUrl": queue, "MessageBody": body}).to_string();
        assert_eq!(
            w.stack.cloud.handle(&Call::new(Some("AmazonSQS.SendMessage"), "/", message.into(), 0)).await.status,
            200
        );
    }
    w.advance(time(&saved["saved_at"]).since(w.stack.cloud.now()).as_secs() + 3600).await;
    w.recover(&hook, json!({"reason": "endpoint_fixed"})).await;
    let requests = w.receiver.requests("/m");
    let mut arrived: Vec<_> = requests.iter().map(|request| text(&request.json()["event_id"])).collect();
    arrived.sort();
    assert_eq!(arrived, ["failed", "handed-over", "missed", "queued", "retrying"]);
    assert!(requests.iter().all(|request| request.is_signed_by(&hook.secret) && request.header("x-key") == "k"));
}

/// Later releases may add fields, and no more.
fn assert_holds(actual: &Value, saved: &Value, path: &str) {
    match saved {
        Value::Object(members) => {
            members.iter().for_each(|(name, value)| assert_holds(&actual[name], value, &format!("{path} {name}")))
        }
        Value::Array(items) => items.iter().enumerate().for_each(|(at, item)| assert_holds(&actual[at], item, path)),
        _ => assert_eq!(actual, saved, "{path}"),
    }
}
