//! Events coming in: their forms, identity, routing and refusal.

use crate::prelude::*;

fn native(id: &str) -> Value {
    json!({"merchant_id": "m", "event": "invoice.paid", "id": id, "data": {"n": 1}})
}

fn in_sns(message_id: &str, event: &Value) -> Value {
    json!({"Type": "Notification", "MessageId": message_id, "Message": event.to_string()})
}

fn event_ids(w: &World) -> Vec<String> {
    let mut ids: Vec<_> = w.receiver.requests("/m").iter().map(|request| text(&request.json()["event_id"])).collect();
    ids.sort();
    ids
}

#[tokio::test]
async fn every_form_arrives_by_queue_and_by_http_bare_or_in_sns() {
    let w = World::start().await;
    w.hook("m").await;
    let forms = |id: &str| {
        let data = json!({"merchant_id": "m"});
        [
            json!({"merchant_id": "m", "event": "t", "id": format!("{id}0"), "data": data}),
            json!({"specversion": "1.0", "source": "/a", "id": format!("{id}1"), "type": "t", "data": data}),
            json!({"specversion": "1.0", "source": "/a", "id": format!("{id}2"), "type": "t", "merchantid": "m", "data_base64": "eyJtZXJjaGFudF9pZCI6Im0ifQ=="}),
            json!({"version": "0", "id": format!("{id}3"), "source": "shop", "detail-type": "t", "detail": data}),
        ]
    };
    w.enqueue(&forms("a")).await;
    w.enqueue(&forms("b").map(|event| in_sns("sns", &event))).await;
    for event in forms("c").into_iter().chain(forms("d").map(|event| in_sns("sns", &event))) {
        w.post("/event", format!("\u{feff}{event}\r\n")).await.expect(202);
    }
    let binary = [("ce-specversion", "1.0"), ("ce-source", "/a"), ("ce-id", "e%20%C3%A9"), ("ce-type", "t")];
    let request =
        binary.into_iter().fold(w.request("POST", "/event"), |request, (name, value)| request.header(name, value));
    Response::of(request.body(r#"{"merchant_id":"m"}"#)).await.expect(202);
    w.settle().await;

    let expected: Vec<_> = ["a", "b", "c", "d"].iter().flat_map(|id| (0..4).map(move |n| format!("{id}{n}"))).collect();
    assert_eq!(event_ids(&w), [expected, vec!["e é".into()]].concat());
    for request in w.receiver.requests("/m") {
        assert_has(&request.json(), json!({"event": "t", "merchant_id": "m", "data": {"merchant_id": "m"}}));
    }
}

#[tokio::test]
async fn the_same_identity_creates_nothing_new_and_another_payload_conflicts() {
    let w = World::start().await;
    w.hook("m").await;
    w.hook("other").await;
    assert_eq!(w.post("/event", native("1")).await.expect(202), json!({"id": "1", "duplicate": false}));
    w.settle().await;
    w.hook_with("m", json!({"url": w.receiver.url("/later")})).await;
    let mut as_integer = native("1");
    as_integer["id"] = 1.into();
    assert_eq!(w.post("/event", &as_integer).await.expect(202)["duplicate"], true);
    w.enqueue(&[native("1")]).await;
    for (field, value) in [("data", json!({"n": 2})), ("event", json!("other"))] {
        let mut changed = native("1");
        changed[field] = value;
        w.post("/event", changed).await.problem(409, "event_conflict");
    }
    as_integer["merchant_id"] = "other".into();
    assert_eq!(w.post("/event", as_integer).await.expect(202)["duplicate"], false);
    w.settle().await;
    assert_eq!(["/m", "/other", "/later"].map(|path| w.receiver.count(path)), [1, 1, 0]);
}

#[tokio::test]
async fn identity_falls_back_to_keys_and_message_ids() {
    let w = World::start().await;
    w.hook("m").await;
    let bare = json!({"merchant_id": "m", "event": "t", "data": 1});
    let bridge =
        |id| json!({"id": id, "detail-type": "t", "detail": {"merchant_id": "m", "idempotency_key": "bridge"}});
    for round in ["x", "y"] {
        for (path, body) in [("/event", in_sns(round, &bare)), ("/event/batch", json!([bare, bare]))] {
            Response::of(w.request("POST", path).header("idempotency-key", "k").body(body.to_string()))
                .await
                .expect(202);
        }
        w.enqueue(&[in_sns("sns-1", &bare), bridge(round)]).await;
    }
    w.settle().await;
    assert_eq!(event_ids(&w), ["bridge", "k", "k#0", "k#1", "sns-1"]);

    // With nothing to go by, each is new; but one SQS message stays one event however often it is received.
    w.post("/event", &bare).await.expect(202);
    w.settle().await;
    w.network.strike(Function::Ingest, "SendMessageBatch", 1, Fault::DiedAfter);
    w.enqueue(&[&bare, &bare]).await;
    w.jump(181).await;
    assert_eq!(w.receiver.count("/m"), 8);
}

#[tokio::test]
async fn cloud_events_from_two_sources_may_share_an_id() {
    let w = World::start().await;
    w.hook("m").await;
    for source in ["/a", "/b", "/a"] {
        let event =
            json!({"specversion": "1.0", "source": source, "id": "1", "type": "t", "merchantid": "m", "data": source});
        w.post("/event", event).await.expect(202);
    }
    w.settle().await;
    assert_eq!(w.receiver.count("/m"), 2);
    assert!(w.get("/event?merchant_id=m&id=1").await.problem(409, "ambiguous_event").contains("/b"));
    assert_eq!(w.get("/event?merchant_id=m&id=1&source=/b").await.expect(200)["data"], "/b");
}

#[tokio::test]
async fn publishers_text_is_kept_whole_and_never_collides() {
    let w = World::start().await;
    let pairs = [("a#b", "c"), ("a", "b#c"), ("商店 / 1", "x:y\"\n\u{ffff}"), ("m", &"é".repeat(256))];
    for (merchant, id) in pairs {
        w.hook_with(merchant, json!({"url": w.receiver.url("/m")})).await;
        w.post("/event", json!({"merchant_id": merchant, "event": id, "id": id, "data": {}})).await.expect(202);
        let found =
            Response::of(w.request("GET", "/event").query(&[("merchant_id", merchant), ("id", id)])).await.expect(200);
        assert_has(&found, json!({"id": id, "merchant_id": merchant, "event": id}));
    }
    w.settle().await;
    assert_eq!(w.receiver.count("/m"), 4);
}

#[tokio::test]
async fn routing_says_why_each_webhook_did_or_did_not_get_an_event() {
    let w = World::start().await;
    let mut expected = Vec::new();
    let settings = [
        (json!({"events": ["invoice.paid"]}), None),
        (json!({"events": ["refund.*", " invoice.* "]}), None),
        (json!({"events": ["invoice", "invoices.*"]}), Some("not_subscribed")),
        (json!({"filter": {"n": [2]}}), Some("filtered")),
        (json!({}), Some("webhook_disabled")),
    ];
    for (settings, reason) in settings {
        let hook = w.hook_with("m", settings).await;
        w.switch(&hook, reason != Some("webhook_disabled")).await;
        expected.push((hook.id, reason));
    }
    w.post("/event", native("1")).await.expect(202);
    w.jump(1).await;
    expected.push((w.hook("m").await.id, Some("created_later")));

    let event = w.get("/event?merchant_id=m&id=1").await.expect(200);
    for (id, reason) in expected {
        let routing = event["routing"].as_array().unwrap().iter().find(|routing| routing["webhook_id"] == *id).unwrap();
        assert_eq!((routing["reason"].as_str(), routing["dispatch_id"].is_string()), (reason, reason.is_none()));
    }
    assert_eq!((w.receiver.count("/m"), w.all("/dispatch").await.len()), (2, 2));
}

fn bad_events() -> Vec<(String, u16, &'static str, &'static str)> {
    let with_data = |data: String| format!(r#"{{"merchant_id":"m","event":"t","data":{data}}}"#);
    vec![
        (r#"{"event":"t","data":1}"#.into(), 422, "invalid_field", "`merchant_id` is missing"),
        (r#"{"merchant_id":"m","event":"t"}"#.into(), 422, "invalid_field", "`data` is missing"),
        (r#"{"merchant_id":"m","event":" ","data":1}"#.into(), 422, "invalid_field", "`event` must not be empty"),
        (
            r#"{"merchant_id":"m","event":"t","id":1.5,"data":1}"#.into(),
            422,
            "invalid_field",
            "`id` must be a string or",
        ),
        (r#"{"merchant_id":"m","merchant_id":"n","event":"t","data":1}"#.into(), 422, "invalid_field", "twice"),
        (r#"{"merchant_id":" _operations","event":"t","data":1}"#.into(), 422, "reserved_merchant", "reserved"),
        (r#"{"specversion":"0.3"}"#.into(), 422, "invalid_field", "specversion"),
        (native(&"x".repeat(257)).to_string(), 422, "invalid_field", "256"),
        ("7".into(), 422, "invalid_event", "object"),
        (with_data(format!("\"{}\"", "x".repeat(256 * 1024 - 1))), 413, "payload_too_large", "262144"),
        (with_data("[".repeat(100_000) + &"]".repeat(100_000)), 422, "payload_too_deep", "127"),
    ]
}

#[tokio::test]
async fn bad_events_get_a_problem_and_their_neighbours_go_through() {
    let w = World::start().await;
    w.hook("m").await;
    w.post("/event", "{\"merchant_id\":").await.problem(400, "malformed_json");
    Response::of(w.request("POST", "/event").body(vec![0xff, 0xfe])).await.problem(400, "malformed_json");
    w.post("/event", "x".repeat(7 << 20)).await.problem(413, "payload_too_large");
    w.post("/event/batch", json!(vec![native("1"); 101])).await.problem(413, "batch_too_large");
    w.post("/event/batch", native("1")).await.problem(422, "invalid_event");
    for (at, (body, status, code, cause)) in bad_events().into_iter().enumerate() {
        assert!(w.post("/event", &body).await.problem(status, code).contains(cause), "{cause}");
        let results = w.post("/event/batch", format!("[{},{body},{0}]", native(&at.to_string()))).await.expect(202);
        assert_eq!(column(results["data"].as_array().unwrap(), "duplicate"), json!([false, null, true]));
        assert_eq!(results["data"][1]["code"], code);
    }
    w.settle().await;
    assert_eq!(w.receiver.count("/m"), bad_events().len());
}

#[tokio::test]
async fn unroutable_messages_are_kept_whole_and_can_be_redriven() {
    let w = World::start().await;
    w.hook("m").await;
    let huge: String = (0..300_000).map(|_| rand::random_range('一'..'龥')).collect();
    let mut bodies: Vec<_> = bad_events().into_iter().map(|(body, ..)| body).collect();
    bodies.extend([huge, "hookledger-handover:forged".into()]);
    let paused = w.stack.pause().await;
    for (at, body) in bodies.iter().enumerate() {
        w.enqueue(&[body.clone(), native(&at.to_string()).to_string()]).await;
    }
    drop(paused);
    w.settle().await;
    assert_eq!(w.receiver.count("/m"), bodies.len());
    assert_eq!(w.queue("IngestQueue").counts(), Default::default());

    let rejected = w.all("/rejected").await;
    assert_eq!(rejected.len(), bodies.len());
    assert!(bodies.iter().all(|body| rejected.iter().any(|kept| kept["body"] == **body)));
    let first = rejected.iter().find(|kept| kept["body"] == bodies[0]).unwrap();
    assert_eq!(first["reason"], "`merchant_id` is missing");

    let redrive = format!("/rejected/{}/redrive", text(&first["id"]));
    w.post(&redrive, "").await.problem(422, "invalid_field");
    w.post(&redrive, json!({"body": native("fixed").to_string()})).await.expect(202);
    w.post(&redrive, json!({"body": native("fixed")})).await.problem(404, "not_found");
    w.settle().await;
    assert!(event_ids(&w).contains(&"fixed".into()));
    assert_eq!(w.all("/rejected").await.len(), bodies.len() - 1);
    assert_eq!(w.all("/audit?action=rejected.redriven").await.len(), 1);
}

#[tokio::test]
async fn ten_messages_of_the_largest_size_all_arrive() {
    let w = World::start().await;
    w.hook("m").await;
    let payload: String = (0..256 * 1024 - 2).map(|_| rand::random_range('a'..='z')).collect();
    let events: Vec<_> = (0..10).map(|n| json!({"merchant_id": "m", "event": "t", "id": n, "data": payload})).collect();
    let paused = w.stack.pause().await;
    w.enqueue(&events).await;
    drop(paused);
    w.settle().await;
    assert_eq!(w.receiver.requests("/m").iter().filter(|request| request.json()["data"] == *payload).count(), 10);
}

#[tokio::test]
async fn events_expire_after_the_retention() {
    let w = World::with_parameter("RetentionDays", "2").await;
    w.receiver.statuses("/m", &[404]);
    w.hook("m").await;
    let id = w.deliver("m").await;
    w.advance(2 * 86_400 - 60).await;
    let row = w.replay(&id, json!({})).await;
    w.advance(60).await;
    w.post(&format!("/dispatch/{id}/replay"), "").await.problem(409, "event_expired");
    let again = json!({"merchant_id": "m", "event": "invoice.paid", "id": row["event_id"], "data": {"n": 1}});
    w.post("/event", again).await.problem(409, "event_expired");
    w.get(&format!("/event?merchant_id=m&id={}", text(&row["event_id"]))).await.problem(404, "event_expired");
    assert_eq!(w.all("/dispatch").await.len() + w.all("/dispatch?status=error").await.len(), 0);
    assert_eq!(w.all(&format!("/dispatch/{id}/audit")).await.len(), 2);
}
