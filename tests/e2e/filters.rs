//! Payload filters, from saving one to what the subscriber gets.

use crate::prelude::*;

/// Publishes the payloads, which are given as JSON, and returns the positions of those that the filter let through.
async fn let_through(filter: Value, payloads: &[&str]) -> Vec<usize> {
    let w = World::start().await;
    w.hook_with("m", json!({"filter": filter})).await;
    for (at, payload) in payloads.iter().enumerate() {
        w.post("/event", format!(r#"{{"merchant_id":"m","event":"t","id":"{at}","data":{payload}}}"#))
            .await
            .expect(202);
    }
    w.settle().await;
    let mut arrived = Vec::new();
    for at in 0..payloads.len() {
        let event = w.get(&format!("/event?merchant_id=m&id={at}")).await;
        if !event.text.contains(r#""reason":"filtered""#) {
            arrived.push(at);
        }
    }
    let requests = w.receiver.requests("/m");
    assert_eq!(requests.len(), arrived.len());
    for at in &arrived {
        assert!(requests.iter().any(|request| request.body.contains(payloads[*at])), "{}", payloads[*at]);
    }
    arrived
}

#[tokio::test]
async fn odd_json_in_another_field_does_not_get_an_event_past_a_filter() {
    let payloads = [
        r#"{"currency":"USD","note":"\ud83d"}"#,
        r#"{"currency":"EUR","note":"\ud83d"}"#,
        r#"{"currency":"USD","size":1e999}"#,
        r#"{"currency":"EUR","size":1e999}"#,
    ];
    assert_eq!(let_through(json!({"currency": ["EUR"]}), &payloads).await, [1, 3]);
}

#[tokio::test]
async fn a_number_just_below_a_bound_is_below_it() {
    let payloads = [r#"{"n":0.9999999999999999}"#, r#"{"n":1.0}"#, r#"{"n":1e999}"#];
    assert_eq!(let_through(json!({"n": [{"numeric": ["<", 1]}]}), &payloads).await, [0]);
}

#[tokio::test]
async fn a_wildcard_and_a_network_must_match_in_one_element() {
    let filter = json!({"files.name": [{"wildcard": "in*.pdf"}], "files.from": [{"cidr": "192.0.2.0/24"}]});
    let payloads = [
        r#"{"files":[{"name":"invoice.pdf","from":"192.0.2.7"}]}"#,
        r#"{"files":[{"name":"invoice.pdf","from":"198.51.100.7"},{"name":"a.txt","from":"192.0.2.7"}]}"#,
    ];
    assert_eq!(let_through(filter, &payloads).await, [0]);
}

#[tokio::test]
async fn a_filter_of_the_greatest_length_reads_back_and_can_be_saved_again() {
    let w = World::start().await;
    let path = format!("/webhook/{}", w.hook("m").await.id);
    let frame = r#"{"n":[5.149941204033463e-11,""]}"#;
    let filter = frame.replace(r#""""#, &format!(r#""{}""#, "x".repeat(4096 - frame.len())));
    for typed in [filter.replace("463e", "4630e"), filter.clone()] {
        w.patch(&path, format!(r#"{{"filter":{typed}}}"#)).await.expect(200);
        assert_eq!(w.get(&path).await.expect(200)["filter"].to_string(), filter);
    }
    w.post("/event", r#"{"merchant_id":"m","event":"t","data":{"n":5.1499412040334630e-11}}"#).await.expect(202);
    w.settle().await;
    assert_eq!(w.receiver.count("/m"), 1);
}

#[tokio::test]
async fn a_number_that_would_be_rounded_is_refused() {
    let w = World::start().await;
    let path = format!("/webhook/{}", w.hook("m").await.id);
    let refusal = w.patch(&path, r#"{"filter":{"id":[12345678901234567890123]}}"#).await.problem(422, "invalid_field");
    assert!(refusal.contains("12345678901234567890123, which cannot be kept exactly"), "{refusal}");
}
