//! Every sentence, number and button agrees with the ledger as it stands.

use crate::prelude::*;
use hookledger_tests::damage::Damage;
use std::collections::BTreeSet;

const NOTHING: &str = "<li class=\"empty\">Nothing needs attention";

/// Each link of the page that ends in a number, with that number.
fn counted_links(page: &Response) -> Vec<(String, String)> {
    let counted = |link: &String| {
        let (path, rest) = link.split_once("href=\"")?.1.split_once('"')?;
        Some((path.to_owned(), rest.split_once("<strong>")?.1.strip_suffix("</strong>")?.to_owned()))
    };
    page.between("<a ", "</a>").iter().filter_map(counted).collect()
}

/// The numbers under "Needs attention".
async fn attention(visitor: &Visitor) -> Vec<String> {
    let mut page = visitor.get("/console").await;
    page.text = page.between("<h2>Needs attention", NOTHING).remove(0);
    page.between("<strong>", "</strong>")
}

async fn assert_numbers_match_their_lists(visitor: &Visitor, path: &str, links: usize) {
    let counted = counted_links(&visitor.get(path).await);
    assert_eq!(counted.len(), links, "{counted:?}");
    for (list, number) in counted {
        assert_eq!(
            visitor.get(&list).await.between("<td class=\"lead\">", "</td>").len().to_string(),
            number,
            "{list}"
        );
    }
}

/// Follows every link of every page of the area, a step at a time.
async fn assert_no_link_is_dead(visitor: &Visitor, area: &str) {
    let (mut seen, mut unvisited) = (BTreeSet::new(), vec![area.to_owned()]);
    while let Some(path) = unvisited.pop() {
        let page = visitor.get(&path).await;
        assert_eq!(page.status, 200, "{path}");
        let links = page.between("href=\"", "\"").into_iter().filter(|link| link.starts_with(area));
        unvisited.extend(links.filter(|link| seen.insert(link.clone())));
    }
}

#[tokio::test]
async fn a_disabled_or_deleted_webhook_promises_no_retry_and_offers_only_what_works() {
    let w = World::start().await;
    w.receiver.statuses("/acme", &[503]);
    let scene = Scene::around(&w, w.hook(MERCHANT).await, "invoice.paid").await;
    let (admin, merchant) = (Visitor::admin(&w).await, Visitor::with_role(&w, "merchant_admin").await);
    let (delivery, promises) = (scene.path("/console/deliveries/{id}"), ["Retries continue", ">in ", "is scheduled"]);
    admin.get(&delivery).await.shows(200, &promises);

    w.switch(&scene.hook, false).await;
    w.deliver(MERCHANT).await;
    admin
        .get(&delivery)
        .await
        .shows(200, &["Not retrying", "Reactivate the webhook"])
        .lacks(&promises)
        .lacks(&[">Replay<"]);
    admin.get("/console/deliveries").await.lacks(&promises).lacks(&[">Replay<"]);

    w.delete(&format!("/webhook/{}", scene.hook.id)).await.expect(204);
    for path in [delivery.clone(), format!("{delivery}/replay"), scene.path("/console/webhooks/{id}")] {
        admin.get(&path).await.shows(200, &["was deleted"]).lacks(&promises).lacks(&["Reactivate", "/repair"]);
    }
    assert_no_link_is_dead(&admin, "/console").await;
    assert_no_link_is_dead(&merchant, "/portal").await;
}

#[tokio::test]
async fn needs_attention_follows_the_ledger_and_each_number_matches_its_list() {
    let w = World::start().await;
    let (hook, admin) = (w.hook("m").await, Visitor::admin(&w).await);
    w.receiver.statuses("/m", &[200, 200, 503]);
    w.publish_many("m", 7).await;
    w.settle().await;
    // These five end without an attempt, so no counter of attempts sees them fail.
    w.switch(&hook, false).await;
    w.publish_many("m", 3).await;
    w.advance(61).await;
    assert_eq!(attention(&admin).await, ["5", "3"]);
    assert_numbers_match_their_lists(&admin, "/console", 6).await;
    assert_numbers_match_their_lists(&admin, &format!("/console/webhooks/{}", hook.id), 2).await;

    w.receiver.statuses("/m", &[200]);
    w.switch(&hook, true).await;
    w.recover(&hook, json!({})).await;
    assert!(attention(&admin).await.is_empty());
    w.advance(7 * 3600).await;
    w.deliver("m").await;
    assert_numbers_match_their_lists(&admin, "/console?hours=6", 4).await;
    w.publish_many("m", 100).await;
    w.settle().await;
    admin.get("/console").await.shows(200, &["Delivered <strong>100+<"]);
}

#[tokio::test]
async fn the_overview_leads_to_the_disabled_webhooks_that_it_has_no_room_for() {
    let w = World::start().await;
    w.receiver.statuses("/m", &[410]);
    for _ in 0..7 {
        w.hook("m").await;
    }
    w.publish_many("m", 20).await;
    w.advance(10).await;
    let admin = Visitor::admin(&w).await;
    let links = counted_links(&admin.get("/console").await);
    assert!(
        links.contains(&("/console/webhooks?disabled_reason=consecutive-failures".into(), "7".into())),
        "{links:?}"
    );
}

#[tokio::test]
async fn a_delivered_event_stays_delivered_when_its_duplicate_fails() {
    let w = World::start().await;
    w.hook("m").await;
    w.receiver.statuses("/m", &[200, 409, 503]);
    let (id, admin) = (w.deliver("m").await, Visitor::admin(&w).await);
    let dialog = format!("/console/deliveries/{id}/replay");
    w.replay(&id, json!({"confirm_duplicate": true})).await;
    for path in ["/console/deliveries", &format!("/console/deliveries/{id}"), &dialog] {
        admin.get(path).await.shows(200, &[">Delivered</span>", "Replay failed"]).lacks(&[">Failed</span>"]);
    }
    admin.get(&dialog).await.shows(200, &["name=\"confirm_duplicate\""]);
    w.replay(&id, json!({"confirm_duplicate": true})).await;
    admin.get(&dialog).await.shows(200, &["name=\"confirm_duplicate\"", "name=\"confirm_early\""]);
}

#[tokio::test]
async fn the_repair_page_explains_the_failure_until_it_is_fixed() {
    let w = World::start().await;
    let (hook, admin) = (w.hook("m").await, Visitor::admin(&w).await);
    // The newest deliveries of a busy webhook were waiting when it was disabled, and never reached the endpoint.
    w.receiver.statuses("/m", &[[503; 25], [410; 25]].concat());
    w.publish_many("m", 25).await;
    w.jump(30).await;
    w.publish_many("m", 60).await;
    w.advance(120).await;
    let repair = format!("/console/webhooks/{}/repair", hook.id);
    admin.get(&repair).await.shows(200, &["Disabled automatically", "URL no longer exists"]);
    w.patch(&format!("/webhook/{}", hook.id), json!({"url": w.receiver.url("/moved")})).await.expect(200);
    admin.get(&repair).await.shows(200, &["its settings have changed"]).lacks(&["URL no longer exists"]);
}

#[tokio::test]
async fn an_endpoint_that_fails_every_attempt_is_not_shown_as_active() {
    let w = World::start().await;
    let (hook, admin) = (w.hook("m").await, Visitor::admin(&w).await);
    w.receiver.statuses("/m", &[503, 503, 200]);
    w.deliver("m").await;
    w.jump(61).await;
    let page = format!("/console/webhooks/{}", hook.id);
    admin.get("/console/webhooks").await.shows(200, &["badge failing"]).lacks(&["badge active"]);
    admin.get(&page).await.shows(200, &["badge failing", "Every attempt since", "reported a server error"]);
    w.jump(301).await;
    admin.get(&page).await.shows(200, &["badge active"]).lacks(&["Every attempt since"]);
}

#[tokio::test]
async fn a_flood_of_retries_is_counted_only_so_far_and_raises_no_other_alarm() {
    let w = World::start().await;
    let hook = w.hook("m").await;
    w.receiver.statuses("/m", &[503]);
    w.publish_many("m", 410).await;
    w.settle().await;
    let links = counted_links(&Visitor::admin(&w).await.get(&format!("/console/webhooks/{}", hook.id)).await);
    assert!(
        matches!(&links[..], [(list, number)] if list.ends_with("retry_scheduled") && number == "100+"),
        "{links:?}"
    );
}

#[tokio::test]
async fn missed_events_are_listed_and_remembered_after_activation() {
    let w = World::start().await;
    let hook = w.hook(MERCHANT).await;
    let (admin, merchant) = (Visitor::admin(&w).await, Visitor::with_role(&w, "merchant").await);
    w.switch(&hook, false).await;
    w.publish_many(MERCHANT, 3).await;
    w.settle().await;
    w.switch(&hook, true).await;
    let pages = [
        (&admin, "/console".to_owned()),
        (&admin, format!("/console/webhooks/{}", hook.id)),
        (&admin, format!("/console/webhooks/{}/repair", hook.id)),
        (&merchant, "/portal".to_owned()),
        (&merchant, format!("/portal/webhooks/{}", hook.id)),
    ];
    for (visitor, path) in &pages {
        let links = counted_links(&visitor.get(path).await);
        let (list, number) = links.iter().find(|(list, _)| list.contains("/missed")).expect(path);
        assert_eq!((&**number, visitor.get(list).await.between("The webhook was disabled", "<").len()), ("3", 3));
    }
    merchant.get("/portal/missed").await.lacks(&["127.0.0.1"]);
    w.recover(&hook, json!({})).await;
    for (visitor, path) in &pages {
        visitor.get(path).await.shows(200, &[]).lacks(&["/missed"]);
    }
}

#[tokio::test]
async fn the_page_says_who_disabled_a_webhook_and_staff_can_hold_it() {
    let w = World::start().await;
    let hook = w.hook(MERCHANT).await;
    let (operator, merchant) =
        (Visitor::with_role(&w, "operator").await, Visitor::with_role(&w, "merchant_admin").await);
    let [console, portal] = ["console", "portal"].map(|area| format!("/{area}/webhooks/{}", hook.id));
    merchant
        .submit(&format!("{portal}/disable"), &[])
        .await
        .shows(200, &["on your side", "Reactivate"])
        .lacks(&["Hold"]);
    operator.get(&console).await.shows(200, &["by the merchant (the merchant_admin)", "Put on hold"]);

    let held = operator.submit(&format!("{console}/disable"), &[]).await;
    held.shows(200, &["by staff (the operator)", "Reactivate"]).lacks(&["Put on hold"]);
    for path in [portal.clone(), format!("{portal}/repair")] {
        let page = merchant.get(&path).await;
        page.shows(200, &["Only support can activate it"]).lacks(&["the operator", "Reactivate", "/activate"]);
    }
}

#[tokio::test]
async fn a_job_whose_sends_failed_is_not_green() {
    let w = World::start().await;
    let (hook, admin) = (w.hook("m").await, Visitor::admin(&w).await);
    w.switch(&hook, false).await;
    w.publish_many("m", 5).await;
    w.settle().await;
    w.switch(&hook, true).await;
    w.receiver.statuses("/m", &[404]);
    let page = format!("/console/jobs/{}", text(&w.recover(&hook, json!({})).await["id"]));
    admin.get(&page).await.shows(200, &["5 failed"]).lacks(&["note good", " sent"]);
    for path in [&*page, "/console/jobs"] {
        admin.get(path).await.shows(200, &["Ended with failures", &w.receiver.url("/m")]).lacks(&["badge done"]);
    }
    w.receiver.statuses("/m", &[200]);
    let page = format!("/console/jobs/{}", text(&w.recover(&hook, json!({})).await["id"]));
    admin.get(&page).await.shows(200, &["badge done", "Everything that it queued was delivered"]);
}

#[tokio::test]
async fn a_webhooks_page_says_until_when_its_old_secret_signs_with_the_year() {
    let w = World::start().await;
    let (hook, admin) = (w.hook("m").await, Visitor::admin(&w).await);
    let page = format!("/console/webhooks/{}", hook.id);
    w.post(&format!("/webhook/{}/rotate-secret", hook.id), json!({"grace_seconds": 3600})).await.expect(200);
    let until = text(&w.webhook(&hook).await["old_secret_signs_until"]);
    admin
        .get(&page)
        .await
        .shows(200, &[&format!("Signs too until <time datetime=\"{until}"), &format!(", {}, ", &until[..4])]);
    w.jump(3601).await;
    admin.get(&page).await.shows(200, &["Stopped signing on"]);
    for form in ["test", "activate", "recover"] {
        admin.get(&format!("{page}/{form}")).await.shows(200, &["Send a test"]);
    }
}

#[tokio::test]
async fn a_rejected_message_is_discarded() {
    let w = World::start().await;
    let scene = Scene::around(&w, w.hook(MERCHANT).await, "invoice.paid").await;
    let admin = Visitor::admin(&w).await;
    assert_eq!(attention(&admin).await, ["1"]);
    let page = admin.submit(&scene.path("/console/rejected/{id}/discard"), &[]).await;
    page.shows(200, &["was discarded", "No rejected message is waiting"]);
    assert!(attention(&admin).await.is_empty());
}

#[tokio::test]
async fn one_unreadable_item_of_any_kind_fails_nothing_but_its_own_page() {
    let w = World::start().await;
    w.receiver.statuses("/acme", &[404]);
    let idle = w.hook(MERCHANT).await;
    w.switch(&idle, false).await;
    let scene = Scene::around(&w, w.hook(MERCHANT).await, "invoice.paid").await;
    w.replay(&scene.delivery, json!({})).await;
    let (admin, merchant) = (Visitor::admin(&w).await, Visitor::with_role(&w, "merchant_admin").await);
    // Each page, and the item that it is about, if it cannot do without one.
    let mut pages: Vec<_> = "/console /console/webhooks /console/deliveries /console/deliveries?merchant_id=acme \
        /console/missed /console/jobs /console/rejected /console/audit /console/search /console/webhooks/{id} \
        /portal /portal/deliveries /portal/missed"
        .split_whitespace()
        .map(|pattern| (scene.path(pattern), "none"))
        .collect();
    pages.extend(["acme", &scene.delivery, &scene.hook.id].map(|term| (format!("/console/search?q={term}"), "none")));
    let own = [
        ("deliveries/{id}", &*scene.delivery),
        ("deliveries/{id}/replay", &scene.delivery),
        ("jobs/{id}", "job_"),
        ("event", "e#"),
    ];
    pages.extend(own.map(|(pattern, own)| (scene.path(&format!("/console/{pattern}")), own)));
    let lists = ["/dispatch", "/delivery?status=error", "/missed", "/unresolved", "/summary", "/health", "/rejected"];

    let mut items = w.items().await;
    items.retain(|item| !item.key().starts_with("key_"));
    for (at, item) in items.iter().enumerate() {
        let damage = [Damage::LaterFormat, Damage::CutDocument, Damage::OtherDocument, Damage::NotCompressed][at % 4];
        for damage in [damage].into_iter().chain(item.has_payload().then_some(Damage::Payload)) {
            w.put_item(&item.damaged(damage)).await;
            for (path, _) in pages.iter().filter(|(_, own)| !item.key().starts_with(own)) {
                let page = if path.starts_with("/portal") { &merchant } else { &admin }.get(path).await;
                assert_eq!(page.status, 200, "{path} with {damage:?} in {}", item.key());
            }
            for list in lists {
                assert_eq!(w.get(list).await.status, 200, "{list} with {damage:?} in {}", item.key());
            }
        }
        w.put_item(item).await;
    }
    w.damage("merchant#", Damage::CutDocument).await;
    merchant.get("/portal/deliveries").await.shows(200, &[&scene.delivery]);
}

#[tokio::test]
async fn many_other_deliveries_neither_hide_a_failure_nor_raise_a_false_alarm() {
    let w = World::start().await;
    let (hook, admin) = (w.hook("m").await, Visitor::admin(&w).await);
    w.receiver.statuses("/m", &[400, 400, 400, 503]);
    w.publish_many("m", 3).await;
    w.jump(1).await;
    w.publish_many("m", 410).await;
    w.settle().await;
    let links = counted_links(&admin.get(&format!("/console/webhooks/{}", hook.id)).await);
    assert!(links.iter().any(|(list, number)| list.ends_with("=failed") && number == "3"), "{links:?}");

    w.delete(&format!("/webhook/{}", hook.id)).await;
    for path in ["/unresolved", "/unresolved?merchant_id=m"] {
        assert_eq!(w.get(path).await.expect(200)["retry_scheduled"], json!({"count": 0, "more": false}));
    }
}

#[tokio::test]
async fn advice_names_the_fix_again_once_the_endpoint_fails_again() {
    let w = World::start().await;
    w.hook("m").await;
    w.receiver.statuses("/m", &[401, 200, 401]);
    let first = format!("/delivery/{}", w.deliver("m").await);
    for has_worked_since in [true, false] {
        w.jump(1).await;
        w.deliver("m").await;
        let advice = text(&w.get(&first).await.expect(200)["next_action"]);
        assert_eq!(advice.contains("has worked"), has_worked_since, "{advice}");
    }
}

#[tokio::test]
async fn a_recovery_attests_no_fix_by_default_and_is_not_green_while_retries_remain() {
    let w = World::start().await;
    let (hook, admin) = (w.hook("m").await, Visitor::admin(&w).await);
    let repair = admin.get(&format!("/console/webhooks/{}/repair", hook.id)).await;
    repair.shows(200, &[r#"value="support_replay" selected"#]);
    w.receiver.statuses("/m", &[503]);
    w.deliver("m").await;
    let page = format!("/console/jobs/{}", text(&w.recover(&hook, json!({})).await["id"]));
    admin.get(&page).await.shows(200, &["1 left to their automatic retries"]).lacks(&["badge done"]);
}
