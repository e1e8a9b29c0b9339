//! Finding things: filters, paging, search and routing.

use crate::prelude::*;

#[tokio::test]
async fn an_empty_stretch_leads_on_to_older_matches() {
    let w = World::start().await;
    let scene = Scene::around(&w, w.hook(MERCHANT).await, "rare & old").await;
    w.jump(1).await;
    w.publish_many(MERCHANT, 401).await;
    w.settle().await;
    let admin = Visitor::admin(&w).await;
    let first = admin.get(&scene.path("/console/webhooks/{id}?status=&event=rare+%26+old&from=")).await;
    let older = first.shows(200, &["there are older entries"]).between(r#"rel="next" href=""#, "\"").remove(0);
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
    viewer.get("/console/search?q=unknown").await.shows(200, &["No delivery matches"]);
}

#[tokio::test]
async fn an_event_explains_its_routing_and_keeps_its_numbers() {
    let w = World::start().await;
    w.hook_with("m", json!({"filter": {"z": ["other"]}})).await;
    w.hook_with("m", json!({"events": ["refund.*"]})).await;
    let data = r#"{"z":12345678901234567890123,"a":[{},"x\",{"]}"#;
    w.post("/event", format!(r#"{{"merchant_id":"m","id":"e","event":"t","data":{data}}}"#)).await.expect(202);
    let page = Visitor::admin(&w).await.get("/console/event?merchant_id=m&id=e").await;
    page.shows(200, &["filter excluded this payload", "did not subscribe"]);
    let indented = "{\n  \"z\": 12345678901234567890123,\n  \"a\": [\n    {},\n    \"x\\\",{\"\n  ]\n}";
    assert_eq!(page.between("<pre tabindex=\"0\">", "</pre>"), [indented]);
}
