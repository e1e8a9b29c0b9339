//! Replays: their refusals, their cap, approvals, and the audit.

use crate::prelude::*;
use futures::future::join_all;

async fn failed_row(statuses: &[u16]) -> (World, Hook, String, String) {
    let w = World::start().await;
    w.receiver.statuses("/m", statuses);
    let hook = w.hook("m").await;
    let id = w.deliver("m").await;
    let path = format!("/dispatch/{id}/replay");
    (w, hook, id, path)
}

fn attested() -> Value {
    json!({"reason": "endpoint_fixed"})
}

#[tokio::test]
async fn a_replay_continues_the_numbering_with_its_own_counter_and_an_audit_pair() {
    let (w, _, id, path) = failed_row(&[500, 500, 500, 200]).await;
    w.jump(61).await;
    w.jump(301).await;
    let support = w.key("support-1", "operator", None).await;
    support.post(&path, "").await.problem(409, "retry_already_scheduled");
    let body = json!({"confirm_early": true, "reason": " Transient-Outage", "note": "n", "incident_id": "INC-1", "trigger_source": "workflow"});
    let queued = support.post(&path, body).await.expect(202);
    assert_has(
        &queued,
        json!({"status": "pending", "attempts": 3, "last_error": null, "last_error_class": null, "next_retry_at": null}),
    );
    w.advance(3 * 3600).await;

    assert_eq!(w.receiver.count("/m"), 4, "the replay replaces the scheduled retry");
    let delivery = w.delivery(&id).await;
    let attempts = delivery["attempts"].as_array().unwrap();
    assert_eq!(column(attempts, "attempt_number"), json!([1, 2, 3, 4]));
    assert_eq!(column(attempts, "retry_count"), json!([1, 2, 3, 3]));
    assert_eq!(column(attempts, "manual_retry_count"), json!([0, 0, 0, 1]));
    assert_eq!(
        column(attempts, "status"),
        json!(["retry_scheduled", "retry_scheduled", "retry_scheduled", "delivered"])
    );

    let audit = w.all(&format!("/dispatch/{id}/audit")).await;
    assert_eq!(column(&audit, "action"), json!(["manual_retry.completed", "manual_retry.requested"]));
    let expected = json!({
        "delivery_id": id, "attempt_id": delivery["attempt_id"], "operator_id": "support-1", "operator_role": "operator",
        "trigger_source": "workflow", "reason": "transient_outage", "incident_id": "INC-1", "note": "n",
        "before_status": "retry_scheduled", "after_status": "delivered",
        "manual_retry_count_before": 0, "manual_retry_count_after": 1, "response_code": 200, "latency_ms": delivery["latency_ms"],
    });
    assert_has(&audit[0], expected);
}

#[tokio::test]
async fn a_retryable_replay_resumes_the_schedule_below_five_and_is_exhausted_after() {
    let (w, _, id, _) = failed_row(&[404, 503]).await;
    let row = w.replay(&id, json!({})).await;
    assert_eq!(time(&row["next_retry_at"]).since(time(&row["updated_at"])).as_secs_f32().round(), 300.0);
    w.exhaust().await;
    assert_has(&w.row(&id).await, json!({"status": "exhausted", "attempts": 5}));
    assert_has(&w.replay(&id, json!({})).await, json!({"status": "exhausted", "attempts": 6, "next_retry_at": null}));
    w.advance(8 * 3600).await;
    assert_eq!(w.receiver.count("/m"), 6);
}

#[tokio::test]
async fn a_delivered_or_moving_row_is_refused() {
    let (w, _, id, path) = failed_row(&[200]).await;
    w.post(&path, "").await.problem(409, "already_delivered");
    w.post(&path, json!({"operator_id": "someone-else"})).await.problem(422, "invalid_field");
    assert!(w.post(&path, json!({"reason": "because"})).await.problem(422, "invalid_field").contains("endpoint_fixed"));
    let paused = w.stack.pause().await;
    w.post(&path, json!({"confirm_duplicate": true})).await.expect(202);
    w.post(&path, json!({"confirm_duplicate": true})).await.problem(409, "delivery_in_progress");
    drop(paused);
    w.settle().await;
    assert_has(&w.row(&id).await, json!({"status": "success", "attempts": 2}));
    assert_eq!(w.all(&format!("/dispatch/{id}/audit")).await.len(), 2);
}

#[tokio::test]
async fn after_a_replay_fails_alike_the_next_needs_evidence_or_an_attestation() {
    for evidence in ["success", "test", "url", "rotation", "attestation"] {
        let (w, hook, id, path) = failed_row(&[401, 401, 200]).await;
        assert_eq!(w.replay(&id, json!({})).await["status"], "error");
        assert_eq!(w.delivery(&id).await["status"], "undeliverable");
        w.switch(&hook, true).await;
        w.post(&path, "").await.problem(409, "endpoint_still_failing");
        let webhook = format!("/webhook/{}", hook.id);
        match evidence {
            "success" => drop(w.deliver("m").await),
            "test" => drop(w.post(&format!("{webhook}/test"), "").await.expect(200)),
            "url" => drop(w.patch(&webhook, json!({"url": w.receiver.url("/new")})).await.expect(200)),
            "rotation" => drop(w.post(&format!("{webhook}/rotate-secret"), "").await.expect(200)),
            _ => {}
        }
        let body = if evidence == "attestation" { attested() } else { json!({}) };
        assert_eq!(w.replay(&id, body).await["status"], "success", "{evidence}");
    }
}

#[tokio::test]
async fn the_cap_is_three_in_a_rolling_day_and_an_approval_buys_one_more() {
    let (w, _, id, path) = failed_row(&[404]).await;
    let other = w.deliver("m").await;
    let owner = w.key("owner-1", "incident_owner", None).await;
    let approve = async |id: &str| {
        owner.post(&format!("/dispatch/{id}/approval"), json!({"reason": "INC-2 is fixed"})).await.expect(201)
    };
    let with = |approval: &Value| json!({"reason": "endpoint_fixed", "approval_id": approval["id"]});
    owner.post(&format!("/dispatch/{id}/approval"), json!({"reason": " "})).await.problem(422, "invalid_field");

    let (expiring, foreign) = (approve(&id).await, approve(&other).await);
    w.advance(10 * 3600).await;
    w.replay(&id, with(&expiring)).await;
    w.advance(10 * 3600).await;
    let approval = approve(&id).await;
    w.replay(&id, with(&approval)).await;
    w.replay(&id, attested()).await;
    w.post(&path, "").await.problem(409, "manual_retry_limit");
    w.post(&path, with(&foreign)).await.problem(409, "manual_retry_limit");
    w.advance(5 * 3600).await;
    w.post(&path, with(&expiring)).await.problem(409, "manual_retry_limit");

    // It was not needed before, so it is still unspent.
    w.replay(&id, with(&approval)).await;
    w.post(&path, with(&approval)).await.problem(409, "manual_retry_limit");
    w.advance(10 * 3600).await;
    w.post(&path, attested()).await.problem(409, "manual_retry_limit");
    w.advance(10 * 3600).await;
    w.replay(&id, attested()).await;

    let forensics = w.get(&format!("/dispatch/{id}/forensics")).await.expect(200);
    assert_eq!(column(forensics["approvals"].as_array().unwrap(), "spent_by"), json!([null, "admin"]));
    assert_has(&forensics["approvals"][1], json!({"approved_by": "owner-1", "reason": "INC-2 is fixed"}));
    assert_eq!(
        column(forensics["attempts"].as_array().unwrap(), "manual"),
        json!([false, true, true, true, true, true])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn no_race_sends_twice_passes_the_cap_or_spends_an_approval_twice() {
    let (w, _, id, path) = failed_row(&[404]).await;
    let race = async |body: Value| {
        let answers = join_all((0..20).map(|_| w.post(&path, &body))).await;
        assert!(answers.iter().all(|answer| [202, 409].contains(&answer.status)), "{answers:?}");
        answers.iter().filter(|answer| answer.status == 202).count()
    };
    // Every request reads the row before any writes it.
    w.network.plan(|caller, call| {
        (caller == Function::Api && call.operation == "ExecuteTransaction").then_some(Fault::Slow)
    });
    assert_eq!(race(attested()).await, 1);
    w.settle().await;
    assert_eq!((w.receiver.count("/m"), w.all(&format!("/dispatch/{id}/audit")).await.len()), (2, 2));

    w.network.heal();
    let mut accepted = 1;
    for _ in 0..4 {
        accepted += race(attested()).await;
        w.settle().await;
    }
    assert_eq!(accepted, 3);
    let approval = w.post(&format!("/dispatch/{id}/approval"), json!({"reason": "once"})).await.expect(201);
    for _ in 0..2 {
        accepted += race(json!({"reason": "endpoint_fixed", "approval_id": approval["id"]})).await;
        w.settle().await;
    }
    assert_eq!((accepted, w.receiver.count("/m")), (4, 5));
}

#[tokio::test]
async fn a_replay_that_makes_no_post_is_still_completed_in_the_audit() {
    let (w, hook, id, path) = failed_row(&[404]).await;
    let paused = w.stack.pause().await;
    w.post(&path, "").await.expect(202);
    w.switch(&hook, false).await;
    drop(paused);
    w.settle().await;
    let audit = w.all(&format!("/dispatch/{id}/audit")).await;
    assert_has(
        &audit[0],
        json!({"action": "manual_retry.completed", "after_status": "failed", "response_code": null, "reason": "support_replay"}),
    );
    assert_eq!((audit.len(), w.receiver.count("/m")), (2, 1));
}

#[tokio::test]
async fn support_finds_a_delivery_from_a_session_id_reads_why_and_replays_it() {
    let w = World::start().await;
    let refusal = Answer::Full { status: 401, headers: vec![("x-request-id", "their-7".into())], body: "no".into() };
    w.receiver.answers("/m", vec![refusal, Answer::Status(200)]);
    w.hook_with("m", json!({"merchant_name": "Example Shop"})).await;
    w.enqueue(&[json!({"merchant_id": "m", "event": "payment_session.completed", "data": {"session_id": "cs_A1"}})])
        .await;
    w.settle().await;

    let support = w.key("support-1", "operator", None).await;
    let id = text(&support.all("/search?q=+CS_a1+").await[0]["id"]);
    let delivery = support.get(&format!("/delivery/{id}")).await.expect(200);
    assert_has(
        &delivery,
        json!({"status": "failed", "failure_class": "auth", "merchant_name": "Example Shop", "session_id": "cs_A1"}),
    );
    assert!(text(&delivery["next_action"]).contains("secret") && text(&delivery["summary"]).contains("auth"));
    assert_eq!(delivery["payload_hash"], hookledger_core::digest::fingerprint(br#"{"session_id":"cs_A1"}"#));
    let attempt = &support.get(&format!("/dispatch/{id}/forensics")).await.expect(200)["attempts"][0];
    assert_has(
        attempt,
        json!({"url": w.receiver.url("/m"), "response_body_hash": hookledger_core::digest::fingerprint(b"no")}),
    );
    assert_eq!(attempt["response_headers"]["x-request-id"], "their-7");
    assert!(attempt["request_id"].is_string() && attempt["trace_id"].is_string());

    support.post(&format!("/dispatch/{id}/replay"), json!({"reason": "secret_rotated"})).await.expect(202);
    w.settle().await;
    assert_eq!(w.delivery(&id).await["status"], "delivered");
}
