//! What the API says about a delivery agrees with it and its webhook as they stand.

use crate::prelude::*;
use hookledger_tests::damage::Damage;

#[track_caller]
fn says(value: &Value, words: &str) {
    assert!(text(value).contains(words), "{words:?} is not in {value}");
}

#[tokio::test]
async fn no_retry_is_promised_while_the_webhook_is_disabled_or_deleted() {
    let w = World::start().await;
    let hook = w.hook("m").await;
    w.receiver.statuses("/m", &[503]);
    let id = w.deliver("m").await;
    let promised = w.delivery(&id).await;
    says(&promised["next_action"], "Retries continue automatically");

    w.switch(&hook, false).await;
    let delivery = w.delivery(&id).await;
    assert_has(
        &delivery,
        json!({"next_retry_at": null, "webhook_status": "disabled_by_staff", "actions": ["activate_webhook"]}),
    );
    assert!(!["Retries continue", "is scheduled"].iter().any(|words| delivery.to_string().contains(words)));
    assert_has(&w.all("/dispatch").await[0], json!({"next_retry_at": null, "webhook_url": w.receiver.url("/m")}));
    let merchant = w.key("shop", "merchant_admin", Some("m")).await;
    assert_has(&merchant.all("/delivery").await[0], json!({"next_retry_at": null, "actions": []}));

    w.switch(&hook, true).await;
    assert_eq!(w.delivery(&id).await, promised);

    w.delete(&format!("/webhook/{}", hook.id)).await.expect(204);
    let delivery = w.delivery(&id).await;
    assert_has(&delivery, json!({"next_retry_at": null, "webhook_status": "deleted", "actions": []}));
    says(&delivery["next_action"], "Nothing more can be sent");
    let refusal = w.post(&format!("/dispatch/{id}/replay"), "").await.problem(409, "webhook_disabled");
    assert!(refusal.contains("was deleted") && !refusal.contains("activate"), "{refusal}");

    w.hook("_operations").await;
    w.advance(61).await;
    let announced = w.receiver.requests("/_operations").into_iter().map(|request| request.json());
    let failed: Vec<_> = announced.filter(|event| event["event"] == "delivery.failed").collect();
    says(&failed[0]["data"]["next_action"], "a deleted webhook");
}

#[tokio::test]
async fn a_refused_duplicate_leaves_the_event_delivered() {
    let w = World::start().await;
    w.hook("m").await;
    w.receiver.statuses("/m", &[200, 409]);
    let id = w.deliver("m").await;
    w.replay(&id, json!({"confirm_duplicate": true})).await;
    says(&w.delivery(&id).await["summary"], "Delivered on");
    assert_eq!(w.get(&format!("/dispatch/{id}/replay")).await.expect(200)["needs_confirm_duplicate"], true);
    w.post(&format!("/dispatch/{id}/replay"), "").await.problem(409, "already_delivered");
    assert_eq!(w.get("/unresolved").await.expect(200)["failed"]["count"], 0);
}

#[tokio::test]
async fn a_wait_under_a_rate_limit_has_a_reason_and_a_time() {
    let w = World::start().await;
    w.hook_with("m", json!({"rate_limit": {"count": 1, "per_seconds": 3600}})).await;
    w.deliver("m").await;
    let waiting = w.delivery(&w.deliver("m").await).await;
    says(&waiting["summary"], "rate limit until");
    let wait = time(&waiting["rate_limited_until"]).since(w.stack.cloud.now()).as_secs();
    assert!((3500..3700).contains(&wait), "{wait}");
}

#[tokio::test]
async fn a_failed_token_request_is_not_blamed_on_the_endpoint() {
    let w = World::start().await;
    w.receiver.statuses("/token", &[401]);
    let oauth2 = json!({"token_url": w.receiver.url("/token"), "client_id": "c", "client_secret": "s"});
    w.hook_with("m", json!({"oauth2": oauth2})).await;
    let id = w.deliver("m").await;
    let delivery = w.delivery(&id).await;
    for words in [&delivery["summary"], &delivery["attempts"][0]["summary"], &w.row(&id).await["last_error"]] {
        says(words, "OAuth token");
    }
    says(&delivery["next_action"], "token URL");
}

#[tokio::test]
async fn missed_events_are_counted_and_listed_until_they_are_recovered() {
    let w = World::start().await;
    let (hook, other) = (w.hook("m").await, w.hook("other").await);
    for (hook, merchant, count) in [(&hook, "m", 3), (&other, "other", 101)] {
        w.switch(hook, false).await;
        w.publish_many(merchant, count).await;
    }
    w.settle().await;
    w.switch(&hook, true).await;
    let missed = async |query: &str| w.get(&format!("/unresolved?{query}")).await.expect(200)["missed"].take();
    assert_eq!(missed(&format!("webhook_id={}", hook.id)).await, json!({"count": 3, "more": false}));
    assert_eq!(missed("").await, json!({"count": 100, "more": true}));
    assert_eq!(w.all("/missed").await.len(), 104);
    let own = w.key("shop", "merchant", Some("m")).await.all("/missed?limit=2").await;
    assert_eq!(column(&own, "webhook_id"), json!([hook.id, hook.id, hook.id]));

    w.recover(&hook, json!({})).await;
    w.delete(&format!("/webhook/{}", other.id)).await.expect(204);
    assert_eq!(missed("").await, json!({"count": 0, "more": false}));
}

#[tokio::test]
async fn an_event_that_an_unreadable_webhook_may_want_is_listed_as_undecided() {
    let w = World::start().await;
    let hook = w.hook("m").await;
    w.damage(&hook.id, Damage::CutDocument).await;
    w.deliver("m").await;
    let missed = w.key("shop", "merchant", Some("m")).await.all(&format!("/missed?webhook_id={}", hook.id)).await;
    assert_has(&missed[0], json!({"undecided": true, "webhook_status": "unreadable"}));
    let rival = w.key("rival", "merchant", Some("other")).await;
    rival.get(&format!("/missed?webhook_id={}", hook.id)).await.problem(404, "not_found");
}

#[tokio::test]
async fn a_rejected_message_can_be_discarded_even_when_its_body_is_damaged() {
    let w = World::start().await;
    w.enqueue(&["not an event", "nor this"]).await;
    w.settle().await;
    let id = text(&w.all("/rejected").await[0]["id"]);
    w.damage(&id, Damage::Payload).await;
    assert_eq!(column(&w.all("/rejected").await, "body_unreadable"), json!([true, false]));
    w.post(&format!("/rejected/{id}/redrive"), "").await.problem(422, "invalid_field");

    w.delete(&format!("/rejected/{id}")).await.expect(204);
    w.delete(&format!("/rejected/{id}")).await.problem(404, "not_found");
    assert_eq!(w.all("/rejected").await.len(), 1);
    assert!(w.items().await.iter().all(|item| item.key() != id));
    says(&w.all("/audit?action=rejected.discarded").await[0]["detail"], &id);
}
