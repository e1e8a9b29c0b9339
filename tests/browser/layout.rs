//! Every page, empty and full, at desktop and phone width. `HOOKLEDGER_SCREENSHOTS` names a directory for pictures.

use crate::driver::{Browser, ENTER};
use crate::scene::{MERCHANT, Scene, page_paths};
use hookledger_tests::receiver::Answer;
use hookledger_tests::world::World;
use serde_json::json;
use std::time::Duration;

const WIDTHS: [u32; 2] = [1280, 360];
const FAULTS: &str = "({
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    spilling: [...document.querySelectorAll('.figures p, .card, .note, td, dd')]
        .filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText.slice(0, 80)),
    headings: document.querySelectorAll('h1').length,
    unlabelled: [...document.querySelectorAll('input:not([type=hidden]), select, textarea')]
        .filter(e => !e.labels.length && !e.ariaLabel).map(e => e.name),
    repeated_ids: [...document.querySelectorAll('[id]')].map(e => e.id).filter((id, at, all) => all.indexOf(id) != at),
})";

async fn inspect(b: &Browser, state: &str, pattern: &str, path: &str) {
    b.open(path).await;
    inspect_shown(b, state, pattern).await;
    assert_eq!(b.errors().await, json!([]), "{path}");
}

async fn inspect_shown(b: &Browser, state: &str, pattern: &str) {
    for width in WIDTHS {
        b.resize(width).await;
        b.keep_screenshot(&format!("{width}-{state}{}", pattern.replace('/', "-").replace("{id}", "one"))).await;
        let sound = json!({"overflow": 0, "spilling": [], "headings": 1, "unlabelled": [], "repeated_ids": []});
        assert_eq!(b.eval(FAULTS).await, sound, "{state} {pattern} at {width} px");
    }
}

/// Most of a day of healthy, flaky and dead endpoints.
async fn busy_day(w: &World) {
    let slow = |ms, status| Answer::After(Duration::from_millis(ms), status);
    let mut calls = 0;
    w.receiver.script("/northwind", move |_| {
        calls += 1;
        slow([5, 30, 60, 30, 120, 60, 300][calls % 7], if calls % 9 == 0 { 503 } else { 200 })
    });
    w.receiver.statuses("/fernhill", &[410]);
    w.hook_with("northwind", json!({"merchant_name": "Northwind Books"})).await;
    w.hook_with("fernhill", json!({"merchant_name": "Fernhill Florist"})).await;
    for (hour, count) in [6, 4, 5, 9, 14, 20, 24, 21, 26, 30, 23, 19, 22, 16, 12, 15].into_iter().enumerate() {
        w.publish_many("northwind", count).await;
        w.publish_many("fernhill", if hour > 11 { 5 } else { 0 }).await;
        w.jump(3600).await;
    }
}

#[tokio::test]
async fn every_page_fits_and_is_labelled() {
    let w = World::start().await;
    let (b, merchant) = (Browser::start(&w).await, w.key("acme-admin", "merchant_admin", Some(MERCHANT)).await);
    let sign_in = async || {
        b.sign_in("/console", &w).await;
        b.sign_in("/portal", &merchant).await;
    };
    sign_in().await;
    for path in page_paths().iter().filter(|path| !path.contains("{id}") && *path != "/console/event") {
        inspect(&b, "empty", path, path).await;
    }

    busy_day(&w).await;
    let settings = json!({
        "merchant_name": "Acme Tea", "description": "Their billing system", "headers": {"x-api-key": "k"},
        "url": w.receiver.url(&format!("/{}", "long".repeat(20))), "rate_limit": {"count": 100, "per_seconds": 1},
    });
    w.receiver.statuses(&format!("/{}", "long".repeat(20)), &[200, 200, 401, 503]);
    let hook = w.hook_with(MERCHANT, settings).await;
    w.publish_many(MERCHANT, 3).await;
    let scene = Scene::around(&w, hook, "payment_session.completed").await;
    w.jump(61).await;
    w.replay(&scene.delivery, json!({"confirm_early": true, "note": "Asked for in the ticket", "incident_id": "T-17"}))
        .await;
    sign_in().await;
    for pattern in page_paths().iter().filter(|path| !path.ends_with("/login") && !path.ends_with("/new")) {
        inspect(&b, "full", pattern, &scene.path(pattern)).await;
    }
    // The longest countdown: the two hours before the last retry.
    w.jump(1801).await;
    let tour = async |state, patterns: &str| {
        for pattern in patterns.split_whitespace() {
            inspect(&b, state, pattern, &scene.path(pattern)).await;
        }
    };
    tour("failing", "/console/deliveries/{id} /console/webhooks /portal/webhooks/{id}").await;
    w.switch(&scene.hook, false).await;
    w.publish_many(MERCHANT, 2).await;
    w.settle().await;
    let about_it = "/console/webhooks/{id} /console/deliveries/{id} /console/deliveries/{id}/replay /console/jobs";
    tour("disabled", about_it).await;
    tour("disabled", "/console /console/webhooks/{id}/repair /console/missed /portal /portal/missed").await;
    w.delete(&format!("/webhook/{}", scene.hook.id)).await.expect(204);
    tour("deleted", about_it).await;
}

/// The pages that only a form leads to.
#[tokio::test]
async fn every_answer_fits_and_is_labelled() {
    let w = World::start().await;
    let scene = Scene::around(&w, w.hook(MERCHANT).await, "invoice.paid").await;
    for _ in 0..3 {
        w.replay(&scene.delivery, json!({"confirm_duplicate": true})).await;
    }
    let b = Browser::start(&w).await;
    b.sign_in("/console", &w).await;
    let answers = [
        ("/console/webhooks/{id}/rotate", None, "Rotate secret", "only this once"),
        ("/console/webhooks/{id}/edit", Some(("URL", "nowhere")), "Save", "never sent back"),
        ("/console/webhooks/{id}", None, "Delete", "cannot be undone"),
        ("/console/keys", Some(("Name", "dana")), "Create key", "only this once"),
        ("/console/portal-link", Some(("Merchant id", MERCHANT)), "Create link", "only this once"),
        ("/console/rejected", None, "Publish as edited", "was not published"),
        ("/console/deliveries/{id}", None, "Replay", "Reason for the approval"),
        ("/console/webhooks/{id}/repair", None, "Start recovery", "Missed events queued"),
        ("/console/nowhere", None, "Skip to content", "no such page"),
    ];
    for (pattern, typed, control, answer) in answers {
        b.open(&scene.path(pattern)).await;
        if let Some((label, value)) = typed {
            b.fill(label, value).await;
        }
        b.tab_to(control).await;
        b.press(ENTER).await;
        b.sees(answer).await;
        inspect_shown(&b, "answer", pattern).await;
    }
}
