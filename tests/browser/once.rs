//! Double clicks, reloads, Back, and two tabs.

use crate::driver::Browser;
use hookledger_local::functions::Function;
use hookledger_tests::client::{assert_has, text};
use hookledger_tests::{faults::Fault, world::World};
use serde_json::json;

async fn signed_in() -> (World, Browser) {
    let w = World::start().await;
    let b = Browser::start(&w).await;
    b.sign_in("/console", &w).await;
    (w, b)
}

/// Slows the first submission, so that the second click comes while the page is still there.
async fn double_click(w: &World, b: &Browser, words: &str) {
    w.network.strike(Function::Api, "BatchExecuteStatement", 1, Fault::Slow);
    let requests = || w.stack.cloud.meter.read().api_requests;
    let before = requests();
    b.double_click(words).await;
    assert!(requests() >= before + 2, "the browser sent {words} only once");
}

async fn shown_once(b: &Browser) -> String {
    b.sees("only this once").await;
    text(&b.eval("document.getElementById('once').textContent").await)
}

#[tokio::test]
async fn a_double_click_and_a_reload_create_and_rotate_once() {
    let (w, b) = signed_in().await;
    b.open("/console/webhooks/new").await;
    b.fill("Merchant id", "m").await;
    b.fill("URL", &w.receiver.url("/m")).await;
    b.fill("Events", "invoice.paid, order.created").await;
    double_click(&w, &b, "Create webhook").await;
    let first = shown_once(&b).await;
    b.reload().await;
    assert_eq!(shown_once(&b).await, first);

    b.click("Go to the webhook").await;
    b.click("Rotate secret").await;
    b.sees("Rotate the signing secret").await;
    double_click(&w, &b, "Rotate secret").await;
    let second = shown_once(&b).await;
    b.reload().await;
    b.sees("The old secret signs too, until").await;
    b.keep_screenshot("rotated").await;

    w.deliver("m").await;
    let [sent] = &w.receiver.requests("/m")[..] else { panic!("the event must arrive once") };
    assert!(sent.is_signed_by(&first) && sent.is_signed_by(&second));
    assert_eq!(sent.header("webhook-signature").split(' ').count(), 2);
    assert_eq!(b.errors().await, json!([]));
}

#[tokio::test]
async fn a_double_click_makes_one_key_and_spends_one_replay() {
    let (w, b) = signed_in().await;
    b.open("/console/keys").await;
    b.fill("Name", "dana").await;
    b.click("Viewer").await;
    double_click(&w, &b, "Create key").await;
    w.with_key(Some(&shown_once(&b).await)).get("/summary").await.expect(200);

    w.hook("m").await;
    w.receiver.statuses("/m", &[401, 200]);
    b.open(&format!("/console/deliveries/{}/replay", w.deliver("m").await)).await;
    double_click(&w, &b, "Replay now").await;
    b.sees("The replay was accepted").await;
    w.settle().await;
    assert_eq!(w.receiver.count("/m"), 2);
}

#[tokio::test]
async fn two_tabs_edit_and_rotate_one_webhook() {
    let (w, b) = signed_in().await;
    let hook = w.hook_with("m", json!({"legacy_signature": {"style": "github", "secret": "old"}})).await;
    let page = |name| format!("/console/webhooks/{}/{name}", hook.id);
    let (first, second) = (b.new_tab(&page("edit")).await, b.new_tab(&page("edit")).await);
    b.fill("Events", "their.type").await;
    b.click("Custom headers").await;
    b.fill("Headers", "x-theirs: secret").await;
    b.click("Save").await;
    b.sees("The settings were saved").await;

    b.switch_to(&first).await;
    b.fill("Events", "my.type").await;
    b.click("Save").await;
    b.sees("What they saved").await;
    b.keep_screenshot("clash").await;
    b.click("Save").await;
    b.sees("The settings were saved").await;
    assert_has(&w.webhook(&hook).await, json!({"events": ["my.type"], "headers": {"x-theirs": "***"}}));

    b.open(&page("rotate")).await;
    b.switch_to(&second).await;
    b.open(&page("rotate")).await;
    b.click("Rotate secret").await;
    shown_once(&b).await;
    b.switch_to(&first).await;
    b.click("Rotate secret").await;
    b.sees("Since you opened this page, the secret was rotated").await;
    b.keep_screenshot("second-rotation").await;
}

#[tokio::test]
async fn going_back_and_changing_a_form_saves_the_change() {
    let (w, b) = signed_in().await;
    let hook = w.hook_with("m", json!({"merchant_name": "First"})).await;
    b.open(&format!("/console/webhooks/{}/edit", hook.id)).await;
    for name in ["Second", "First"] {
        b.fill("Merchant name", name).await;
        b.click("Save").await;
        b.sees("The settings were saved").await;
        assert_eq!(w.webhook(&hook).await["merchant_name"], name);
        b.back().await;
    }
}

#[tokio::test]
async fn a_second_merchants_link_does_not_take_over_an_open_form() {
    let w = World::start().await;
    let b = Browser::start(&w).await;
    let link = async |merchant: &str| {
        text(
            &w.post("/portal-link", json!({"merchant_id": merchant, "role": "merchant_admin"})).await.expect(201)["url"],
        )
    };
    let first = b.new_tab(&link("one").await).await;
    b.open("/portal/webhooks/new").await;
    b.fill("URL", &w.receiver.url("/one")).await;
    b.new_tab(&link("two").await).await;
    b.switch_to(&first).await;
    b.click("Create webhook").await;
    b.sees("This form was opened as one, but this browser is now signed in as two").await;
    b.keep_screenshot("other-merchant").await;
    assert!(w.all("/webhook").await.is_empty());

    b.new_tab(&link("one").await).await;
    b.switch_to(&first).await;
    b.click("Sign in and send").await;
    shown_once(&b).await;
    assert_eq!(w.all("/webhook").await[0]["merchant_id"], "one");
}

#[tokio::test]
async fn a_form_outlives_its_sign_in() {
    let (w, b) = signed_in().await;
    let hook = w.hook_with("m", json!({"headers": {"x-kept": "1"}, "honor_retry_after": true})).await;
    b.open(&format!("/console/webhooks/{}/edit", hook.id)).await;
    b.fill("Description", "A long story,\nin two lines").await;
    w.jump(12 * 3600).await;
    b.click("Save").await;
    b.sees("Your sign-in has expired").await;
    b.keep_screenshot("expired").await;
    b.fill("Key", &w.stack.admin_key).await;
    b.click("Sign in and send").await;
    b.sees("The settings were saved").await;
    assert_eq!(w.webhook(&hook).await["description"], "A long story,\nin two lines");
    assert_eq!(w.all("/audit?action=webhook.updated").await[0]["detail"], "set description");
}

#[tokio::test]
async fn revoking_the_last_admin_key_takes_a_confirmation() {
    let (w, b) = signed_in().await;
    b.open("/console/keys").await;
    b.click("Revoke").await;
    b.click(&format!("Revoke {}", text(&w.all("/key").await[0]["name"]))).await;
    b.click("I understand that no admin key will be left").await;
    b.keep_screenshot("last-admin").await;
    b.click("Revoke the last admin key").await;
    b.sees("Your sign-in has expired").await;
    w.get("/key").await.problem(401, "unauthorized");
}

#[tokio::test]
async fn going_back_after_creating_a_webhook_does_not_offer_to_create_it_again() {
    let (w, b) = signed_in().await;
    b.open("/console/webhooks/new").await;
    b.fill("Merchant id", "m").await;
    b.fill("URL", &w.receiver.url("/m")).await;
    b.click("Create webhook").await;
    shown_once(&b).await;
    b.back().await;
    b.sees("New webhook").await;
    assert_eq!(b.eval("document.getElementById('url').value").await, "");
}
