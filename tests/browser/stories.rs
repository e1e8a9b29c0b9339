//! What support staff and merchants come to do.

use crate::driver::{Browser, ENTER};
use hookledger_tests::client::{assert_has, text};
use hookledger_tests::world::World;
use serde_json::json;

/// A delivery of the session `cs_42` that met a 401, at an endpoint that has since been fixed.
async fn failed_checkout(w: &World) -> String {
    w.hook("m").await;
    w.receiver.statuses("/m", &[401, 200]);
    let event = json!({"merchant_id": "m", "event": "checkout.completed", "session_id": "cs_42", "data": {"total": 7}});
    w.post("/event", event).await.expect(202);
    w.settle().await;
    text(&w.all("/dispatch").await[0]["id"])
}

#[tokio::test]
async fn support_finds_a_session_reads_why_it_failed_and_replays_it() {
    let w = World::start().await;
    let (id, b) = (failed_checkout(&w).await, Browser::start(&w).await);
    b.sign_in("/console", &w.key("sam", "operator", None).await).await;
    b.fill("Search", &format!("cs_42{ENTER}")).await;
    b.click("checkout.completed").await;
    b.sees("the endpoint refused the request as unauthorized").await;
    b.click("Replay").await;
    b.sees("3 of 3 replays left").await;
    b.click("Secret rotated").await;
    b.fill("Ticket", "T-17").await;
    b.click("Replay now").await;
    b.sees("Attempt 2 · 200").await;

    w.settle().await;
    let entry = json!({
        "action": "manual_retry.completed", "operator_id": "sam", "reason": "secret_rotated", "incident_id": "T-17",
        "trigger_source": "dashboard", "after_status": "delivered",
    });
    assert_has(&w.all(&format!("/dispatch/{id}/audit")).await[0], entry);
    assert_eq!(b.errors().await, json!([]));
}

#[tokio::test]
async fn a_replay_can_be_made_by_keyboard_alone() {
    let w = World::start().await;
    let (id, b) = (failed_checkout(&w).await, Browser::start(&w).await);
    b.open("/console").await;
    b.tab_to("Key").await;
    b.press(&format!("{}{ENTER}", w.stack.admin_key)).await;
    b.sees("Needs attention").await;
    b.tab_to("Search").await;
    b.press(&format!("cs_42{ENTER}")).await;
    b.sees("checkout.completed").await;
    b.tab_to("Skip to content").await;
    b.press(ENTER).await;
    assert_eq!(b.eval("document.activeElement.id").await, "main");
    b.tab_to("Replay").await;
    b.press(ENTER).await;
    b.sees("replays left").await;
    b.tab_to("Reason").await;
    b.press("Endpoint").await;
    b.tab_to("Replay now").await;
    b.press(ENTER).await;
    b.sees("Attempt 2 · 200").await;
    assert_eq!(w.all(&format!("/dispatch/{id}/audit")).await[0]["reason"], "endpoint_fixed");
}

#[tokio::test]
async fn a_disabled_webhook_is_fixed_tested_activated_and_recovered() {
    let w = World::start().await;
    w.hook("m").await;
    w.receiver.statuses("/m", &[410]);
    for count in [20, 3] {
        w.publish_many("m", count).await;
        w.advance(10).await;
    }
    let b = Browser::start(&w).await;
    b.sign_in("/console", &w.key("sam", "operator", None).await).await;
    b.click("Reactivate").await;
    b.sees("URL no longer exists").await;
    b.click("Send test").await;
    b.sees("The test failed with 410").await;
    b.click("Edit the URL or settings").await;
    b.fill("URL", &w.receiver.url("/moved")).await;
    b.click("Save").await;
    b.click("Send test").await;
    b.sees("The test passed").await;
    b.click("Activate").await;
    b.fill("Requests per second", "1").await;
    b.click("Start recovery").await;
    b.sees("Cancel job").await;

    // The page is not reloaded: its script follows the job.
    w.finish_job(&w.all("/job").await[0]).await;
    b.sees("Everything that it queued was delivered").await;
    b.sees("Failures queued again 20 Missed events queued 3").await;
    assert_eq!(w.all("/delivery?status=delivered").await.len(), 23);
    assert_eq!(b.errors().await, json!([]));
}

#[tokio::test]
async fn a_fourth_replay_waits_for_an_incident_owner() {
    let w = World::start().await;
    w.hook("m").await;
    w.receiver.statuses("/m", &[401, 401, 401, 401, 200]);
    let id = w.deliver("m").await;
    for _ in 0..3 {
        w.replay(&id, json!({"reason": "secret_rotated"})).await;
    }
    let (operator, owner) = (w.key("sam", "operator", None).await, w.key("ines", "incident_owner", None).await);
    let (b, dialog) = (Browser::start(&w).await, format!("/console/deliveries/{id}/replay"));
    b.sign_in("/console", &operator).await;
    b.open(&dialog).await;
    b.sees("0 of 3 replays left").await;
    b.sees("Send them the address of this page").await;
    b.click("Sign out").await;
    b.sees("Sign in").await;

    b.open(&dialog).await;
    b.fill("Key", &format!("{}{ENTER}", owner.key.unwrap())).await;
    b.fill("Reason for the approval", "The merchant deployed the new secret").await;
    b.click("Approve one replay").await;
    b.sees("One more replay was approved").await;

    b.sign_in("/console", &operator).await;
    b.open(&dialog).await;
    b.click("Secret rotated").await;
    b.click("Replay now").await;
    b.sees("Attempt 5 · 200").await;
    b.sees("Approved by ines").await;
    b.sees("Spent by sam").await;
}

#[tokio::test]
async fn a_merchant_follows_a_link_and_learns_what_to_do() {
    let w = World::start().await;
    w.hook("m").await;
    w.receiver.statuses("/m", &[503]);
    w.deliver("m").await;
    let b = Browser::start(&w).await;
    b.sign_in("/console", &w.key("samantha", "operator", None).await).await;
    b.click("Portal link").await;
    b.fill("Merchant id", "m").await;
    b.click("Create link").await;
    b.sees("Anyone with this link").await;
    let link = text(&b.eval("document.getElementById('once').textContent").await);
    b.click("Sign out").await;
    b.sees("Sign in").await;

    b.open(&link).await;
    assert_eq!(b.eval("[location.pathname + location.search, document.cookie]").await, json!(["/portal", ""]));
    b.click("invoice.paid").await;
    b.sees("the endpoint reported a server error").await;
    b.sees("Retries continue automatically").await;
    let page = text(&b.eval("document.body.innerText").await);
    assert!(page.contains("Next retry") && !["Replay", "samantha", "127.0.0.1"].iter().any(|word| page.contains(word)));
    w.jump(3601).await;
    b.click("Deliveries").await;
    b.sees("ask support for a new one").await;
}
