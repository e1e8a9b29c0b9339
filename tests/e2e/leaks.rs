//! Markers are planted in everything that must stay hidden, and then looked for.

use crate::prelude::*;
use aws_sdk_dynamodb::types::AttributeValue;
use hookledger_tests::world::LOGS;

/// Both tables as text, with whatever is compressed unpacked.
async fn dump(w: &World) -> String {
    let (dynamodb, mut dump) = (aws_sdk_dynamodb::Client::new(&w.stack.sdk), String::new());
    for table in ["LEDGER_TABLE", "AUDIT_TABLE"] {
        let items =
            dynamodb.scan().table_name(&w.stack.template.environment[table]).send().await.unwrap().items.unwrap();
        for value in items.into_iter().flat_map(|item| item.into_values()) {
            dump += &match value {
                AttributeValue::B(packed) => String::from_utf8(zstd::decode_all(packed.as_ref()).unwrap()).unwrap(),
                other => format!("{other:?}"),
            };
        }
    }
    dump
}

#[tokio::test]
async fn nothing_hidden_reaches_a_merchant_and_no_secret_reaches_staff_logs_or_tables() {
    let w = World::start().await;
    let headers = vec![("set-cookie", "MARK-cookie".into()), ("x-request-id", "MARK-header".into())];
    w.receiver.answers("/m", vec![Answer::Full { status: 404, headers, body: "MARK-body".into() }]);
    w.receiver.answers(
        "/token",
        vec![Answer::Full { status: 200, headers: vec![], body: r#"{"access_token":"MARK-token"}"#.into() }],
    );
    w.dns.point_at_loopback("mark-host.internal", 1);
    w.hook("_operations").await;
    let address = w.receiver.address;
    let settings = [
        json!({"url": format!("http://MARK-user:MARK-password@{address}/m?token=MARK-query"), "description": "MARK-description"}),
        json!({
            "url": format!("http://mark-host.internal:{}/m", address.port()),
            "headers": {"x-api-key": "MARK-custom"},
            "oauth2": {"token_url": w.receiver.url("/token?k=MARK-query"), "client_id": "c", "client_secret": "MARK-client"},
            "legacy_signature": {"style": "github", "secret": "MARK-legacy"},
        }),
    ];
    let mut secrets: Vec<_> = ["cookie", "body", "token", "user", "password", "query", "custom", "client", "legacy"]
        .map(|name| format!("MARK-{name}"))
        .into();
    let mut paths = vec!["/webhook".to_owned(), "/delivery".into(), "/health".into()];
    for settings in settings {
        let hook = w.hook_with("m", settings).await;
        let rotated = w.post(&format!("/webhook/{}/rotate-secret", hook.id), "").await.expect(200);
        secrets.extend([&hook.secret[6..], &text(&rotated["secret"])[6..]].map(str::to_owned));
        paths.push(format!("/webhook/{}", hook.id));
    }
    w.deliver("m").await;
    let operator = w.key("MARK-operator", "incident_owner", None).await;
    for row in w.all("/dispatch?merchant_id=m").await {
        let id = text(&row["id"]);
        operator.post(&format!("/dispatch/{id}/approval"), json!({"reason": "MARK-note"})).await.expect(201);
        operator
            .post(&format!("/dispatch/{id}/replay"), json!({"note": "MARK-note", "incident_id": "MARK-incident"}))
            .await
            .expect(202);
        paths.extend(
            ["/delivery/{}", "/delivery/{}/event", "/dispatch/{}", "/dispatch/{}/forensics"]
                .map(|path| path.replace("{}", &id)),
        );
    }
    w.settle().await;
    for request in w.receiver.requests("/m") {
        secrets.extend(request.header("webhook-signature").split(' ').map(|signature| signature[3..].to_owned()));
    }
    secrets.push(operator.key.clone().unwrap());
    let first = text(&w.all("/webhook?merchant_id=m").await[0]["id"]);
    operator.patch(&format!("/webhook/{first}/active"), json!({"is_actived": false})).await.expect(200);
    w.deliver("m").await;
    assert_eq!(w.all("/missed").await.len(), 1);
    paths.extend(["/audit", "/missed", "/unresolved"].map(String::from));

    let read_all = async |client: &hookledger_tests::client::Client| {
        futures::future::join_all(paths.iter().map(|path| client.get(path)))
            .await
            .into_iter()
            .map(|answer| answer.text)
            .collect::<String>()
    };
    let mut for_merchants: String =
        w.receiver.requests("/_operations").into_iter().map(|request| request.body).collect();
    for role in ["merchant", "merchant_admin"] {
        for_merchants += &read_all(&w.key(role, role, Some("m")).await).await;
    }
    let for_staff = read_all(&w).await;
    assert!(for_merchants.contains("stale_url") && for_merchants.contains("delivery.undeliverable"));
    for internal in
        ["MARK-header", "MARK-description", "MARK-operator", "MARK-note", "MARK-incident", "mark-host", "127.0.0.1"]
    {
        assert!(for_staff.contains(internal), "{internal} was not planted");
        assert!(!for_merchants.contains(internal), "a merchant can see {internal}");
    }

    let tables = dump(&w).await;
    let logs = String::from_utf8(LOGS.lock().clone()).unwrap();
    assert!(logs.contains(&paths[5][10..]) && tables.contains("MARK-note"));
    for (place, content) in
        [("a merchant's view", for_merchants), ("staff's view", for_staff), ("the logs", logs), ("the tables", tables)]
    {
        for secret in &secrets {
            assert!(!content.contains(secret), "{secret} is in {place}");
        }
    }
}

#[tokio::test]
async fn logs_are_json_with_ids_and_metrics_are_embedded() {
    let w = World::start().await;
    w.hook("m").await;
    let id = w.deliver("m").await;
    let logs = LOGS.lock().clone();
    let lines: Vec<Value> = serde_json::Deserializer::from_slice(&logs).into_iter().map(Result::unwrap).collect();
    let attempt = lines.iter().find(|line| line["delivery_id"] == *id).unwrap();
    assert!(attempt["request_id"].is_string() && attempt["status"] == "delivered");
    let metrics = lines.iter().find(|line| line["Delivered"].is_u64()).unwrap();
    assert_has(&metrics["_aws"]["CloudWatchMetrics"][0], json!({"Namespace": "hookledger", "Dimensions": [["Stack"]]}));
    assert_eq!(metrics["Stack"], "hookledger");
}
