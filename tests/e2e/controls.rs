//! The optional controls of a webhook.

use crate::prelude::*;
use hookledger_core::time::{HOUR, MINUTE};

#[tokio::test]
async fn at_one_a_minute_four_of_five_wait_and_spend_no_attempt() {
    let w = World::start().await;
    w.hook_with("m", json!({"rate_limit": {"count": 1, "per_seconds": 60}})).await;
    w.publish_many("m", 5).await;
    w.settle().await;
    assert_eq!(column(&w.all("/dispatch?status=pending").await, "attempts"), json!([0, 0, 0, 0]));
    for sent in 1..5 {
        w.advance(45).await;
        assert_eq!(w.receiver.count("/m"), sent);
        w.advance(17).await;
    }
    assert_eq!(column(&w.all("/dispatch?status=success").await, "attempts"), json!([1, 1, 1, 1, 1]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_limit_holds_across_senders_and_after_a_long_pause_and_lifting_it_frees_the_backlog() {
    let w = World::start().await;
    let hook = w.hook_with("m", json!({"rate_limit": {"count": 25, "per_seconds": 600}})).await;
    w.publish_many("m", 300).await;
    w.settle().await;
    assert_eq!(w.receiver.count("/m"), 25);
    w.advance(86_400).await;
    assert_eq!(w.receiver.count("/m"), 50);
    w.patch(&format!("/webhook/{}", hook.id), json!({"rate_limit": null})).await.expect(200);
    w.advance(2).await;
    assert_eq!(w.receiver.count("/m"), 300);

    // The old line is gone, so the same limit again holds nothing behind it.
    w.patch(&format!("/webhook/{}", hook.id), json!({"rate_limit": {"count": 25, "per_seconds": 600}}))
        .await
        .expect(200);
    w.advance(600).await;
    w.deliver("m").await;
    assert_eq!(w.receiver.count("/m"), 301);
    w.advance(86_400).await;
    assert_eq!(w.receiver.count("/m"), 301);
}

#[tokio::test]
async fn retry_after_is_never_early_is_capped_and_nonsense_is_ignored() {
    let w = World::start().await;
    let date = (w.stack.cloud.now() + HOUR).format("%a, %d %b %Y %T GMT");
    let cases = [
        (true, 429, "120", 2 * MINUTE),
        (true, 503, date.as_str(), HOUR),
        (true, 503, "5", MINUTE),
        (true, 429, "99999999999999999999999", 2 * HOUR),
        (true, 429, "-1", MINUTE),
        (true, 429, "abc", MINUTE),
        (true, 429, "1e30", MINUTE),
        (true, 500, "120", MINUTE),
        (false, 429, "120", MINUTE),
    ];
    for (at, (honor, status, header, wait)) in cases.into_iter().enumerate() {
        w.receiver.answers(
            &format!("/{at}"),
            vec![Answer::Full { status, headers: vec![("retry-after", header.into())], body: String::new() }],
        );
        w.hook_with(&at.to_string(), json!({"honor_retry_after": honor})).await;
        let attempt = &w.delivery(&w.deliver(&at.to_string()).await).await["attempts"][0];
        let next = time(&attempt["next_retry_at"]);
        if header == date {
            assert_eq!(next.format("%a, %d %b %Y %T GMT"), date);
        } else {
            assert_eq!(next.since(time(&attempt["updated_at"])), wait, "{header}");
        }
    }
}

#[tokio::test]
async fn a_filter_lets_only_matching_payloads_through() {
    let w = World::start().await;
    let hook = w.hook_with("m", json!({"filter": {"amount": [{"numeric": [">", 100]}]}})).await;
    let publish = async |amount: u32| {
        w.post("/event", json!({"merchant_id": "m", "event": "t", "id": amount, "data": {"amount": amount}})).await
    };
    publish(100).await.expect(202);
    publish(101).await.expect(202);
    w.patch(&format!("/webhook/{}", hook.id), json!({"filter": null})).await.expect(200);
    publish(99).await.expect(202);
    w.recover(&hook, json!({})).await;
    let mut arrived: Vec<_> =
        w.receiver.requests("/m").iter().map(|request| text(&request.json()["event_id"])).collect();
    arrived.sort();
    assert_eq!(arrived, ["101", "99"]);
}

#[tokio::test]
async fn custom_headers_are_sent_and_a_masked_value_keeps_the_stored_one() {
    let w = World::start().await;
    let hook = w.hook_with("m", json!({"headers": {"X-Api-Key": "k1", "Authorization": "Token t"}})).await;
    assert_eq!(w.webhook(&hook).await["headers"], json!({"authorization": "***", "x-api-key": "***"}));
    w.patch(&format!("/webhook/{}", hook.id), json!({"headers": {"x-api-key": "***", "x-new": "n"}})).await.expect(200);
    w.deliver("m").await;
    assert_eq!(
        ["x-api-key", "x-new", "authorization"].map(|name| w.receiver.requests("/m")[0].header(name).to_owned()),
        ["k1", "n", ""]
    );
}

#[tokio::test]
async fn an_oauth_token_is_cached_and_refreshed_after_a_401_or_when_it_expires() {
    let w = World::start().await;
    let mut issued = 0;
    w.receiver.script("/token", move |_| {
        issued += 1;
        Answer::Full {
            status: 200,
            headers: vec![],
            body: json!({"access_token": format!("t{issued}"), "expires_in": 600}).to_string(),
        }
    });
    let oauth2 =
        json!({"token_url": w.receiver.url("/token"), "client_id": "id", "client_secret": "s e", "scope": "a b"});
    w.hook_with("m", json!({"oauth2": oauth2})).await;
    w.publish_many("m", 12).await;
    w.settle().await;
    let [asked] = &w.receiver.requests("/token")[..] else { panic!("one token serves them all") };
    assert_eq!(
        (asked.header("authorization"), asked.body.as_str()),
        ("Basic aWQ6cytl", "grant_type=client_credentials&scope=a+b")
    );

    w.receiver
        .script("/m", |request| Answer::Status(if request.header("authorization") == "Bearer t1" { 401 } else { 200 }));
    assert_has(&w.row(&w.deliver("m").await).await, json!({"status": "success", "attempts": 2}));
    w.advance(600).await;
    w.deliver("m").await;
    assert_eq!(w.receiver.requests("/m").last().unwrap().header("authorization"), "Bearer t3");

    w.receiver.statuses("/m", &[401]);
    assert_has(&w.row(&w.deliver("m").await).await, json!({"status": "error", "attempts": 2, "next_retry_at": null}));
    for (code, status) in [(503, "retry_scheduled"), (400, "failed"), (200, "failed")] {
        w.receiver.statuses("/token", &[code]);
        let id = w.deliver("m").await;
        assert_eq!(w.delivery(&id).await["status"], status);
        assert!(text(&w.row(&id).await["last_error"]).contains("OAuth token endpoint"));
    }
}

#[tokio::test]
async fn rows_sent_together_share_one_request_for_a_token_whatever_its_result() {
    let fleeting = json!({"access_token": "t", "expires_in": 0}).to_string();
    let answers = [(Answer::Status(401), 0), (Answer::Full { status: 200, headers: vec![], body: fleeting }, 5)];
    for (answer, delivered) in answers {
        let w = World::start().await;
        w.receiver.answers("/token", vec![answer]);
        let oauth2 = json!({"token_url": w.receiver.url("/token"), "client_id": "id", "client_secret": "s"});
        w.hook_with("m", json!({"oauth2": oauth2})).await;
        w.publish_many("m", 5).await;
        w.settle().await;
        assert_eq!((w.receiver.count("/token"), w.receiver.count("/m")), (1, delivered));
    }
}

#[tokio::test]
async fn a_token_url_is_under_the_address_guard_at_connection() {
    let w = World::with_networks("127.0.0.1").await;
    w.dns.point_at_loopback("auth.test", 2);
    w.hook_with(
        "m",
        json!({"oauth2": {"token_url": "https://auth.test/token", "client_id": "id", "client_secret": "s"}}),
    )
    .await;
    assert_eq!(w.row(&w.deliver("m").await).await["last_error_class"], "blocked_address");
    assert_eq!(w.receiver.count("/m"), 0);
}

#[tokio::test]
async fn a_raw_body_carries_a_legacy_signature_beside_the_standard_one() {
    let w = World::start().await;
    let old = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
    for (style, header) in
        [("github", "x-hub-signature-256"), ("Stripe", "stripe-signature"), ("svix", "svix-signature")]
    {
        let hook =
            w.hook_with(style, json!({"body": "raw", "legacy_signature": {"style": style, "secret": old}})).await;
        w.deliver(style).await;
        let request = w.receiver.requests(&format!("/{style}")).remove(0);
        assert!(request.body == r#"{"n":1}"# && request.is_signed_by(&hook.secret));

        // The core's tests hold this function to the vendors' published examples.
        let legacy: hookledger_core::webhook::signing::LegacySignature =
            serde_json::from_value(json!({"style": style, "secret": old, "header": null})).unwrap();
        let expected = legacy.headers(
            &[],
            request.header("webhook-id"),
            request.header("webhook-timestamp").parse().unwrap(),
            request.body.as_bytes(),
        );
        assert_eq!(expected.last().unwrap().0, header);
        assert!(expected.iter().all(|(name, value)| request.header(name) == value));
    }
}

#[tokio::test]
async fn escalations_are_published_once_each_and_their_own_failures_announce_nothing() {
    let w = World::start().await;
    w.hook("_operations").await;
    w.receiver.statuses("/broken", &[404]);
    w.hook_with("_operations", json!({"url": w.receiver.url("/broken")})).await;
    w.receiver.statuses("/m", &[404]);
    let hook = w.hook("m").await;
    w.network.strike(Function::Sender, "SendMessageBatch", 1, Fault::DiedAfter);
    let id = w.deliver("m").await;
    w.advance(181).await;
    for _ in 0..2 {
        w.replay(&id, json!({"reason": "endpoint_fixed"})).await;
    }
    w.publish_many("m", 19).await;
    w.settle().await;
    w.receiver.statuses("/m", &[200]);
    w.switch(&hook, true).await;
    w.recover(&hook, json!({"reason": "endpoint_fixed"})).await;
    w.advance(3600).await;

    let events: Vec<_> = w.receiver.requests("/_operations").iter().map(|request| request.json()).collect();
    let count = |kind: &str| events.iter().filter(|event| event["event"] == kind).count();
    let kinds =
        ["delivery.failed", "delivery.undeliverable", "webhook.disabled", "webhook.activated", "recover.finished"];
    assert_eq!((kinds.map(count), events.len()), ([20, 1, 1, 1, 1], 24));
    events.iter().for_each(|event| assert_has(&event["data"], json!({"webhook_id": hook.id, "merchant_id": "m"})));

    let finished = events.iter().find(|event| event["event"] == "recover.finished").unwrap();
    assert_has(&finished["data"], json!({"replayed": 20, "delivered": 20, "failed": 0}));
    // The broken subscriber was disabled too, which only the topic hears.
    let alerts = w.stack.cloud.alerts.lock().clone();
    assert_eq!((alerts.len(), alerts.iter().filter(|alert| alert.contains(&hook.id)).count()), (2, 1));
}

#[tokio::test]
async fn a_turn_beyond_the_retention_ends_as_expired_and_null_clears_a_control() {
    let w = World::with_parameter("RetentionDays", "1").await;
    let hook = w
        .hook_with(
            "m",
            json!({"rate_limit": {"count": 1, "per_seconds": 86_400}, "body": "raw", "honor_retry_after": true}),
        )
        .await;
    w.publish_many("m", 12).await;
    w.settle().await;
    let last = text(&w.all("/dispatch?status=pending").await[0]["id"]);
    w.advance(86_401).await;
    assert_has(&w.row(&last).await, json!({"status": "error", "last_error_class": "event_expired", "attempts": 0}));
    assert_eq!(w.stack.cloud.next_wake_up(), None);

    let cleared =
        w.patch(&format!("/webhook/{}", hook.id), json!({"body": null, "honor_retry_after": null})).await.expect(200);
    assert_has(&cleared, json!({"body": "envelope", "honor_retry_after": false}));
}

#[tokio::test]
async fn a_full_batch_is_handed_over_however_many_webhooks_filter_it_out() {
    let w = World::start().await;
    w.hook_with("m", json!({"filter": {"n": [0]}})).await;
    for _ in 0..200 {
        w.hook_with("m", json!({"filter": {"n": [-1]}})).await;
    }
    let events: Vec<_> =
        (0..100).map(|n| json!({"merchant_id": "m", "event": "t", "session_id": "s", "data": {"n": n % 4}})).collect();
    w.post("/event/batch", json!(events)).await.expect(202);
    w.settle().await;
    assert_eq!(w.receiver.count("/m"), 25);
}
