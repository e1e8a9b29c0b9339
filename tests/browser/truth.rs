//! What the pages say as a webhook is disabled, held, brought back and deleted.

use crate::driver::Browser;
use hookledger_tests::client::text;
use hookledger_tests::world::World;
use serde_json::json;

async fn assert_lacks(b: &Browser, words: &[&str]) {
    let page = text(&b.eval("document.querySelector('main').innerText").await);
    assert!(!words.iter().any(|word| page.contains(word)), "one of {words:?} is in {page}");
}

#[tokio::test]
async fn a_delivery_says_that_its_retries_have_stopped_and_why() {
    let w = World::start().await;
    let hook = w.hook("m").await;
    w.receiver.statuses("/m", &[503]);
    let (delivery, b) = (format!("/console/deliveries/{}", w.deliver("m").await), Browser::start(&w).await);
    b.sign_in("/console", &w.key("sam", "operator", None).await).await;
    b.open(&delivery).await;
    b.sees("Retries continue automatically").await;

    let merchant = w.key("shop", "merchant_admin", Some("m")).await;
    merchant.patch(&format!("/webhook/{}/active", hook.id), json!({"is_actived": false})).await.expect(200);
    b.open(&delivery).await;
    b.sees("because the webhook is disabled").await;
    assert_lacks(&b, &["Retries continue", "Replay\n"]).await;

    b.click("http://***/m").await;
    b.click("Hold").await;
    b.click("Put on hold").await;
    b.sees("Switched off by staff (sam)").await;
    b.click("Delete").await;
    b.click("Delete webhook").await;
    b.sees("The webhook was deleted").await;
    b.open(&delivery).await;
    b.sees("Nothing more can be sent to a deleted webhook").await;
    assert_lacks(&b, &["Reactivate", "Recover"]).await;
    b.click("http://***/m").await;
    b.sees("invoice.paid").await;
    assert_eq!(b.errors().await, json!([]));
}

#[tokio::test]
async fn the_overview_leads_to_missed_events_and_is_calm_once_they_are_recovered() {
    let w = World::start().await;
    let hook = w.hook("m").await;
    w.switch(&hook, false).await;
    w.publish_many("m", 3).await;
    w.enqueue(&["not an event"]).await;
    w.settle().await;
    w.switch(&hook, true).await;
    let b = Browser::start(&w).await;
    b.sign_in("/console", &w).await;
    b.click("Queue messages that could not be routed 1").await;
    b.click("Discard").await;
    b.click("Discard message").await;
    b.sees("The message was discarded").await;

    b.click("Overview").await;
    b.click("Missed events, not yet recovered 3").await;
    b.click("Recover").await;
    b.click("Send test").await;
    b.sees("The test passed").await;
    b.open(&text(&b.eval("location.href").await)).await;
    b.click("Start recovery").await;
    b.sees("Cancel job").await;
    w.finish_job(&w.all("/job").await[0]).await;
    b.sees("Everything that it queued was delivered").await;

    b.click("Overview").await;
    b.sees("Needs attention").await;
    assert!(text(&b.eval("document.querySelector('main').innerText").await).contains("Nothing needs attention"));
    assert_eq!(b.errors().await, json!([]));
}
