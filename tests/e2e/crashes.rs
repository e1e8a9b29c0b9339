//! Single faults at the places where they matter most. The simulation mixes them at random.

use crate::prelude::*;
use hookledger_core::access::Actor;
use std::time::Duration;

#[tokio::test]
async fn a_message_that_comes_again_during_the_post_makes_no_second_post() {
    let (w, gate) = (World::start().await, Gate::shut());
    w.receiver.answers("/m", vec![Answer::Gated(gate.clone(), 200)]);
    w.hook("m").await;
    let event = json!({"merchant_id": "m", "event": "t", "id": "1", "data": 1});
    w.enqueue(&[&event]).await;
    w.receiver.wait_for("/m", 1).await;
    w.enqueue(&[&event]).await;
    while w.queue("DeliveryQueue").counts().delayed == 0 {
        tokio::task::yield_now().await;
    }
    gate.open();
    w.advance(3600).await;
    assert_eq!(w.receiver.count("/m"), 1);
}

#[tokio::test]
async fn a_crash_after_the_claim_is_an_interrupted_attempt_and_a_fifth_is_exhausted() {
    let w = World::start().await;
    let hook = w.hook("m").await;
    w.network.strike(Function::Sender, "BatchExecuteStatement", 1, Fault::DiedAfter);
    let id = w.deliver("m").await;
    w.jump(181).await;
    assert_eq!(
        column(w.delivery(&id).await["attempts"].as_array().unwrap(), "response_code"),
        json!(["interrupted", 200])
    );

    w.network.strike(Function::Sender, "BatchExecuteStatement", 1, Fault::DiedAfter);
    let id = w.deliver("m").await;
    for _ in 0..4 {
        // The first write records the interruption, and the second is the next claim.
        w.network.strike(Function::Sender, "BatchExecuteStatement", 2, Fault::DiedAfter);
        w.jump(181).await;
    }
    w.network.heal();
    w.advance(3600).await;
    assert_has(&w.row(&id).await, json!({"status": "exhausted", "attempts": 5, "last_error_class": "interrupted"}));
    assert_eq!(w.webhook(&hook).await["consecutive_failures"], 0);
}

#[tokio::test]
async fn a_stale_sender_cannot_overwrite_a_later_result() {
    let (w, gate) = (World::start().await, Gate::shut());
    w.receiver.answers("/m", vec![Answer::Gated(gate.clone(), 404), Answer::Status(200)]);
    w.hook("m").await;
    let id = w.publish("m").await;
    w.receiver.wait_for("/m", 1).await;
    w.stack.cloud.advance(Duration::from_secs(181)).unwrap();
    while w.row(&id).await["status"] != "success" {}
    gate.open();
    w.settle().await;
    assert_has(&w.row(&id).await, json!({"status": "success", "attempts": 2, "last_http_status": 200}));
}

#[tokio::test]
async fn a_crash_between_a_write_and_its_enqueue_recovers() {
    let w = World::start().await;
    w.receiver.statuses("/m", &[503, 404, 200]);
    w.hook("m").await;
    w.network.strike(Function::Ingest, "SendMessageBatch", 1, Fault::DiedBefore);
    let id = w.deliver("m").await;
    w.network.strike(Function::Sender, "CreateSchedule", 1, Fault::DiedBefore);
    w.jump(181).await;
    assert_eq!(w.row(&id).await["attempts"], 1);
    w.jump(181).await;
    assert_eq!(w.row(&id).await["attempts"], 2);

    w.network.outage(Function::Api, "SendMessageBatch");
    assert_eq!(w.replay(&id, json!({})).await["status"], "pending");
    w.advance(121).await;
    assert_has(&w.row(&id).await, json!({"status": "success", "attempts": 3}));
}

#[tokio::test]
async fn a_publish_that_was_not_handed_over_is_refused_and_its_repeat_finishes_it() {
    let w = World::start().await;
    w.hook("m").await;
    let event = json!({"merchant_id": "m", "event": "t", "id": "1", "data": 1});
    w.network.outage(Function::Api, "SendMessageBatch");
    w.post("/event", &event).await.problem(503, "unavailable");
    w.network.heal();
    assert_eq!(w.post("/event", &event).await.expect(202)["duplicate"], true);
    w.settle().await;
    assert_eq!(w.receiver.count("/m"), 1);
}

#[tokio::test]
async fn a_lost_schedule_only_makes_the_retry_late() {
    let w = World::start().await;
    w.receiver.statuses("/m", &[503, 200]);
    w.hook("m").await;
    w.network.strike(Function::Sender, "CreateSchedule", 1, Fault::WakeUpLost);
    let id = w.deliver("m").await;
    w.advance(61).await;
    assert_eq!(w.row(&id).await["attempts"], 1);
    w.advance(120).await;
    assert_eq!(w.row(&id).await["status"], "success");
}

#[tokio::test]
async fn our_own_faults_spend_no_attempt_and_dead_letters_are_drained() {
    let w = World::start().await;
    w.hook("m").await;
    let outages = [
        (Function::Sender, "GetSecretValue", "WakeDeadLetters"),
        (Function::Ingest, "BatchExecuteStatement", "IngestDeadLetters"),
    ];
    for (function, operation, dead_letters) in outages {
        w.network.outage(function, operation);
        let id = w.deliver("m").await;
        for _ in 0..5 {
            w.jump(181).await;
        }
        assert_eq!(w.queue(dead_letters).counts().ready, 1);
        w.network.heal();
        w.advance(1).await;
        assert_has(&w.row(&id).await, json!({"status": "success", "attempts": 1}));
        assert_eq!(w.queue(dead_letters).counts(), Default::default());
    }
}

#[tokio::test]
async fn repair_wakes_what_purged_queues_left_behind() {
    let w = World::start().await;
    w.hook("m").await;
    let mut ids = Vec::new();
    for (function, operation) in [(Function::Sender, "BatchGetItem"), (Function::Ingest, "BatchExecuteStatement")] {
        w.network.outage(function, operation);
        ids.push(w.deliver("m").await);
    }
    w.stack.cloud.queues.all().for_each(|queue| w.stack.cloud.queues.purge(queue).unwrap());
    w.network.heal();
    w.advance(3600).await;
    assert_eq!(w.receiver.count("/m"), 0);

    for expected in [(1, 1), (0, 0)] {
        let repaired = w.stack.deployer.sweeper().repair(&Actor::system().grant().unwrap(), |_| {}).await.unwrap();
        w.settle().await;
        assert_eq!((repaired.rows_woken, repaired.events_routed, w.receiver.count("/m")), (expected.0, expected.1, 2));
    }
}

#[tokio::test]
async fn throttling_spreads_a_webhook_over_more_partitions_and_its_list_stays_whole() {
    let w = World::start().await;
    let hook = w.hook("m").await;
    w.publish_many("m", 10).await;
    w.advance(61).await;
    w.network.plan(|caller, call| {
        (caller == Function::Ingest && call.operation == "BatchExecuteStatement").then_some(Fault::Throttled)
    });
    w.deliver("m").await;
    w.network.heal();
    w.publish_many("m", 60).await;
    w.advance(181).await;

    let before = w.network.count(Function::Api, "Query");
    w.get(&format!("/dispatch?webhook_id={}&limit=200", hook.id)).await.expect(200);
    assert_eq!(w.network.count(Function::Api, "Query") - before, 4);
    assert_eq!(w.all(&format!("/dispatch?webhook_id={}&limit=7&status=success", hook.id)).await.len(), 71);
}

#[tokio::test]
async fn an_announcement_that_was_stored_but_not_handed_over_arrives_although_its_advice_has_changed() {
    let w = World::start().await;
    let (hook, _) = (w.hook("m").await, w.hook_with("_operations", json!({"url": w.receiver.url("/ops")})).await);
    w.receiver.statuses("/m", &[404]);
    w.network.outage(Function::Sender, "SendMessageBatch");
    w.deliver("m").await;
    w.delete(&format!("/webhook/{}", hook.id)).await;
    assert_eq!(w.receiver.count("/ops"), 0);
    w.network.heal();
    w.advance(900).await;
    let [announced] = &w.receiver.requests("/ops")[..] else { panic!("operations must hear of it once") };
    assert_eq!(announced.json()["event"], "delivery.failed");
}
