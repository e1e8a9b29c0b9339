//! Webhook management: settings, the address guard, credentials, rotation and import.

use crate::prelude::*;

const SECRET: &str = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz";

#[tokio::test]
async fn forbidden_urls_are_refused_when_saved() {
    let w = World::with_networks("none").await;
    let hook = w.hook_with("m", json!({"url": " HTTPS://Example.com/in#part "})).await;
    assert_eq!(w.webhook(&hook).await["url"], "https://example.com/in");
    let forbidden = [
        "http://example.com/",
        "ftp://example.com/",
        "https://127.0.0.1/",
        "https://localhost/",
        "https://2130706433/",
        "https://[::ffff:7f00:1]/",
        "https://[64:ff9b::7f00:1]/",
        "https://[2002:7f00:1::]/",
        "http://example.com:x@127.0.0.1/",
        "https://example.com:x@127.0.0.1/",
    ];
    for url in forbidden {
        w.post("/webhook", json!({"merchant_id": "m", "url": url})).await.problem(422, "forbidden_url");
        w.patch(&format!("/webhook/{}", hook.id), json!({"url": url})).await.problem(422, "forbidden_url");
    }
    for url in ["example.com/in", "", "https://example.com/a\r\nb"] {
        w.post("/webhook", json!({"merchant_id": "m", "url": url})).await.problem(422, "invalid_url");
    }
}

#[tokio::test]
async fn plain_http_is_accepted_only_into_an_allowed_network() {
    let w = World::start().await;
    let settings = json!({"merchant_id": "m", "url": "http://hooks.example.com/"});
    w.post("/webhook", &settings).await.problem(422, "forbidden_url");
    w.dns.point_at_loopback("hooks.example.com", 1);
    w.post("/webhook", &settings).await.expect(201);
}

#[tokio::test]
async fn bad_settings_name_their_field() {
    let w = World::start().await;
    let oauth2 = |url| json!({"token_url": url, "client_id": "c", "client_secret": "s"});
    let cases = [
        ("colour", json!("red")),
        ("merchant_id", json!("")),
        ("secret", json!("hunter2")),
        ("events", json!([])),
        ("events", json!("*")),
        ("events", json!(["*.paid"])),
        ("client_error_retries", json!(5)),
        ("client_error_retries", json!(-1)),
        ("body", json!("xml")),
        ("honor_retry_after", json!("maybe")),
        ("rate_limit", json!({"count": 0, "per_seconds": 1})),
        ("rate_limit", json!({"count": 1})),
        ("filter", json!({"a": "b"})),
        ("filter", json!({"a": [{"regex": "b"}]})),
        ("headers", json!({"Webhook-Signature": "hunter2"})),
        ("headers", json!({"Host": "hunter2"})),
        ("headers", json!({"x-a": "hunter2\r\nx-b: 1"})),
        ("headers", json!({"x a": "hunter2"})),
        ("headers", json!("x-a: hunter2")),
        ("oauth2", oauth2("https://10.0.0.1/token")),
        ("legacy_signature", json!({"style": "paypal", "secret": "hunter2"})),
        ("legacy_signature", json!({"style": "svix", "secret": "hunter2!"})),
    ];
    for (field, value) in cases {
        let mut settings = json!({"merchant_id": "m", "url": w.receiver.url("/m")});
        settings[field] = value;
        let detail = text(&w.post("/webhook", &settings).await.expect(422)["detail"]);
        assert!(detail.contains(field) && !detail.contains("hunter2"), "{settings}: {detail}");
    }
    let clash = json!({"merchant_id": "m", "url": w.receiver.url("/m"), "oauth2": oauth2(&w.receiver.url("/t")), "headers": {"Authorization": "x"}});
    assert!(w.post("/webhook", clash).await.problem(422, "invalid_field").contains("authorization"));
    assert_eq!(w.all("/webhook").await.len(), 0);
}

#[tokio::test]
async fn url_credentials_are_sent_never_shown_and_survive_being_sent_back_masked() {
    let w = World::start().await;
    let hook =
        w.hook_with("m", json!({"url": format!("http://user:p%40ss@{}/m?token=t0k&bare", w.receiver.address)})).await;
    let (path, shown) = (format!("/webhook/{}", hook.id), text(&w.webhook(&hook).await["url"]));
    assert_eq!(shown, format!("http://***@{}/m?token=***&***", w.receiver.address));
    assert_eq!(w.patch(&path, json!({"url": shown, "description": "d"})).await.expect(200)["description"], "d");
    w.patch(&path, json!({"url": shown.replace("/m?", "/n?")})).await.problem(422, "invalid_url");
    assert_eq!(w.patch(&path, json!({"description": null})).await.expect(200)["description"], json!(null));

    let id = w.deliver("m").await;
    let request = &w.receiver.requests("/m")[0];
    assert_eq!((request.header("authorization"), request.query.as_str()), ("Basic dXNlcjpwQHNz", "token=t0k&bare"));
    assert_eq!(w.delivery(&id).await["webhook_url"], "http://***/m?token=***&***");
}

#[tokio::test]
async fn during_a_rotation_both_secrets_sign() {
    let w = World::start().await;
    let hook = w.hook_with("m", json!({"secret": SECRET})).await;
    let rotate =
        async |body| text(&w.post(&format!("/webhook/{}/rotate-secret", hook.id), body).await.expect(200)["secret"]);
    let signers = async |secrets: [&str; 2]| {
        w.deliver("m").await;
        secrets.map(|secret| w.receiver.requests("/m").last().unwrap().is_signed_by(secret))
    };
    let second = rotate(json!({})).await;
    w.advance(86_000).await;
    assert_eq!(signers([SECRET, &second]).await, [true, true]);
    w.advance(400).await;
    assert_eq!(signers([SECRET, &second]).await, [false, true]);
    let third = rotate(json!({"grace_seconds": 0})).await;
    assert_eq!(signers([&second, &third]).await, [false, true]);
    assert_eq!(w.all("/audit?action=webhook.secret_rotated").await.len(), 2);
}

#[tokio::test]
async fn a_test_sends_the_usual_envelope_and_leaves_no_trace() {
    let w = World::start().await;
    w.receiver.statuses("/m", &[404]);
    let hook = w.hook("m").await;
    let result =
        w.post(&format!("/webhook/{}/test", hook.id), r#"{"event":"ping","data":{"f":1.10}}"#).await.expect(200);
    assert_has(&result, json!({"ok": false, "response_code": 404, "error_class": "stale_url"}));
    w.advance(3600).await;
    let [request] = &w.receiver.requests("/m")[..] else { panic!("a test is not retried") };
    assert!(request.body.ends_with(r#""attempt":1,"data":{"f":1.10}}"#) && request.json()["event"] == "ping");
    assert_eq!((w.all("/dispatch").await.len(), &w.webhook(&hook).await["consecutive_failures"]), (0, &json!(0)));
}

#[tokio::test]
async fn an_import_is_repeatable_and_a_legacy_secret_must_be_rotated() {
    let w = World::start().await;
    let entry = |id: &str, secret: &str| json!({"merchant_id": "m", "url": w.receiver.url("/m"), "external_id": id, "secret": secret});
    let webhooks = json!([entry("good", SECRET), entry("old", "plain"), {"merchant_id": "m"}]);
    w.post("/webhook/import", json!({"webhooks": webhooks, "dry_run": true})).await.expect(200);
    let mut results = Vec::new();
    for created in [true, false] {
        results = w.post("/webhook/import", json!({"webhooks": webhooks})).await.expect(200)["data"]
            .as_array()
            .unwrap()
            .clone();
        assert_eq!(column(&results, "created"), json!([created, created, null]));
        assert_eq!(column(&results, "disabled_reason"), json!([null, "legacy-secret-rotation-required", null]));
        assert_eq!(column(&results, "secret"), json!([null, null, null]));
        assert_eq!(results[2]["detail"], "`url` is missing");
    }
    assert_eq!(w.all("/webhook").await.len(), 2);
    w.post("/webhook", entry("good", SECRET)).await.problem(409, "external_id_taken");

    let old = format!("/webhook/{}", text(&results[1]["id"]));
    w.patch(&format!("{old}/active"), json!({"is_actived": true})).await.problem(409, "secret_rotation_required");
    w.post(&format!("{old}/rotate-secret"), json!({"secret": SECRET})).await.expect(200);
    w.patch(&format!("{old}/active"), json!({"is_actived": true})).await.expect(200);
    w.deliver("m").await;
    assert_eq!(w.receiver.requests("/m").iter().filter(|request| request.is_signed_by(SECRET)).count(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn webhooks_created_at_once_are_all_counted_and_all_get_the_next_event() {
    let w = World::start().await;
    w.deliver("m").await;
    futures::future::join_all((0..30).map(|_| w.hook("m"))).await;
    w.deliver("m").await;
    assert_eq!(w.receiver.count("/m"), 30);
    assert_eq!(w.get("/summary").await.expect(200)["webhooks"]["active"], 30);
    assert_eq!(w.all("/webhook?merchant_id=m&limit=7").await, w.all("/webhook?limit=11").await);
}
