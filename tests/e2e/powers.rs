//! What a merchant may do by itself, and what a test or a rotation may and must do.

use crate::prelude::*;
use futures::future::join_all;
use hookledger_core::access::allowance::{ACTIONS_PER_HOUR, TESTS_AT_ONCE};
use hookledger_core::digest::fingerprint;
use hookledger_tests::client::Client;

async fn merchant_admin(w: &World) -> Client {
    w.key("shop", "merchant_admin", Some("m")).await
}

fn path(hook: &Hook, rest: &str) -> String {
    format!("/webhook/{}{rest}", hook.id)
}

async fn switch(client: &Client, hook: &Hook, active: bool) -> Response {
    client.patch(&path(hook, "/active"), json!({"is_actived": active})).await
}

#[tokio::test]
async fn what_staff_switched_off_or_hold_only_staff_switch_on() {
    let w = World::start().await;
    let (hook, shop) = (w.hook("m").await, merchant_admin(&w).await);
    assert_has(&w.switch(&hook, false).await, json!({"disabled_by": "staff", "disabled_by_name": "admin"}));
    // Switching it off again does not make it the merchant's own doing.
    let seen = switch(&shop, &hook, false).await.expect(200);
    assert_eq!((&seen["disabled_by"], seen.get("disabled_by_name")), (&json!("staff"), None));
    switch(&shop, &hook, true).await.problem(403, "disabled_by_staff");
    assert_eq!(w.switch(&hook, true).await["disabled_by"], json!(null));

    assert_eq!(switch(&shop, &hook, false).await.expect(200)["disabled_by"], "merchant");
    switch(&shop, &hook, true).await.expect(200);
    switch(&shop, &hook, false).await.expect(200);
    w.switch(&hook, false).await;
    switch(&shop, &hook, true).await.problem(403, "disabled_by_staff");
    assert_eq!(column(&w.all("/audit?action=webhook.held").await, "operator_id"), json!(["admin"]));
}

#[tokio::test]
async fn a_hold_on_a_webhook_that_was_disabled_automatically_outlasts_a_reactivation() {
    let w = World::start().await;
    let (hook, shop) = (w.hook("m").await, merchant_admin(&w).await);
    w.receiver.statuses("/m", &[410]);
    w.publish_many("m", 20).await;
    w.settle().await;
    assert_has(
        &w.switch(&hook, false).await,
        json!({"disabled_reason": "consecutive-failures", "disabled_by": "staff"}),
    );
    switch(&shop, &hook, true).await.problem(403, "disabled_by_staff");
    let job = w.finish_job(&w.post("/webhook/reactivate", json!({"since": "2020-01-01"})).await.expect(202)).await;
    assert_has(&job, json!({"activated": 0, "skipped": {"held_by_staff": 1}}));
}

#[tokio::test]
async fn credentials_that_staff_set_never_follow_a_merchant_to_another_origin() {
    let w = World::start().await;
    let (shop, elsewhere) = (merchant_admin(&w).await, Receiver::start(false).await);
    let oauth2 = json!({"token_url": w.receiver.url("/token"), "client_id": "id", "client_secret": "s"});
    let hook = w.hook_with("m", json!({"headers": {"x-staff": "secret"}, "oauth2": oauth2})).await;
    let change = async |body: Value| shop.patch(&path(&hook, ""), body).await;

    change(json!({"url": w.receiver.url("/same-origin"), "headers": {"x-staff": "***", "x-own": "mine"}}))
        .await
        .expect(200);
    let url = elsewhere.url("/in");
    let detail = change(json!({"url": url})).await.problem(409, "staff_credentials");
    assert!(detail.contains("x-staff") && detail.contains("oauth2") && !detail.contains("x-own"), "{detail}");
    change(json!({"url": url, "oauth2": null, "headers": {"x-staff": "***"}})).await.problem(409, "staff_credentials");
    change(json!({"url": url, "headers": null})).await.problem(409, "staff_credentials");

    change(json!({"url": url, "oauth2": null, "headers": {"x-own": "***"}})).await.expect(200);
    shop.post(&path(&hook, "/test"), "").await.expect(200);
    let request = &elsewhere.requests("/in")[0];
    assert_eq!(["x-own", "x-staff", "authorization"].map(|name| request.header(name)), ["mine", "", ""]);

    // A header becomes staff's when they give it a value, and they may move it anywhere.
    w.patch(&path(&hook, ""), json!({"url": w.receiver.url("/m"), "headers": {"x-own": "staff's"}})).await.expect(200);
    change(json!({"url": url})).await.problem(409, "staff_credentials");
}

#[tokio::test]
async fn only_staff_aim_a_webhook_at_the_allowed_networks() {
    let w = World::with_networks("127.0.0.0/8").await;
    let (hook, shop) = (w.hook("m").await, merchant_admin(&w).await);
    let oauth2 = json!({"token_url": w.receiver.url("/token"), "client_id": "id", "client_secret": "s"});
    shop.post("/webhook", json!({"url": w.receiver.url("/other")})).await.problem(422, "forbidden_url");
    shop.patch(&path(&hook, ""), json!({"url": w.receiver.url("/other")})).await.problem(422, "forbidden_url");
    shop.patch(&path(&hook, ""), json!({"oauth2": oauth2})).await.problem(422, "forbidden_url");

    let shown = shop.get(&path(&hook, "")).await.expect(200)["url"].take();
    shop.patch(&path(&hook, ""), json!({"url": shown, "events": ["invoice.*"]})).await.expect(200);
    assert_eq!(w.row(&w.deliver("m").await).await["status"], "success");

    assert_eq!(shop.post(&path(&hook, "/test"), json!({})).await.expect(200)["ok"], true);
    let own_payload = shop.post(&path(&hook, "/test"), json!({"data": {"drop": "table"}})).await.expect(200);
    assert_eq!((&own_payload["ok"], w.receiver.count("/m")), (&json!(false), 2));
}

#[tokio::test]
async fn a_rotation_with_no_grace_stops_the_legacy_secret_too() {
    let w = World::start().await;
    let leaked = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
    let hook =
        w.hook_with("m", json!({"secret": leaked, "legacy_signature": {"style": "svix", "secret": leaked}})).await;
    let rotate = async |body: Value| text(&w.post(&path(&hook, "/rotate-secret"), body).await.expect(200)["secret"]);
    let svix_accepts = async |secrets: [&str; 2]| {
        w.deliver("m").await;
        let mut request = w.receiver.requests("/m").pop().unwrap();
        request.headers.insert("webhook-signature", request.headers["svix-signature"].clone());
        secrets.map(|secret| request.is_signed_by(secret))
    };
    let second = rotate(json!({"grace_seconds": 0})).await;
    assert_eq!(svix_accepts([leaked, &second]).await, [false, true]);
    assert_eq!(w.webhook(&hook).await["old_secret_signs_until"], json!(null));

    let third = rotate(json!({"grace_seconds": 60})).await;
    assert_eq!(svix_accepts([&second, &third]).await, [true, true]);
    let webhook = w.webhook(&hook).await;
    assert_eq!(time(&webhook["old_secret_signs_until"]).since(time(&webhook["updated_at"])).as_secs(), 60);
    w.advance(60).await;
    assert_eq!(svix_accepts([&second, &third]).await, [false, true]);
}

#[tokio::test]
async fn a_test_is_marked_under_every_signature_and_one_of_its_own_making_is_audited() {
    let w = World::start().await;
    let operator = w.key("support", "operator", None).await;
    let forged = r#"{"event": "payment.succeeded", "data": {"amount":1}}"#;
    let stripe = json!({"style": "stripe", "secret": "old"});
    let settings = [json!({}), json!({"body": "raw"}), json!({"body": "raw", "legacy_signature": stripe})];
    for (settings, marked_body) in settings.into_iter().zip([true, false, true]) {
        let hook = w.hook_with("m", settings).await;
        operator.post(&path(&hook, "/test"), "").await.expect(200);
        operator.post(&path(&hook, "/test"), forged).await.expect(200);
        let request = w.receiver.requests("/m").pop().unwrap();
        assert!(request.is_signed_by(&hook.secret) && request.header("webhook-id").starts_with("test_"));
        assert_eq!(request.json()["test"] == true, marked_body, "{}", request.body);

        let [entry] = &w.all(&format!("/audit?action=webhook.tested&webhook_id={}", hook.id)).await[..] else {
            panic!("only the test with a payload of its own is audited")
        };
        assert_eq!(entry["operator_id"], "support");
        let detail = text(&entry["detail"]);
        assert!(detail.contains("payment.succeeded") && detail.contains(&fingerprint(br#"{"amount":1}"#)), "{detail}");
    }
    w.deliver("m").await;
    assert!(w.receiver.requests("/m")[6..].iter().all(|request| request.json().get("test").is_none()));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merchant_holds_only_a_few_invocations_with_its_tests() {
    let w = World::start().await;
    let (hook, shop, gate) = (w.hook("m").await, merchant_admin(&w).await, Gate::shut());
    w.receiver.answers("/m", vec![Answer::Gated(gate.clone(), 200)]);
    let test = path(&hook, "/test");
    let hanging = join_all((0..TESTS_AT_ONCE).map(|_| shop.post(&test, "")));
    let one_more = async {
        w.receiver.wait_for("/m", TESTS_AT_ONCE).await;
        shop.post(&test, "").await.problem(429, "too_many_requests");
        gate.open();
    };
    let (answers, ()) = futures::join!(hanging, one_more);
    assert!(answers.iter().all(|answer| answer.json["ok"] == true));
    shop.post(&test, "").await.expect(200);
}

#[tokio::test]
async fn a_passing_test_passes_even_if_that_cannot_be_noted() {
    let w = World::start().await;
    let hook = w.hook("m").await;
    let test = path(&hook, "/test");
    let writes = w.network.count(Function::Api, "BatchExecuteStatement");
    assert!(join_all((0..40).map(|_| w.post(&test, ""))).await.iter().all(|answer| answer.json["ok"] == true));
    assert!(
        w.network.count(Function::Api, "BatchExecuteStatement") - writes <= 80,
        "the tests fought over the webhook"
    );
    w.network.outage(Function::Api, "BatchExecuteStatement");
    assert_eq!(w.post(&test, "").await.expect(200)["ok"], true);
}

#[tokio::test]
async fn a_merchants_repeats_start_few_jobs_add_no_audit_entries_and_page_nobody() {
    let w = World::start().await;
    w.hook("_operations").await;
    let limit = |count: u32| json!({"rate_limit": {"count": count, "per_seconds": 86_400}});
    let (hook, shop) = (w.hook_with("m", limit(1)).await, merchant_admin(&w).await);
    w.publish_many("m", 30).await;
    w.settle().await;
    for count in 2..=10 {
        shop.patch(&path(&hook, ""), limit(count)).await.expect(200);
        w.advance(2).await;
    }
    w.advance(60).await;
    assert_eq!((w.all("/job").await.len(), w.receiver.count("/m")), (2, 10));

    let entries = w.all("/audit").await.len();
    switch(&shop, &hook, true).await.expect(200);
    shop.patch(&path(&hook, ""), limit(10)).await.expect(200);
    assert_eq!(w.all("/audit").await.len(), entries);

    switch(&shop, &hook, false).await.expect(200);
    switch(&shop, &hook, true).await.expect(200);
    w.advance(600).await;
    assert_eq!((w.receiver.count("/_operations"), w.stack.cloud.alerts.lock().len()), (0, 0));
}

#[tokio::test]
async fn a_merchants_changes_are_limited_by_the_hour_and_nobody_elses_are() {
    let w = World::start().await;
    let (hook, shop) = (w.hook("m").await, merchant_admin(&w).await);
    w.switch(&hook, false).await;
    for _ in 0..ACTIONS_PER_HOUR {
        switch(&shop, &hook, false).await.expect(200);
    }
    shop.post(&path(&hook, "/rotate-secret"), "").await.problem(429, "too_many_requests");
    w.post(&path(&hook, "/rotate-secret"), "").await.expect(200);
    let other = w.key("other", "merchant_admin", Some("n")).await;
    other.post("/webhook", json!({"url": w.receiver.url("/n")})).await.expect(201);
    w.advance(3600).await;
    shop.post(&path(&hook, "/rotate-secret"), "").await.expect(200);
}
