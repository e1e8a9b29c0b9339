//! Finding things: filters, paging, search and routing.

use crate::prelude::*;

#[tokio::test]
async fn a_rare_match_is_on_the_first_page_and_a_short_page_says_how_far_it_looked() {
    let w = World::start().await;
    let scene = Scene::around(&w, w.hook(MERCHANT).await, "rare & old").await;
    w.jump(1).await;
    w.publish_many(MERCHANT, 401).await;
    w.settle().await;
    let (admin, rare) =
        (Visitor::admin(&w).await, scene.path("/console/webhooks/{id}?status=&event=rare+%26+old&from="));
    admin.get(&rare).await.shows(200, &[&scene.delivery]).lacks(&["Searched back", "rel=\"next\""]);

    w.post("/event", json!({"merchant_id": MERCHANT, "event": "rare & old", "data": 1})).await.expect(202);
    w.settle().await;
    let first = admin.get(&rare).await;
    first.shows(200, &["Searched back to <time", "there are older entries"]).lacks(&[&scene.delivery]);
    let older = first.between(r#"rel="next" href=""#, "\"").remove(0);
    admin.get(&older).await.shows(200, &[&scene.delivery, "Newest"]).lacks(&["invoice.paid", "rel=\"next\""]);
    admin.get("/console/deliveries?from=2030-01-02&to=2030-01-01").await.shows(422, &["swap them", "2030-01-02"]);
}

#[tokio::test]
async fn search_finds_whatever_a_ticket_quotes() {
    let w = World::start().await;
    let scene = Scene::around(&w, w.hook(MERCHANT).await, "invoice.paid").await;
    let viewer = Visitor::with_role(&w, "viewer").await;
    let row = format!("/console/deliveries/{}", scene.delivery);
    for query in ["cs_1", "+cs_1+", &scene.delivery, &scene.hook.id, "evt-1&merchant_id=acme"] {
        viewer.get(&format!("/console/search?q={query}")).await.shows(200, &[&row]);
    }
    viewer.get("/console/search?q=acme").await.shows(200, &[&scene.hook.id]);
    viewer.get("/console/search?q=unknown").await.shows(200, &["No event with this session or request id"]);
    w.post("/event", json!({"merchant_id": "nobody", "event": "t", "session_id": "cs_2", "data": 1})).await.expect(202);
    w.settle().await;
    viewer.get("/console/search?q=cs_2").await.shows(200, &["was received, and has no delivery", ">Routing<"]);
    w.jump(31 * 86_400).await;
    Visitor::admin(&w).await.get("/console/search?q=cs_1").await.shows(200, &["has expired"]).lacks(&[">Routing<"]);
}

#[tokio::test]
async fn an_event_explains_its_routing_and_keeps_its_numbers() {
    let w = World::start().await;
    w.hook_with("m", json!({"filter": {"z": ["other"]}})).await;
    w.hook_with("m", json!({"events": ["refund.*"]})).await;
    let data = r#"{"z":12345678901234567890123,"a":[{},"x\",{"]}"#;
    w.post("/event", format!(r#"{{"merchant_id":"m","id":"e","event":"t","data":{data}}}"#)).await.expect(202);
    let page = Visitor::admin(&w).await.get("/console/event?merchant_id=m&id=e").await;
    page.shows(200, &["filter excluded this payload", "did not subscribe", &format!(">{}</a>", w.receiver.url("/m"))]);
    let indented = "{\n  \"z\": 12345678901234567890123,\n  \"a\": [\n    {},\n    \"x\\\",{\"\n  ]\n}";
    assert_eq!(page.between("<pre tabindex=\"0\">", "</pre>"), [indented]);
}
