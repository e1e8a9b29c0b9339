//! Recover jobs.

use crate::prelude::*;
use hookledger_core::time::{DAY, SECOND, Time};
use std::collections::HashSet;

#[tokio::test]
async fn disable_publish_five_enable_recover_and_five_arrive() {
    let w = World::start().await;
    let hook = w.hook("m").await;
    w.switch(&hook, false).await;
    w.publish_many("m", 5).await;
    w.post(&format!("/webhook/{}/recover", hook.id), "").await.problem(409, "webhook_disabled");
    w.switch(&hook, true).await;

    assert_has(&w.recover(&hook, json!({"dry_run": true})).await, json!({"status": "done", "backfilled": 5}));
    assert_eq!(w.receiver.count("/m"), 0);
    assert_has(&w.recover(&hook, json!({})).await, json!({"status": "done", "backfilled": 5, "replayed": 0}));
    assert_has(&w.recover(&hook, json!({})).await, json!({"status": "done", "backfilled": 0}));
    assert_eq!((w.receiver.count("/m"), w.all("/dispatch?status=success").await.len()), (5, 5));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merchant_down_for_a_weekend_gets_each_of_2000_events_once() {
    let w = World::start().await;
    w.receiver.statuses("/m", &[503]);
    let hook = w.hook("m").await;
    w.publish_many("m", 20).await;
    w.exhaust().await;
    assert_eq!(w.webhook(&hook).await["disabled_reason"], "consecutive-failures");
    for _ in 0..4 {
        w.publish_many("m", 500).await;
        w.advance(12 * 3600).await;
    }

    w.receiver.statuses("/m", &[200]);
    assert_eq!(w.post(&format!("/webhook/{}/test", hook.id), "").await.expect(200)["ok"], true);
    w.switch(&hook, true).await;
    let before = w.receiver.count("/m");
    // Halfway, the function dies with a page written but not yet queued or counted.
    let mut batches_of_sends = 0;
    w.network.plan(move |caller, call| {
        let queues_sends = caller == Function::Sweeper && call.hops > 1 && call.operation == "SendMessageBatch";
        batches_of_sends += usize::from(queues_sends);
        (queues_sends && batches_of_sends == 110).then_some(Fault::DiedBefore)
    });
    let job = w.recover(&hook, json!({"reason": "endpoint_fixed"})).await;
    assert!(w.network.count(Function::Sweeper, "SendMessageBatch") > 200);
    assert_has(&job, json!({"status": "done", "replayed": 20, "backfilled": 2000, "skipped": {}}));

    w.advance(3600).await;
    let arrived: Vec<_> =
        w.receiver.requests("/m")[before..].iter().map(|request| text(&request.json()["event_id"])).collect();
    assert_eq!((arrived.len(), arrived.iter().collect::<HashSet<_>>().len()), (2020, 2020));
    assert_eq!(w.all("/audit?action=manual_retry.completed").await.len(), 20);
}

#[tokio::test]
async fn it_keeps_to_its_window_and_counts_each_reason_to_skip() {
    let w = World::start().await;
    w.receiver.statuses("/m", &[404]);
    let hook = w.hook("m").await;
    let early = w.deliver("m").await;
    w.advance(86_400).await;
    let [plain, capped, alike] = [w.deliver("m").await, w.deliver("m").await, w.deliver("m").await];
    w.receiver.statuses("/m", &[200, 404]);
    let once_delivered = w.deliver("m").await;
    w.replay(&once_delivered, json!({"confirm_duplicate": true})).await;
    for id in [&capped, &capped, &capped, &alike] {
        w.replay(id, json!({"reason": "endpoint_fixed"})).await;
    }
    w.receiver.statuses("/m", &[503, 200]);
    w.deliver("m").await;

    let job = w.recover(&hook, json!({"since": w.row(&plain).await["created_at"]})).await;
    let skipped = json!({"already_delivered": 1, "endpoint_still_failing": 1, "manual_retry_limit": 1, "retry_already_scheduled": 1});
    assert_has(&job, json!({"replayed": 1, "skipped": skipped}));
    assert_eq!([&w.row(&early).await["status"], &w.row(&plain).await["status"]], ["error", "success"]);
    assert_has(
        &w.all(&format!("/dispatch/{plain}/audit")).await[0],
        json!({"trigger_source": "recover", "job_id": job["id"]}),
    );
}

async fn missed(count: usize) -> (World, Hook) {
    let w = World::start().await;
    let hook = w.hook("m").await;
    w.switch(&hook, false).await;
    w.publish_many("m", count).await;
    w.switch(&hook, true).await;
    (w, hook)
}

#[tokio::test]
async fn it_is_paced_and_can_be_cancelled() {
    let (w, hook) = missed(300).await;
    let job = w.post(&format!("/webhook/{}/recover", hook.id), json!({"rate_per_second": 5})).await.expect(202);
    for _ in 0..15 {
        w.jump(1).await;
        let elapsed = w.stack.cloud.now().since(time(&job["created_at"])).as_secs() as usize;
        assert!(w.receiver.count("/m") <= 5 * (elapsed + 1));
    }
    assert!(w.receiver.count("/m") >= 50);
    let cancelled = w.delete(&format!("/job/{}", text(&job["id"]))).await.expect(200);
    assert_has(&cancelled, json!({"status": "stopped", "stop_reason": "cancelled"}));
    let job = w.finish_job(&job).await;
    w.advance(600).await;
    assert_eq!(job["backfilled"], w.receiver.count("/m"));
    w.recover(&hook, json!({"rate_per_second": 1000})).await;
    assert_eq!(w.receiver.count("/m"), 300);
}

#[tokio::test]
async fn it_stops_after_twenty_straight_failures() {
    for statuses in [&[503][..], &[200, 503]] {
        let (w, hook) = missed(100).await;
        w.receiver.statuses("/m", statuses);
        let job = w.recover(&hook, json!({"rate_per_second": 10})).await;
        assert_has(&job, json!({"status": "stopped", "stop_reason": "consecutive_failures"}));
        assert!(job["backfilled"].as_u64().unwrap() <= 20 * statuses.len() as u64, "{job}");
    }
}

#[tokio::test]
async fn a_long_job_never_meets_lambdas_loop_detection() {
    let (w, hook) = missed(150).await;
    let job = w.post(&format!("/webhook/{}/recover", hook.id), json!({"rate_per_second": 1})).await.expect(202);
    for _ in 0..2 {
        // Far more steps than one chain may have, and then the minute's sweep.
        for _ in 0..25 {
            w.jump(6).await;
        }
        w.advance(0).await;
    }
    assert_has(&w.finish_job(&job).await, json!({"status": "done", "backfilled": 150}));
    assert_eq!(w.receiver.count("/m"), 150);
}

#[tokio::test]
async fn one_action_brings_back_every_webhook_that_our_outage_disabled() {
    let w = World::start().await;
    let port = w.receiver.address.port();
    let lose_twenty = async |merchants: &[&str]| {
        for merchant in merchants {
            w.hook_with(merchant, json!({"url": format!("http://{merchant}.test:{port}/{merchant}")})).await;
            w.publish_many(merchant, 20).await;
        }
        w.settle().await;
        let health = w.get("/health").await.expect(200);
        w.exhaust().await;
        health["status"].clone()
    };
    assert_eq!(lose_twenty(&["earlier"]).await, "ok");
    w.jump(1).await;
    let (since, manual) = (w.stack.cloud.now(), w.hook("manual").await);
    w.switch(&manual, false).await;
    assert_eq!(lose_twenty(&["a", "b", "c"]).await, "degraded");
    w.publish_many("a", 3).await;
    for name in ["a.test", "b.test", "c.test"] {
        w.dns.point_at_loopback(name, 1);
    }

    let job = w.finish_job(&w.post("/webhook/reactivate", json!({"since": since})).await.expect(202)).await;
    assert_has(&job, json!({"activated": 3, "skipped": {"disabled_earlier": 1}}));
    for child in w.all("/job").await {
        assert_eq!(w.finish_job(&child).await["status"], "done");
    }
    assert_eq!(["/a", "/b", "/c"].map(|path| w.receiver.count(path)), [23, 20, 20]);
    assert_eq!(column(&w.all("/webhook?is_actived=false").await, "merchant_id"), json!(["manual", "earlier"]));
    assert_eq!(w.with_key(None).get("/health").await.expect(200), json!({"status": "ok"}));
}

#[tokio::test]
async fn an_interrupted_job_replays_a_row_once_although_another_job_came_between() {
    let w = World::start().await;
    w.receiver.statuses("/m", &[404]);
    let hook = w.hook("m").await;
    let id = w.deliver("m").await;
    let start = async || {
        w.post(&format!("/webhook/{}/recover", hook.id), json!({"reason": "endpoint_fixed"})).await.expect(202)
    };

    // It dies having queued the row, before it counts it. With no sweep, it stays dead for six minutes.
    w.network.strike(Function::Sweeper, "SendMessageBatch", 1, Fault::DiedAfter);
    let first = start().await;
    w.jump(2).await;
    start().await;
    w.jump(2).await;
    assert_eq!(w.row(&id).await["attempts"], 3);
    assert_has(&w.finish_job(&first).await, json!({"status": "done", "replayed": 1}));
    assert_eq!(w.row(&id).await["attempts"], 3);
}

/// The events that reached `/m` after its first `skipped` requests.
fn arrivals_after(w: &World, skipped: usize) -> Vec<String> {
    w.receiver.requests("/m")[skipped..].iter().map(|request| text(&request.json()["event"])).collect()
}

/// Has the endpoint fail 20 events of the type `old` with `status`, now and for ever, and stay active.
async fn fail_twenty_for_good(w: &World, status: u16) {
    serve(w, status, 200);
    let old = json!({"merchant_id": "m", "event": "old", "data": {}});
    for _ in 0..2 {
        w.post("/event/batch", json!(vec![&old; 10])).await.expect(202);
        w.exhaust().await;
        w.deliver("m").await;
    }
}

fn serve(w: &World, old: u16, others: u16) {
    w.receiver.script("/m", move |request| Answer::Status(if request.json()["event"] == "old" { old } else { others }));
}

/// An outage of 60 events, a week after 20 others failed for good. The webhook is left disabled.
async fn outage_after_old_failures(old: u16, outage: u16) -> (World, Hook) {
    let w = World::start().await;
    let hook = w.hook("m").await;
    fail_twenty_for_good(&w, old).await;
    w.advance(7 * 86_400).await;
    serve(&w, old, outage);
    w.publish_many("m", 20).await;
    w.exhaust().await;
    w.publish_many("m", 40).await;
    assert_eq!(w.webhook(&hook).await["disabled_reason"], "consecutive-failures");
    serve(&w, old, 200);
    (w, hook)
}

#[tokio::test]
async fn old_failures_do_not_keep_an_outages_events_from_being_recovered() {
    for (old, outage) in [(400, 503), (400, 400), (500, 500)] {
        let (w, hook) = outage_after_old_failures(old, outage).await;
        w.switch(&hook, true).await;
        let before = w.receiver.count("/m");
        let job = w.recover(&hook, json!({})).await;
        assert_has(&job, json!({"status": "done", "backfilled": 40, "replayed": 40, "delivered": 60, "failed": 20}));
        assert!(arrivals_after(&w, before)[..40].iter().all(|event| event != "old"), "{old}, then {outage}");
        assert_eq!(w.webhook(&hook).await["is_actived"], true);
    }
}

#[tokio::test]
async fn a_reactivation_resends_nothing_from_before_the_outage_and_reports_its_recoveries() {
    // A refused payload is left out even by a `since` that reaches back to it.
    for (old, outage, days_back) in [(400, 503, 1), (400, 503, 100), (403, 403, 1), (500, 500, 1)] {
        let (w, _) = outage_after_old_failures(old, outage).await;
        let before = w.receiver.count("/m");
        let job = reactivate(&w, w.stack.cloud.now() - days_back * DAY).await;
        assert_has(&job, json!({"status": "done", "activated": 1, "delivered": 60, "failed": 0}));
        assert_eq!(arrivals_after(&w, before), ["invoice.paid"; 60]);
        let recovery = w.all("/job").await.into_iter().find(|job| job["kind"] == "recover").unwrap();
        assert_eq!(recovery["skipped"], json!({"failed_before_outage": 20}));
        assert_eq!(job["skipped"], recovery["skipped"]);
    }
}

async fn reactivate(w: &World, since: Time) -> Value {
    w.finish_job(&w.post("/webhook/reactivate", json!({"since": since})).await.expect(202)).await
}

/// Ends with the webhook disabled, 20 deliveries failed with `status`, and 100 events missed.
async fn outage(w: &World, status: u16) {
    serve(w, status, status);
    w.publish_many("m", 20).await;
    w.exhaust().await;
    w.publish_many("m", 100).await;
}

#[tokio::test]
async fn a_reactivation_that_came_too_early_can_be_repeated() {
    for status in [503, 404] {
        let w = World::start().await;
        let (hook, since) = (w.hook("m").await, w.stack.cloud.now());
        outage(&w, status).await;
        assert_eq!(reactivate(&w, since).await["status"], "stopped");
        w.publish_many("m", 20).await;
        w.exhaust().await;
        assert_eq!(w.webhook(&hook).await["is_actived"], false);
        serve(&w, 200, 200);
        let job = reactivate(&w, since).await;
        assert_has(&job, json!({"status": "done", "delivered": 140, "skipped": {}}));
    }
}

#[tokio::test]
async fn a_reactivation_sends_every_part_of_an_outage() {
    let w = World::start().await;
    let (_, since) = (w.hook("m").await, w.stack.cloud.now());
    for (status, count) in [(503, 19), (200, 1), (403, 15), (404, 5)] {
        serve(&w, status, status);
        w.publish_many("m", count).await;
        w.exhaust().await;
    }
    serve(&w, 200, 200);
    assert_has(&reactivate(&w, since).await, json!({"status": "done", "activated": 1, "delivered": 39}));
}

#[tokio::test]
async fn a_reactivation_leaves_alone_what_was_disabled_after_it_began() {
    let w = World::start().await;
    let (hook, since) = (w.hook("m").await, w.stack.cloud.now());
    let job = w.post("/webhook/reactivate", json!({"since": since})).await.expect(202);
    w.stack.cloud.advance(SECOND / 100).unwrap();
    serve(&w, 404, 404);
    w.publish_many("m", 20).await;
    w.settle().await;
    assert_has(&w.finish_job(&job).await, json!({"activated": 0, "skipped": {"disabled_later": 1}}));
    assert_eq!(w.webhook(&hook).await["is_actived"], false);
}

#[tokio::test]
async fn cancelling_a_reactivation_stops_its_recoveries() {
    let w = World::start().await;
    let (_, since) = (w.hook("m").await, w.stack.cloud.now());
    outage(&w, 404).await;
    serve(&w, 200, 200);
    let job = w.post("/webhook/reactivate", json!({"since": since, "rate_per_second": 2})).await.expect(202);
    for _ in 0..8 {
        w.jump(1).await;
    }
    w.delete(&format!("/job/{}", text(&job["id"]))).await.expect(200);
    let at_cancel = w.receiver.count("/m");
    w.advance(600).await;
    assert!(at_cancel > 20 && w.receiver.count("/m") <= at_cancel + 2 * 7, "{at_cancel}, {}", w.receiver.count("/m"));
    assert_eq!(w.finish_job(&job).await["delivered"], w.receiver.count("/m") - 20);
}

#[tokio::test]
async fn bad_events_newer_than_an_outage_do_not_keep_its_events_from_being_recovered() {
    for status in [400, 500] {
        let w = World::start().await;
        let hook = w.hook("m").await;
        for _ in 0..3 {
            serve(&w, status, status);
            w.publish_many("m", 10).await;
            w.exhaust().await;
            serve(&w, status, 200);
            w.deliver("m").await;
        }
        fail_twenty_for_good(&w, status).await;
        assert_has(&w.recover(&hook, json!({})).await, json!({"status": "done", "delivered": 30}));
    }
}

#[tokio::test]
async fn a_recovery_does_not_wait_for_days_behind_a_rate_limit() {
    let (w, hook) = missed(50).await;
    let limit = json!({"rate_limit": {"count": 10, "per_seconds": 86_400}});
    w.patch(&format!("/webhook/{}", hook.id), limit).await.expect(200);
    w.publish_many("m", 20).await;
    let job = w.recover(&hook, json!({})).await;
    assert!(time(&job["updated_at"]).since(time(&job["created_at"])) < 600 * SECOND, "{job}");
    assert_has(&job, json!({"status": "done", "backfilled": 50, "waiting": 50}));
}

#[tokio::test]
async fn a_reactivation_is_not_done_when_a_recovery_stopped() {
    let (w, _) = outage_after_old_failures(400, 503).await;
    serve(&w, 400, 503);
    let job = w.finish_job(&w.post("/webhook/reactivate", json!({"since": "2020-01-01"})).await.expect(202)).await;
    assert_has(
        &job,
        json!({"status": "stopped", "activated": 1, "recoveries_stopped": 1, "delivered": 0, "failed": 20}),
    );
}

#[tokio::test]
async fn refusals_that_come_back_are_given_up_on_and_other_failures_still_get_their_try() {
    let w = World::start().await;
    let hook = w.hook("m").await;
    fail_twenty_for_good(&w, 400).await;
    serve(&w, 400, 503);
    w.publish_many("m", 10).await;
    w.exhaust().await;
    serve(&w, 400, 200);
    w.deliver("m").await;
    fail_twenty_for_good(&w, 400).await;
    let job = w.recover(&hook, json!({})).await;
    assert_has(&job, json!({"status": "done", "delivered": 10, "failed": 20, "skipped": {"refused_again": 20}}));
    assert_eq!(w.webhook(&hook).await["failing_since"], json!(null));
}

#[tokio::test]
async fn an_event_whose_marker_is_written_after_the_recovery_is_done_is_still_sent() {
    for (dry_run, arrived) in [(false, 1), (true, 0)] {
        let w = World::start().await;
        let hook = w.hook("m").await;
        w.switch(&hook, false).await;
        // Ingest dies between the event and its marker. Its message comes back three minutes later.
        w.network.strike(Function::Ingest, "BatchExecuteStatement", 1, Fault::DiedAfter);
        w.enqueue(&[json!({"merchant_id": "m", "event": "t", "id": 1, "data": {}})]).await;
        w.settle().await;
        w.switch(&hook, true).await;
        assert_has(&w.recover(&hook, json!({"dry_run": dry_run})).await, json!({"status": "done", "backfilled": 0}));
        w.advance(181).await;
        assert_eq!((w.receiver.count("/m"), w.all("/dispatch?status=success").await.len()), (arrived, arrived));
    }
}

#[tokio::test]
async fn a_job_says_what_became_of_what_it_queued() {
    let (w, hook) = missed(6).await;
    w.receiver.statuses("/m", &[404, 404, 404, 503, 503, 200]);
    let job = w.recover(&hook, json!({})).await;
    assert_has(&job, json!({"backfilled": 6, "delivered": 1, "retrying": 2, "failed": 3, "waiting": 0}));
}

#[tokio::test(flavor = "multi_thread")]
async fn two_runs_of_one_step_count_a_reactivation_once() {
    let w = World::start().await;
    for merchant in ["a", "b", "c"] {
        w.receiver.statuses(&format!("/{merchant}"), &[410]);
        w.hook(merchant).await;
        w.publish_many(merchant, 20).await;
        w.settle().await;
        w.receiver.statuses(&format!("/{merchant}"), &[200]);
    }
    // Each step's wake-up comes twice, so both runs take the same page at once.
    w.network.plan(|_, call| {
        let is_job = call.operation == "SendMessageBatch" && String::from_utf8_lossy(&call.body).contains("job_");
        is_job.then_some(Fault::Duplicated)
    });
    let job = w.finish_job(&w.post("/webhook/reactivate", json!({"since": "2020-01-01"})).await.expect(202)).await;
    assert_has(&job, json!({"activated": 3, "skipped": {}, "replayed": 60, "delivered": 60}));
}

#[tokio::test]
async fn an_interrupted_attempt_reaches_the_summary() {
    let w = World::start().await;
    w.hook("m").await;
    w.network.strike(Function::Sender, "BatchExecuteStatement", 1, Fault::DiedAfter);
    w.deliver("m").await;
    w.advance(181).await;
    let summary = w.get("/summary").await.expect(200);
    assert_eq!(summary["top_failure_classes"], json!([{"error_class": "interrupted", "count": 1}]));
    assert_has(&summary["totals"], json!({"retry_scheduled": 1, "delivered": 1}));
}
