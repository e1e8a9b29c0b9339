//! Automatic deactivation, and what a disabled or deleted webhook does with its sends.

use crate::prelude::*;
use std::time::Duration;

#[tokio::test]
async fn twenty_losses_in_a_row_disable_and_the_four_steps_bring_it_back() {
    let w = World::start().await;
    w.receiver.statuses("/m", &[410]);
    let hook = w.hook("m").await;
    w.publish_many("m", 19).await;
    w.settle().await;
    assert_has(&w.webhook(&hook).await, json!({"is_actived": true, "consecutive_failures": 19}));
    let id = w.deliver("m").await;
    let off = w.webhook(&hook).await;
    assert_has(
        &off,
        json!({"is_actived": false, "consecutive_failures": 20, "disabled_reason": "consecutive-failures"}),
    );
    assert!(time(&off["disabled_at"]) >= time(&off["failing_since"]));
    assert_has(&w.get("/summary").await.expect(200)["webhooks"], json!({"active": 0, "disabled_auto": 1}));
    assert_eq!(w.get("/health").await.expect(200)["components"]["webhook-out"]["disabled_auto"], 1);
    assert_eq!(w.all("/webhook?disabled_reason=consecutive-failures").await.len(), 1);

    assert_eq!(w.deliver("m").await, "");
    assert_eq!(w.all("/dispatch").await.len(), 20);
    w.post(&format!("/dispatch/{id}/replay"), "").await.problem(409, "webhook_disabled");

    w.patch(&format!("/webhook/{}", hook.id), json!({"url": w.receiver.url("/fixed")})).await.expect(200);
    let test = w.post(&format!("/webhook/{}/test", hook.id), "").await.expect(200);
    assert_has(&test, json!({"ok": true, "response_code": 200, "error_class": null}));
    assert!(w.receiver.requests("/fixed")[0].is_signed_by(&hook.secret));
    assert_eq!(w.webhook(&hook).await["consecutive_failures"], 20);
    let on = w.switch(&hook, true).await;
    assert_has(
        &on,
        json!({"is_actived": true, "consecutive_failures": 0, "disabled_at": null, "disabled_reason": null}),
    );
    assert_has(&w.replay(&id, json!({})).await, json!({"status": "success", "attempts": 2}));
    assert_has(&w.get("/summary").await.expect(200)["webhooks"], json!({"active": 1, "disabled_auto": 0}));
}

#[tokio::test]
async fn a_success_resets_the_count_and_a_row_counts_once() {
    let w = World::start().await;
    w.receiver.statuses("/m", &[404, 404, 404, 200, 404]);
    let hook = w.hook("m").await;
    let failed = w.deliver("m").await;
    w.deliver("m").await;
    w.replay(&failed, json!({})).await;
    assert_eq!(w.webhook(&hook).await["consecutive_failures"], 2);
    let delivered = w.deliver("m").await;
    w.replay(&delivered, json!({"confirm_duplicate": true})).await;
    assert_has(&w.webhook(&hook).await, json!({"consecutive_failures": 0, "failing_since": null}));
}

#[tokio::test]
async fn an_endpoint_that_accepts_every_other_delivery_is_never_disabled() {
    let w = World::start().await;
    let mut count = 0;
    // The refusals come at once and the successes late, so that twenty losses are counted first.
    w.receiver.script("/m", move |_| {
        count += 1;
        if count % 2 == 0 { Answer::Status(400) } else { Answer::After(Duration::from_millis(1500), 200) }
    });
    let hook = w.hook("m").await;
    w.publish_many("m", 100).await;
    w.advance(600).await;
    assert_eq!(w.webhook(&hook).await["is_actived"], true);
    assert_eq!(w.all("/dispatch?status=success").await.len(), 50);
}

#[tokio::test]
async fn an_attempt_in_flight_finishes_but_schedules_nothing_and_reactivates_nothing() {
    let w = World::start().await;
    for (merchant, code, status) in [("a", 503, "error"), ("b", 200, "success")] {
        let (hook, gate) = (w.hook(merchant).await, Gate::shut());
        w.receiver.answers(&format!("/{merchant}"), vec![Answer::Gated(gate.clone(), code)]);
        let id = w.publish(merchant).await;
        w.receiver.wait_for(&format!("/{merchant}"), 1).await;
        w.switch(&hook, false).await;
        gate.open();
        w.settle().await;
        assert_has(&w.row(&id).await, json!({"status": status, "last_http_status": code, "next_retry_at": null}));
        assert_has(&w.webhook(&hook).await, json!({"is_actived": false, "disabled_reason": "manual"}));
    }
}

#[tokio::test]
async fn a_failure_claimed_before_a_change_does_not_count() {
    let w = World::start().await;
    let changes = [
        ("PATCH", "/active", json!({"is_active": true})),
        ("POST", "/rotate-secret", json!({})),
        ("PATCH", "", json!({"url": w.receiver.url("/new")})),
    ];
    for (at, (method, path, body)) in changes.into_iter().enumerate() {
        let (hook, gate) = (w.hook(&at.to_string()).await, Gate::shut());
        w.receiver.answers(&format!("/{at}"), vec![Answer::Gated(gate.clone(), 401)]);
        w.publish(&at.to_string()).await;
        w.receiver.wait_for(&format!("/{at}"), 1).await;
        w.send(method, &format!("/webhook/{}{path}", hook.id), body).await.expect(200);
        gate.open();
        w.settle().await;
        assert_eq!(w.webhook(&hook).await["consecutive_failures"], 0);
    }
}

#[tokio::test]
async fn sends_that_fall_due_on_a_disabled_or_deleted_webhook_end_without_a_post() {
    let w = World::start().await;
    w.receiver.statuses("/off", &[503]);
    let (off, gone) = (w.hook("off").await, w.hook("gone").await);
    let retry = w.deliver("off").await;
    let paused = w.stack.pause().await;
    let queued = w.publish("gone").await;
    w.switch(&off, false).await;
    w.delete(&format!("/webhook/{}", gone.id)).await.expect(204);
    drop(paused);
    w.jump(61).await;

    let ended = |attempts| json!({"status": "error", "last_error_class": "webhook_disabled", "attempts": attempts, "next_retry_at": null});
    assert_has(&w.row(&retry).await, ended(1));
    assert_has(&w.row(&queued).await, ended(0));
    assert_eq!((w.receiver.count("/off"), w.receiver.count("/gone")), (1, 0));
    assert_eq!(w.webhook(&off).await["consecutive_failures"], 0);
    assert!(w.stack.cloud.queues.all().all(|queue| queue.counts() == Default::default()));
    w.get(&format!("/webhook/{}", gone.id)).await.problem(404, "not_found");
    assert_eq!(w.all(&format!("/dispatch?webhook_id={}", gone.id)).await, w.all("/dispatch?merchant_id=gone").await);
    assert_eq!(w.all("/dispatch?merchant_id=gone").await.len(), 1);
}

#[tokio::test]
async fn a_slow_success_keeps_the_webhook_on_though_twenty_failures_overtake_it() {
    for is_retry in [false, true] {
        let w = World::start().await;
        let (hook, gate) = (w.hook("m").await, Gate::shut());
        let first = if is_retry { vec![Answer::Status(503)] } else { vec![] };
        w.receiver.answers("/m", [first, vec![Answer::Gated(gate.clone(), 200), Answer::Status(404)]].concat());
        w.publish("m").await;
        if is_retry {
            w.settle().await;
            w.stack.jump(Duration::from_secs(61)).await.unwrap();
        }
        w.receiver.wait_for("/m", 1 + usize::from(is_retry)).await;

        w.publish_many("m", 20).await;
        // The failures' messages are deleted once they have been counted. The slow one's is left.
        while w.webhook(&hook).await["consecutive_failures"] != 20 || w.queue("DeliveryQueue").counts().in_flight > 1 {
            tokio::task::yield_now().await;
        }
        gate.open();
        w.advance(600).await;
        assert_has(&w.webhook(&hook).await, json!({"is_actived": true, "consecutive_failures": 0}));
    }
}

#[tokio::test]
async fn a_webhook_is_failing_from_its_first_failed_retry_until_a_success() {
    let w = World::start().await;
    w.receiver.statuses("/m", &[503]);
    let hook = w.hook("m").await;
    let id = w.deliver("m").await;
    assert_eq!(w.webhook(&hook).await["failing_since"], json!(null));
    w.jump(61).await;
    let since = w.webhook(&hook).await["failing_since"].take();
    assert_eq!(since, w.delivery(&id).await["attempts"][1]["updated_at"]);

    w.receiver.statuses("/m", &[429]);
    w.jump(301).await;
    let webhook = w.webhook(&hook).await;
    assert_has(&webhook, json!({"failing_since": since, "consecutive_failures": 0}));
    assert_has(
        &webhook["last_failure"],
        json!({"delivery_id": id, "error_class": "rate_limited", "fixed_since": false}),
    );

    w.receiver.statuses("/m", &[200]);
    w.post(&format!("/webhook/{}/test", hook.id), "").await.expect(200);
    assert_eq!(w.webhook(&hook).await["last_failure"]["fixed_since"], true);
    w.deliver("m").await;
    assert_has(&w.webhook(&hook).await, json!({"failing_since": null, "last_failure": null}));
}
