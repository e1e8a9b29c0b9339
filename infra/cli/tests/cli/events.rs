//! Publishing, and finding what was published.

use crate::harness::serve;
use crate::prelude::*;
use axum::http::{HeaderMap, StatusCode};
use hookledger_tests::{client::Response, world::World};
use std::sync::{Arc, atomic::AtomicUsize, atomic::Ordering};

fn lines(count: usize) -> String {
    (0..count).map(|n| format!("{}\n", json!({"merchant_id": "m", "event": "e", "data": n}))).collect()
}

#[tokio::test]
async fn one_event_keeps_its_bytes_and_can_be_found() {
    let (w, cli) = start().await;
    let hook = w.hook("m").await;
    let payload = r#"{"z": 1.10, "a":1e999}"#;
    let publish = format!("event publish --merchant m --event e --id 'a/b #1' --session-id s-1 --data '{payload}'");
    assert_eq!(cli.json(&publish).await, json!({"id": "a/b #1", "duplicate": false}));
    assert_eq!(cli.json(&publish).await["duplicate"], true);
    w.settle().await;
    let delivery = text(&cli.json("search s-1").await["data"][0]["id"]);
    cli.shows("event get 'a/b #1' --merchant m", &[payload, &hook.id, &delivery]).await;
    cli.shows(&format!("event show --delivery {delivery} --json"), &[payload]).await;
    cli.shows("search 'a/b #1' --merchant m", &["Events", &delivery]).await;
    cli.shows("search nothing", &["Nothing found"]).await;
    cli.fails("event publish --merchant m --event other --id 'a/b #1'", 1, "event_conflict").await;
    cli.fails("event publish --merchant m --event e --data {oops", 2, "not valid JSON").await;
    cli.fails("event publish --merchant m", 2, "--event").await;
    cli.fails("event publish - --data 1", 2, "cannot be used with").await;
    cli.fails("event publish", 2, "required").await;
}

#[tokio::test]
async fn a_file_names_its_bad_lines_and_publishes_the_rest_unchanged() {
    let (w, cli) = start().await;
    w.hook("acme").await;
    let mut input =
        format!("\u{feff}{}\n{{broken\n{{\"event\":\"e\"}}\n{}\n", sample("events.jsonl"), "x".repeat(3 << 20))
            .replace('\n', "\r\n")
            .into_bytes();
    input.extend(b"\"\xff\"\n{\"merchant_id\":\"acme\",\"event\":\"last\",\"data\":null}");
    let run = cli.feed("event publish - --json", input).await.exits(1);
    assert_eq!(run.json(), json!({"published": 4, "duplicates": 0, "failed": 4}));
    run.says(&[
        "line 5: is not valid JSON",
        "line 6: invalid_field: `merchant_id`",
        "line 7: is longer",
        "line 8: is not UTF-8",
    ]);
    w.settle().await;
    let bodies: String = w.receiver.requests("/acme").into_iter().map(|request| request.body).collect();
    for payload in [r#"{"amount": 42.10, "payer":"Zoë"}"#, r#"{"z":1e999,"a":12345678901234567890123}"#, "[1, 2]"] {
        assert!(bodies.contains(payload), "{payload} in {bodies}");
    }
    cli.feed("event publish -", format!("[\n{}]", lines(1)))
        .await
        .exits(2)
        .says(&["not JSON Lines"])
        .prints(&["0 published"]);
    cli.fails("event publish --file no-such-file", 2, "cannot read").await;
}

#[tokio::test]
async fn a_file_may_end_its_lines_with_cr_and_a_compressed_one_is_named() {
    let (_w, cli) = start().await;
    let run = cli.feed("event publish -", format!("{}{{broken", lines(3)).replace('\n', "\r")).await;
    run.exits(1).prints(&["3 published"]).says(&["line 4: is not valid JSON"]);
    for command in ["event publish -", "webhook import -"] {
        cli.feed(command, vec![0x1f, 0x8b, 8, 0]).await.exits(2).says(&["gzip"]);
    }
}

#[tokio::test]
async fn the_same_file_and_key_publish_nothing_twice() {
    let (_w, cli) = start().await;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, lines(205)).unwrap();
    let line = format!("event publish '{}' --idempotency-key k", file.path().display());
    cli.shows(&line, &["205 published, 0 duplicates"]).await;
    cli.shows(&line, &["0 published, 205 duplicates"]).await;
}

#[tokio::test]
async fn large_events_go_in_smaller_batches() {
    let (_w, cli) = start().await;
    let accept = async |body: String| {
        assert!(body.len() < 2 << 20);
        axum::Json(json!({"data": vec![json!({"id": "x", "duplicate": false}); body.matches("merchant_id").count()]}))
    };
    let cli = Cli { url: serve(axum::Router::new().fallback(accept)).await, ..cli };
    let line = format!("{}\n", json!({"merchant_id": "m", "event": "e", "data": "x".repeat(250_000)}));
    cli.feed("event publish - --retries 0", line.repeat(12)).await.exits(0).prints(&["12 published"]);
}

/// Passes batches on to the service, and spoils the first answer.
async fn flaky(w: &World, cli: &Cli, spoil: fn(Value) -> (StatusCode, Value)) -> Cli {
    let (service, calls) = (w.with_key(Some(&cli.key)), Arc::new(AtomicUsize::new(0)));
    let relay = async move |headers: HeaderMap, body: String| {
        let request = service.request("POST", "/event/batch").header("idempotency-key", &headers["idempotency-key"]);
        let answer = Response::of(request.body(body)).await.expect(202);
        let first = calls.fetch_add(1, Ordering::Relaxed) == 0;
        let (status, answer) = if first { spoil(answer) } else { (StatusCode::ACCEPTED, answer) };
        (status, axum::Json(answer))
    };
    Cli { url: serve(axum::Router::new().fallback(relay)).await, ..cli.clone() }
}

#[tokio::test]
async fn retries_send_no_event_twice() {
    let (w, cli) = start().await;
    w.hook("m").await;
    let throttled = |_| (StatusCode::TOO_MANY_REQUESTS, json!({"message": "Too Many Requests"}));
    let one_unavailable = |mut answer: Value| {
        answer["data"][1] = json!(hookledger_wire::problem::Problem::unavailable());
        (StatusCode::ACCEPTED, answer)
    };
    let publish = async |cli: Cli, flags| cli.feed(&format!("event publish - {flags}"), lines(3)).await;
    publish(flaky(&w, &cli, throttled).await, "").await.exits(0).prints(&["0 published, 3 duplicates"]);
    publish(flaky(&w, &cli, one_unavailable).await, "").await.exits(0).prints(&["2 published, 1 duplicates"]);
    publish(flaky(&w, &cli, throttled).await, "--retries 0").await.exits(5).says(&["line 1", "--idempotency-key"]);
    w.settle().await;
    assert_eq!(w.receiver.count("/m"), 9);
}

#[tokio::test]
async fn a_rejected_message_is_corrected_and_redriven() {
    let (w, cli) = start().await;
    w.hook("m").await;
    w.enqueue(&["not json"]).await;
    w.settle().await;
    let id = text(&cli.json("rejected list").await["data"][0]["id"]);
    cli.shows("rejected list", &[&id, "malformed_json"]).await;
    cli.fails(&format!("rejected redrive {id}"), 1, "not valid JSON").await;
    cli.feed(&format!("rejected redrive {id} --body @-"), lines(1)).await.exits(0);
    w.settle().await;
    assert_eq!(w.receiver.count("/m"), 1);
}
