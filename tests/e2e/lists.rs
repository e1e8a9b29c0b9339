//! Lists, their filters and cursors, search, and the summary.

use crate::prelude::*;

#[tokio::test]
async fn every_filter_pages_newest_first_through_exactly_its_rows() {
    let w = World::start().await;
    let mut hooks = Vec::new();
    for (merchant, code) in [("a", 200), ("a", 503), ("b", 404), ("b", 200)] {
        let path = format!("/{}", hooks.len());
        w.receiver.statuses(&path, &[code]);
        hooks.push(w.hook_with(merchant, json!({"url": w.receiver.url(&path)})).await);
    }
    w.publish_many("a", 15).await;
    w.exhaust().await;
    w.advance(86_400).await;
    for (merchant, event) in [("a", "refund.created"), ("b", "invoice.sent"), ("b", "refund.created")].repeat(5) {
        w.post("/event", json!({"merchant_id": merchant, "event": event, "data": 1})).await.expect(202);
    }
    w.settle().await;

    let all = w.all("/dispatch?limit=200").await;
    assert_eq!(all.len(), 60);
    assert!(all.is_sorted_by_key(|row| std::cmp::Reverse(text(&row["created_at"]))));
    let (newest, day) = (text(&all[0]["created_at"]), text(&all[59]["created_at"])[..10].to_owned());
    type Wanted<'a> = &'a dyn Fn(&Value) -> bool;
    let filters: [(String, Wanted); 11] = [
        (String::new(), &|_| true),
        (format!("webhook_id={}", hooks[1].id.to_uppercase()), &|row| row["webhook_id"] == *hooks[1].id),
        ("merchant_id=b".into(), &|row| row["merchant_id"] == "b"),
        ("status=Exhausted".into(), &|row| row["status"] == "exhausted"),
        ("status=error".into(), &|row| row["status"] == "error"),
        ("status=success&merchant_id=a".into(), &|row| row["status"] == "success" && row["merchant_id"] == "a"),
        ("status=retry_scheduled&merchant_id=a".into(), &|row| row["next_retry_at"].is_string()),
        ("event=invoice.*".into(), &|row| text(&row["event"]).starts_with("invoice.")),
        ("error_class=stale_url".into(), &|row| row["last_http_status"] == 404),
        (format!("from={day}&to={}", day.replace('-', "/")), &|row| text(&row["created_at"]).starts_with(&day)),
        (format!("from={newest}"), &|row| row["created_at"] == *newest),
    ];
    for (filter, wanted) in filters {
        let expected: Vec<_> = all.iter().filter(|row| wanted(row)).cloned().collect();
        assert!(!expected.is_empty());
        assert_eq!(w.all(&format!("/dispatch?limit=4&{filter}")).await, expected, "{filter}");
        assert_eq!(
            column(&w.all(&format!("/delivery?{filter}")).await, "delivery_id"),
            column(&expected, "id"),
            "{filter}"
        );
    }

    let summary = w.get("/summary?hours=48").await.expect(200);
    assert_has(&summary["totals"], json!({"delivered": 30, "retry_scheduled": 65, "failed": 10, "undeliverable": 15}));
    assert_eq!(
        summary["top_failure_classes"],
        json!([{"error_class": "5xx", "count": 80}, {"error_class": "stale_url", "count": 10}])
    );
    assert_eq!(w.network.count(Function::Api, "Scan"), 0);
}

#[tokio::test]
async fn bad_queries_name_their_cause() {
    let w = World::start().await;
    for list in ["/dispatch?", "/delivery?", "/webhook?", "/audit?", "/rejected?", "/key?", "/job?", "/search?q=x&"] {
        w.get(&format!("{list}cursor=nonsense")).await.problem(422, "invalid_cursor");
        for limit in ["0", "201", "ten"] {
            assert!(w.get(&format!("{list}limit={limit}")).await.problem(422, "invalid_field").contains("limit"));
        }
    }
    for (query, cause) in [
        ("status=done", "exhausted"),
        ("from=01/02/2027", "year first"),
        ("from=2027-02-01&to=2027-01-01", "swap"),
        ("staus=error", "staus"),
    ] {
        assert!(w.get(&format!("/dispatch?{query}")).await.problem(422, "invalid_field").contains(cause), "{query}");
    }
    w.get("/dispatch/%ff%20?x").await.problem(404, "not_found");
    w.get("/nowhere").await.problem(404, "not_found");
    w.delete("/dispatch").await.problem(405, "method_not_allowed");
}

#[tokio::test]
async fn search_finds_whatever_a_ticket_quotes() {
    let w = World::start().await;
    let hooks = [w.hook("m").await, w.hook("m").await, w.hook("m").await];
    for (merchant, id) in [("m", "e1"), ("m", "e2"), ("m", "e3"), ("unsubscribed", "e1")] {
        let event = json!({"merchant_id": merchant, "event": "t", "id": id, "session_id": "shared", "data": {"request_id": format!("req-{id}")}});
        w.post("/event", event).await.expect(202);
    }
    w.settle().await;
    let id = text(&w.all("/dispatch").await[0]["id"]);
    let attempt = text(&w.delivery(&id).await["attempt_id"]);
    let quoted = format!("%22{id}%22.");
    let expected = [
        ("shared", 9),
        ("req-e2", 3),
        (&id, 1),
        (&attempt, 1),
        (&quoted, 1),
        (&hooks[0].id, 3),
        ("e3&merchant_id=m", 3),
        ("e3", 0),
        ("shared&merchant_id=x", 0),
    ];
    for (term, count) in expected {
        let whole = w.all(&format!("/search?q={term}")).await;
        assert_eq!(whole.len(), count, "{term}");
        for limit in 1..=4 {
            assert_eq!(w.all(&format!("/search?limit={limit}&q={term}")).await, whole, "{term}");
        }
    }
    assert_eq!(w.get("/search?q=req-e1").await.expect(200)["events"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn search_says_why_it_found_no_delivery_and_takes_a_merchant_id() {
    let w = World::start().await;
    let hook = w.hook("m").await;
    for (merchant, id) in [("m", "sent"), ("m", "also"), ("nobody", "unrouted")] {
        let event =
            json!({"merchant_id": merchant, "event": "t", "id": id, "session_id": format!("cs_{id}"), "data": 1});
        w.post("/event", event).await.expect(202);
    }
    w.settle().await;
    let rows = w.all("/search?q=m&limit=1").await;
    assert_eq!(column(&rows, "id"), column(&w.all("/dispatch").await, "id"));
    assert_eq!(w.get("/search?q=m").await.expect(200)["webhooks"][0]["id"], *hook.id);

    let outcome = async |term: &str| text(&w.get(&format!("/search?q={term}")).await.expect(200)["outcome"]);
    let delivered = ["cs_sent", "sent&merchant_id=m", rows[0]["id"].as_str().unwrap()];
    let unrouted = ["cs_unrouted", "unrouted&merchant_id=nobody"];
    let unknown = ["cs_never", "never&merchant_id=m", "cs_sent&merchant_id=nobody"];
    for (terms, expected) in [(&delivered[..], "found"), (&unrouted, "no_delivery"), (&unknown, "not_received")] {
        for term in terms {
            assert_eq!(outcome(term).await, expected, "{term}");
        }
    }
    w.jump(31 * 86_400).await;
    for term in delivered.iter().chain(&unrouted) {
        assert_eq!(outcome(term).await, "expired", "{term}");
    }
    assert_eq!(
        [outcome(&hook.id).await, outcome("m").await, outcome("cs_never").await],
        ["no_delivery", "no_delivery", "not_received"]
    );
}

#[tokio::test]
async fn a_rare_match_comes_on_the_first_page_and_a_short_page_says_how_far_it_looked() {
    let w = World::start().await;
    w.hook("m").await;
    let rare = async || {
        w.post("/event", json!({"merchant_id": "m", "event": "rare", "data": 1})).await.expect(202);
        w.jump(1).await;
    };
    rare().await;
    w.publish_many("m", 450).await;
    w.jump(1).await;
    for list in ["/dispatch?event=rare", "/delivery?event=rare&merchant_id=m"] {
        let page = w.get(list).await.expect(200);
        assert_eq!((page["data"].as_array().unwrap().len(), &page["next_cursor"]), (1, &Value::Null), "{list}");
    }
    rare().await;
    let (page, both) = (w.get("/dispatch?event=rare").await.expect(200), w.all("/dispatch?event=rare").await);
    let reached = time(&page["searched_back_to"]);
    assert!(time(&both[1]["created_at"]) < reached && reached < time(&both[0]["created_at"]));
    assert_eq!(w.get("/dispatch").await.expect(200).get("searched_back_to"), None);
}

#[tokio::test]
async fn a_deleted_webhooks_deliveries_stay_in_its_merchants_list_however_many_deletions_follow() {
    let w = World::start().await;
    let mut expected = Vec::new();
    // Enough for a page to end early, before it has come to the first deletion.
    for round in 0..1110 {
        let hook = w.hook("m").await;
        if round % 550 == 0 {
            w.receiver.statuses("/m", &[404]);
            expected.insert(0, w.deliver("m").await);
        }
        w.delete(&format!("/webhook/{}", hook.id)).await.expect(204);
        if round % 100 == 0 {
            w.jump(120).await;
        }
    }
    let merchant = w.key("shop", "merchant", Some("m")).await;
    for list in ["/delivery", "/delivery?limit=1", "/delivery?status=failed"] {
        assert_eq!(column(&merchant.all(list).await, "delivery_id"), json!(expected), "{list}");
    }

    w.hook("m").await;
    w.jump(120).await;
    w.publish_many("m", 2).await;
    w.settle().await;
    let queries = w.network.count(Function::Api, "Query");
    merchant.get("/delivery?limit=1").await.expect(200);
    assert_eq!(w.network.count(Function::Api, "Query") - queries, 2, "a page newer than every deletion reads none");
}
