//! The status table, the result matrix and the backoff schedule.

use crate::prelude::*;
use std::time::Duration;

#[tokio::test]
async fn a_row_goes_from_pending_through_delivering_to_success() {
    let w = World::start().await;
    let (hook, gate) = (w.hook("m").await, Gate::shut());
    w.receiver.answers("/m", vec![Answer::Gated(gate.clone(), 200)]);
    w.network.strike(Function::Sender, "BatchGetItem", 1, Fault::DiedBefore);
    let id = w.deliver("m").await;
    assert_has(&w.row(&id).await, json!({"status": "pending", "attempts": 0, "last_http_status": null}));
    assert_has(&w.delivery(&id).await, json!({"status": "queued", "attempts": []}));

    w.stack.jump(Duration::from_secs(181)).await.unwrap();
    let request = w.receiver.wait_for("/m", 1).await.remove(0);
    assert_has(&w.row(&id).await, json!({"status": "delivering", "attempts": 1}));
    assert_eq!(w.delivery(&id).await["status"], "sending");

    gate.open();
    w.settle().await;
    let row = w.row(&id).await;
    assert_has(&row, json!({"status": "success", "last_http_status": 200, "last_error": null, "next_retry_at": null}));
    assert!(time(&row["delivered_at"]) > time(&row["created_at"]));
    assert!(request.is_signed_by(&hook.secret));
    assert_eq!((request.header("webhook-id"), request.header("content-type")), (id.as_str(), "application/json"));
    let (event_id, created_at) = (&row["event_id"], &row["created_at"]);
    let expected = format!(
        r#"{{"id":"{id}","event":"invoice.paid","event_id":{event_id},"merchant_id":"m","created_at":{created_at},"attempt":1,"data":{{"n":1}}}}"#
    );
    assert_eq!(request.body, expected);
}

#[tokio::test]
async fn each_status_has_its_class_and_effect() {
    let w = World::start().await;
    let table = [
        (&[200, 201, 204, 299][..], "delivered", None, None),
        (&[408], "retry_scheduled", Some("timeout"), Some("timeout")),
        (&[429], "retry_scheduled", Some("rate_limited"), Some("rate_limited")),
        (&[500, 502, 503, 599], "retry_scheduled", Some("5xx"), Some("5xx")),
        (&[401, 403], "failed", Some("auth"), Some("auth")),
        (&[404, 410], "failed", Some("stale_url"), Some("configuration")),
        (&[400, 409, 422], "failed", Some("payload_rejected"), Some("configuration")),
        (&[301, 302, 307, 308], "failed", Some("redirect"), Some("configuration")),
    ];
    for (codes, status, class, short) in table {
        for code in codes {
            let (merchant, headers) = (format!("m{code}"), vec![("location", w.receiver.url("/elsewhere"))]);
            w.receiver
                .answers(&format!("/{merchant}"), vec![Answer::Full { status: *code, headers, body: String::new() }]);
            let hook = w.hook(&merchant).await;
            let id = w.deliver(&merchant).await;
            let row = w.row(&id).await;
            let ledger = if class.is_none() { "success" } else { "error" };
            assert_has(
                &row,
                json!({"status": ledger, "attempts": 1, "last_http_status": code, "last_error_class": class}),
            );
            assert_eq!(row["next_retry_at"].is_string(), status == "retry_scheduled");
            assert_eq!(
                row["last_error"].as_str().is_some_and(|error| error.contains(&code.to_string())),
                class.is_some()
            );
            assert_has(
                &w.delivery(&id).await,
                json!({"status": status, "failure_class": short, "response_code": code}),
            );
            assert_eq!(w.webhook(&hook).await["consecutive_failures"], u8::from(status == "failed"));
        }
    }
    assert_eq!(w.receiver.count("/elsewhere"), 0);
}

#[tokio::test]
async fn retries_wait_1m_5m_30m_2h_through_scheduler_and_then_stop() {
    let w = World::start().await;
    w.receiver.statuses("/m", &[503]);
    let hook = w.hook("m").await;
    let id = w.deliver("m").await;
    for (attempt, wait) in (1..).zip([60, 300, 1800, 7200]) {
        let delivery = w.delivery(&id).await;
        let ended = time(&delivery["attempts"][attempt - 1]["updated_at"]);
        assert_eq!(time(&delivery["next_retry_at"]).since(ended), Duration::from_secs(wait));
        assert_eq!(w.webhook(&hook).await["consecutive_failures"], 0);
        w.advance(wait - 20).await;
        assert_eq!(w.receiver.count("/m"), attempt, "a retry came early");
        w.jump(21).await;
        assert_eq!(w.receiver.count("/m"), attempt + 1);
    }
    assert_has(&w.row(&id).await, json!({"status": "exhausted", "attempts": 5, "next_retry_at": null}));
    assert_has(&w.delivery(&id).await, json!({"status": "undeliverable", "retry_count": 5, "manual_retry_count": 0}));
    assert_eq!(w.webhook(&hook).await["consecutive_failures"], 1);
    w.advance(7 * 3600).await;
    let bodies: Vec<_> = w.receiver.requests("/m").iter().map(|request| request.json()).collect();
    assert_eq!(column(&bodies, "attempt"), json!([1, 2, 3, 4, 5]));
    assert!(bodies.iter().all(|body| body["id"] == *id));
    assert_eq!(w.stack.cloud.meter.read().schedules, 4);
}

#[tokio::test]
async fn waits_within_the_queue_delay_limit_use_sqs() {
    let w = World::with_parameter("QueueDelayMaxSeconds", "900").await;
    w.receiver.statuses("/m", &[503]);
    w.hook("m").await;
    let id = w.deliver("m").await;
    w.exhaust().await;
    assert_eq!(w.row(&id).await["attempts"], 5);
    assert_eq!(w.stack.cloud.meter.read().schedules, 2);
}

#[tokio::test]
async fn a_silent_endpoint_times_out_after_ten_seconds() {
    let w = World::start().await;
    w.receiver.answers("/m", vec![Answer::Gated(Gate::shut(), 200), Answer::Status(200)]);
    w.hook("m").await;
    let id = w.deliver("m").await;
    let delivery = w.delivery(&id).await;
    assert_has(&delivery, json!({"status": "retry_scheduled", "response_code": "timeout", "failure_class": "timeout"}));
    assert!(delivery["latency_ms"].as_u64().unwrap() >= 9_999);
    w.jump(61).await;
    assert_has(&w.row(&id).await, json!({"status": "success", "attempts": 2}));
}

#[tokio::test]
async fn dns_tls_refusal_and_reset_are_retried() {
    let (w, untrusted) = (World::start().await, Receiver::start(true).await);
    let closed = std::net::TcpListener::bind("127.0.0.9:0").unwrap().local_addr().unwrap();
    w.receiver.answers("/reset", vec![Answer::Reset]);
    let cases = [
        ("dns", "https://nowhere.test/".to_owned(), "dns_error"),
        ("untrusted", untrusted.url("/"), "tls_error"),
        ("not-tls", format!("https://{}/", w.receiver.address), "tls_error"),
        ("refused", format!("http://{closed}/"), "connection_error"),
        ("reset", w.receiver.url("/reset"), "connection_error"),
    ];
    for (merchant, url, class) in cases {
        w.hook_with(merchant, json!({"url": url})).await;
        let id = w.deliver(merchant).await;
        assert_has(
            &w.delivery(&id).await,
            json!({"status": "retry_scheduled", "response_code": class, "failure_class": "network"}),
        );
        let row = w.row(&id).await;
        assert_has(&row, json!({"last_http_status": null, "last_error_class": class}));
        assert!(!text(&row["last_error"]).contains("127.0.0"), "{row}");
    }
    assert_eq!(w.receiver.count("/reset"), 1);
}

#[tokio::test]
async fn dns_that_fails_once_and_then_answers_ends_in_success_over_https() {
    let secure = Receiver::start(true).await;
    let w = World::with(|options| options.extra_roots = secure.certificate.clone().map(String::into_bytes)).await;
    let hook = w.hook_with("m", json!({"url": format!("https://shop.hooks.test:{}/in", secure.address.port())})).await;
    let id = w.deliver("m").await;
    w.dns.point_at_loopback("shop.hooks.test", 1);
    w.jump(61).await;
    assert_eq!(
        column(w.delivery(&id).await["attempts"].as_array().unwrap(), "response_code"),
        json!(["dns_error", 200])
    );
    assert!(secure.requests("/in")[0].is_signed_by(&hook.secret));
}

#[tokio::test]
async fn a_name_that_resolves_to_a_forbidden_address_is_blocked_at_connection() {
    let w = World::with_networks("none").await;
    w.dns.point_at_loopback("rebound.hooks.test", 1);
    let hook =
        w.hook_with("m", json!({"url": format!("https://rebound.hooks.test:{}/m", w.receiver.address.port())})).await;
    let id = w.deliver("m").await;
    assert_has(
        &w.delivery(&id).await,
        json!({"status": "failed", "last_error_class": "blocked_address", "failure_class": "configuration"}),
    );
    let test = w.post(&format!("/webhook/{}/test", hook.id), "").await.expect(200);
    assert_has(&test, json!({"ok": false, "error_class": "blocked_address"}));
}

#[tokio::test]
async fn the_status_line_decides_whatever_the_body_does() {
    let w = World::start().await;
    let full = |status, body| Answer::Full { status, headers: vec![], body };
    let answers = [
        Answer::Endless,
        Answer::Stalled,
        full(200, "x".repeat(10 << 20)),
        full(200, "<html>".into()),
        full(204, String::new()),
    ];
    for (at, answer) in answers.into_iter().enumerate() {
        w.receiver.answers(&format!("/m{at}"), vec![answer]);
        w.hook(&format!("m{at}")).await;
        let id = w.deliver(&format!("m{at}")).await;
        assert_has(&w.row(&id).await, json!({"status": "success", "attempts": 1}));
        assert_eq!(w.receiver.count(&format!("/m{at}")), 1);
    }
}

#[tokio::test]
async fn other_4xx_spend_the_webhooks_budget_and_a_repeat_is_undeliverable() {
    let w = World::start().await;
    for (merchant, code, budget, posts, status) in
        [("a", 422, 2, 3, "undeliverable"), ("b", 400, 4, 5, "undeliverable"), ("c", 404, 4, 1, "failed")]
    {
        w.receiver.statuses(&format!("/{merchant}"), &[code]);
        w.hook_with(merchant, json!({"client_error_retries": budget})).await;
        let id = w.deliver(merchant).await;
        w.exhaust().await;
        assert_has(&w.row(&id).await, json!({"status": "error", "attempts": posts, "next_retry_at": null}));
        assert_eq!(w.delivery(&id).await["status"], status);
    }
}

#[tokio::test]
async fn payload_bytes_are_the_same_on_every_attempt() {
    let w = World::start().await;
    let payloads =
        [r#"{"z":1, "a":1152921506151679042,"f":1.10}"#, "{}", r#"{"名前":"Zoë 🎉\u00e9"}"#, "null", "[1e999]"];
    for (at, payload) in payloads.iter().enumerate() {
        let (merchant, path) = (format!("m{at}"), format!("/m{at}"));
        w.receiver.statuses(&path, &[500, 200]);
        let hook = w.hook(&merchant).await;
        w.post("/event", format!(r#"{{"merchant_id":"{merchant}","event":"e","data": {payload} }}"#)).await.expect(202);
        w.jump(61).await;
        w.replay(w.receiver.requests(&path)[0].header("webhook-id"), json!({"confirm_duplicate": true})).await;
        let requests = w.receiver.requests(&path);
        assert_eq!(requests.len(), 3);
        for request in requests {
            assert!(request.body.ends_with(&format!(r#","data":{payload}}}"#)), "{}", request.body);
            assert!(request.is_signed_by(&hook.secret));
        }
    }
}

#[tokio::test]
async fn one_hanging_delivery_holds_up_none_of_its_batch() {
    let (w, gate) = (World::start().await, Gate::shut());
    w.receiver.answers("/slow", vec![Answer::Gated(gate.clone(), 200)]);
    w.hook_with("m", json!({"url": w.receiver.url("/slow")})).await;
    for _ in 0..9 {
        w.hook("m").await;
    }
    w.publish("m").await;
    w.receiver.wait_for("/m", 9).await;
    while w.all("/dispatch?status=success").await.len() < 9 {
        assert_eq!(w.all("/dispatch?status=error").await.len(), 0, "the nine waited for the timeout");
    }
    assert_eq!(w.all("/dispatch?status=delivering").await.len(), 1);
    gate.open();
    w.settle().await;
    assert_eq!((w.receiver.count("/m"), w.receiver.count("/slow")), (9, 1));
}

#[tokio::test]
async fn a_backlog_for_a_hanging_endpoint_lets_another_endpoint_go_first() {
    let (w, gate) = (World::with_parameter("SenderConcurrency", "4").await, Gate::shut());
    let (mut first, opened) = (Some(Gate::shut()), gate.clone());
    let one_batch = first.clone().unwrap();
    let mut seen = 0;
    w.receiver.script("/slow", move |_| {
        seen += 1;
        first.take_if(|_| seen > 50);
        Answer::Gated(first.clone().unwrap_or(opened.clone()), 200)
    });
    w.hook("slow").await;
    w.hook("quick").await;
    w.publish_many("slow", 50).await;
    w.receiver.wait_for("/slow", 50).await;
    w.publish_many("slow", 950).await;
    w.receiver.wait_for("/slow", 200).await;
    w.publish("quick").await;
    while w.all("/dispatch?merchant_id=quick").await.is_empty() {}

    // The first free sender takes the quiet webhook's message ahead of the 800 rows that were queued before it.
    one_batch.open();
    w.receiver.wait_for("/quick", 1).await;
    assert!(w.receiver.count("/slow") <= 250);
    gate.open();
    w.settle().await;
    assert_eq!(w.receiver.count("/slow"), 1000);
}
