//! A form acts once, on what its user saw.

use crate::prelude::*;
use crate::visitor::{OpenForm, TOKEN};
use hookledger_local::functions::Function;
use hookledger_tests::faults::Fault;
use hookledger_tests::receiver::{Answer, Gate};
use reqwest::Method;
use std::collections::BTreeMap;

const NEW: &str = "/console/webhooks/new";

async fn new_webhook_form(w: &World, visitor: &Visitor) -> OpenForm {
    visitor.open_form(NEW).await.with(&[("merchant_id", MERCHANT), ("url", &w.receiver.url("/new"))])
}

async fn webhooks(w: &World) -> usize {
    w.all("/webhook").await.len()
}

/// Makes a subject for the route, and returns the action and the fields of a form that will be accepted.
async fn acceptable_post(w: &World, pattern: &str, serial: usize) -> (String, Vec<(&'static str, String)>) {
    let hook = w.hook(MERCHANT).await;
    let verb = pattern.rsplit('/').next().unwrap();
    let id = match verb {
        "replay" | "approve" => w.deliver(MERCHANT).await,
        "cancel" => text(&w.post(&format!("/webhook/{}/recover", hook.id), json!({})).await.expect(202)["id"]),
        "revoke" => text(&w.post("/key", json!({"name": "doomed", "role": "viewer"})).await.expect(201)["id"]),
        "redrive" | "discard" => {
            w.enqueue(&[format!("not an event {serial}")]).await;
            w.settle().await;
            text(&w.all("/rejected").await[0]["id"])
        }
        "activate" => {
            let owner = w.key(&format!("owner {serial}"), "merchant_admin", Some(MERCHANT)).await;
            owner.patch(&format!("/webhook/{}/active", hook.id), json!({"is_actived": false})).await.expect(200);
            hook.id
        }
        _ => hook.id,
    };
    let fields = match verb {
        "new" | "edit" => {
            vec![("merchant_id", MERCHANT.into()), ("url", w.receiver.url("/moved")), ("body", "raw".into())]
        }
        "replay" => vec![("confirm_duplicate", "true".into())],
        "approve" => vec![("justification", "an outage".into())],
        "redrive" => vec![("body", json!({"merchant_id": "nobody", "event": "e", "data": 1}).to_string())],
        "reactivate" => vec![("since", "2020-01-01T00:00".into())],
        "keys" => vec![("name", "dana".into()), ("role", "viewer".into())],
        "portal-link" => vec![("merchant_id", MERCHANT.into())],
        _ => Vec::new(),
    };
    (pattern.replace("{id}", &id), fields)
}

/// How often each thing has been done: the audit's actions, and tests.
async fn effects(w: &World) -> BTreeMap<String, usize> {
    let tests = w.receiver.requests("/acme").iter().filter(|sent| sent.json()["event"] == "webhook.test").count();
    let mut counts = BTreeMap::from([("test".to_owned(), tests)]);
    for entry in w.all("/audit?limit=200").await.iter().filter(|entry| entry["action"] != "manual_retry.completed") {
        *counts.entry(text(&entry["action"])).or_default() += 1;
    }
    counts
}

#[tokio::test]
async fn every_form_needs_its_own_token_and_acts_once() {
    let w = World::start().await;
    let (admin, colleague) = (Visitor::admin(&w).await, Visitor::with_role(&w, "operator").await);
    let merchant = Visitor::with_role(&w, "merchant_admin").await;
    let rival = Visitor::with_key(&w, "/portal", &w.key("rival", "merchant_admin", Some("rival")).await).await;
    let posts = hookledger_api::page_routes().into_iter().filter(|(method, _)| method == Method::POST);
    let forms = posts.map(|(_, path)| path).filter(|path| !path.ends_with("/login") && !path.ends_with("/logout"));
    for (serial, pattern) in forms.enumerate() {
        let (visitor, other) = if pattern.starts_with("/portal") { (&merchant, &rival) } else { (&admin, &colleague) };
        let (action, fields) = acceptable_post(&w, &pattern, serial).await;
        let token = visitor.token_for(&action).await;
        let send = async |sender: &Visitor, token: &str| {
            let fields: Vec<_> = fields.iter().map(|(name, value)| (*name, &**value)).chain([(TOKEN, token)]).collect();
            sender.send_bare(Method::POST, &action, &fields).await
        };
        let before = effects(&w).await;
        send(visitor, "").await.shows(400, &["nothing was done"]);
        send(visitor, &token[1..]).await.shows(400, &["nothing was done"]);
        send(other, &token).await.shows(409, &["is now signed in as"]);

        let (first, second) = tokio::join!(send(visitor, &token), send(visitor, &token));
        assert!(first.status < 400, "{pattern}: {}", first.text);
        for repeat in [second, send(visitor, &token).await] {
            assert_eq!((repeat.header("location"), &repeat.text), (first.header("location"), &first.text), "{pattern}");
        }
        for (effect, count) in effects(&w).await {
            assert!(count <= before.get(&effect).unwrap_or(&0) + 1, "{pattern} caused {effect} twice");
        }
        let left_in_address_bar = visitor.get(&action).await;
        assert!([200, 303].contains(&left_in_address_bar.status), "{pattern}: {}", left_in_address_bar.text);
    }
}

#[tokio::test]
async fn a_repeat_shows_the_working_secret_only_briefly() {
    let w = World::start().await;
    let admin = Visitor::admin(&w).await;
    let form = new_webhook_form(&w, &admin).await;
    let secret = admin.send_form(&form).await.shown_once();
    assert_eq!(admin.send_form(&form).await.shown_once(), secret);
    w.deliver(MERCHANT).await;
    assert!(matches!(&w.receiver.requests("/new")[..], [sent] if sent.is_signed_by(&secret)));

    w.jump(601).await;
    admin.send_form(&form).await.shows(409, &["carried out earlier"]).lacks(&[&secret]);
    w.advance(20 * 86_400).await;
    Visitor::admin(&w).await.send_form(&form).await.shows(400, &["too old", "/new"]);
    assert_eq!(webhooks(&w).await, 1);
}

#[tokio::test]
async fn a_form_can_be_corrected_or_changed_and_sent_again() {
    let w = World::start().await;
    let admin = Visitor::admin(&w).await;
    let taken = w.hook_with(MERCHANT, json!({"external_id": "x"})).await;
    let form = new_webhook_form(&w, &admin).await.with(&[("external_id", "x")]);
    admin.send_form(&form).await.shows(409, &["already has that “External id”"]);
    w.delete(&format!("/webhook/{}", taken.id)).await.expect(204);
    let first = admin.send_form(&form).await.shown_once();
    let second = admin.send_form(&form.with(&[("external_id", "y")])).await.shown_once();
    assert_ne!(first, second);
    assert_eq!(webhooks(&w).await, 2);
}

#[tokio::test]
async fn a_crash_at_any_write_neither_acts_twice_nor_lies() {
    let w = World::start().await;
    let admin = Visitor::admin(&w).await;
    for (operation, nth, fault, created) in [
        ("BatchExecuteStatement", 1, Fault::DiedAfter, 0),
        ("ExecuteTransaction", 1, Fault::DiedAfter, 1),
        ("BatchExecuteStatement", 2, Fault::DiedBefore, 1),
    ] {
        let (form, before) = (new_webhook_form(&w, &admin).await, webhooks(&w).await);
        w.network.strike(Function::Api, operation, nth, fault);
        admin.send_form(&form).await.shows(500, &[]);
        w.jump(31).await;
        admin.send_form(&form).await.shows(409, &["may or may not have taken effect", "/new"]);
        assert_eq!(webhooks(&w).await, before + created, "{operation} {nth}");
    }
    let form = new_webhook_form(&w, &admin).await;
    w.network.outage(Function::Api, "ExecuteTransaction");
    admin.send_form(&form).await.shows(503, &["may or may not have taken effect"]);
}

#[tokio::test]
async fn a_repeat_waits_for_a_slow_first_answer() {
    let w = World::start().await;
    let (hook, admin, gate) = (w.hook("m").await, Visitor::admin(&w).await, Gate::shut());
    w.receiver.answers("/m", vec![Answer::Gated(gate.clone(), 200)]);
    let form = admin.open_form(&format!("/console/webhooks/{}/test", hook.id)).await;
    let repeat = async {
        w.receiver.wait_for("/m", 1).await;
        let reads = w.network.count(Function::Api, "BatchGetItem");
        let open_once_it_waits = async {
            while w.network.count(Function::Api, "BatchGetItem") < reads + 3 {
                tokio::task::yield_now().await;
            }
            gate.open();
        };
        tokio::join!(admin.send_form(&form), open_once_it_waits).0
    };
    tokio::join!(admin.send_form(&form), repeat).1.shows(200, &["The test passed"]);
    assert_eq!(w.receiver.count("/m"), 1);
}

#[tokio::test]
async fn a_new_key_is_shown_even_if_the_list_cannot_be_read() {
    let w = World::start().await;
    let admin = Visitor::admin(&w).await;
    let form = admin.open_form("/console/keys").await.with(&[("name", "dana"), ("role", "viewer")]);
    w.network.outage(Function::Api, "Query");
    let key = admin.send_form(&form).await.shown_once();
    w.network.heal();
    w.with_key(Some(&key)).get("/summary").await.expect(200);
}

#[tokio::test]
async fn a_form_of_one_merchant_is_not_sent_as_another() {
    let w = World::start().await;
    let link = async |merchant: &str| {
        text(
            &w.post("/portal-link", json!({"merchant_id": merchant, "role": "merchant_admin"})).await.expect(201)["url"],
        )
    };
    let (first, second) =
        (Visitor::by_link(&w, &link("one").await).await, Visitor::by_link(&w, &link("two").await).await);
    let form = first.open_form("/portal/webhooks/new").await.with(&[("url", &w.receiver.url("/one"))]);
    let refused = second.send_form(&form).await;
    refused.shows(409, &["opened as one", "now signed in as two", "/one"]);
    assert_eq!(webhooks(&w).await, 0);

    let again = OpenForm::on(&refused, "/portal/webhooks/new");
    second.send_form(&again).await.shows(409, &["opened as one"]);
    second.send_form(&again.with(&[("key", &link("one").await)])).await.shown_once();
    assert_eq!(w.all("/webhook").await[0]["merchant_id"], "one");
}

#[tokio::test]
async fn an_expired_sign_in_says_so_and_keeps_the_form() {
    let w = World::start().await;
    let admin = Visitor::admin(&w).await;
    let typed = [("description", "two\r\nlines"), ("headers", "x-key: SECRET"), ("honor_retry_after", "true")];
    let form = new_webhook_form(&w, &admin).await.with(&typed);
    w.jump(12 * 3600).await;
    admin.get("/console/login").await.shows(200, &["sign-in has expired"]);
    let without_cookie = Visitor::anonymous(&w);
    let kept = without_cookie.send_form(&form).await;
    kept.shows(401, &["sign-in has expired", "two\nlines", "x-key: "]).lacks(&["SECRET"]);

    let again = OpenForm::on(&kept, NEW).with(&[("headers", "x-key: SECRET")]);
    let wrong_key = without_cookie.send_form(&again.with(&[("key", "hlk_wrong")])).await;
    wrong_key.shows(401, &["unknown", "two\nlines"]).lacks(&["hlk_wrong"]);
    let created = without_cookie.send_form(&again.with(&[("key", &w.stack.admin_key)])).await;
    assert!(created.header("set-cookie").starts_with("hookledger_console=hls_"));
    assert_eq!(Visitor::admin(&w).await.send_form(&form).await.shown_once(), created.shown_once());
    let stored = json!({"description": "two\nlines", "honor_retry_after": true, "headers": {"x-key": "***"}});
    assert_has(&w.all("/webhook").await[0], stored);
}

#[tokio::test]
async fn of_two_tabs_only_one_rotates() {
    let w = World::start().await;
    let (hook, admin) = (w.hook("m").await, Visitor::admin(&w).await);
    let action = format!("/console/webhooks/{}/rotate", hook.id);
    for grace in ["0", "3600"] {
        let open = async || admin.open_form(&action).await.with(&[("grace_seconds", grace)]);
        let (one, two) = (open().await, open().await);
        let mut answers: [_; 2] = tokio::join!(admin.send_form(&one), admin.send_form(&two)).into();
        answers.sort_by_key(|answer| answer.status);
        answers[1].shows(409, &["Since you opened this page, the secret was rotated"]);
        w.deliver("m").await;
        assert!(w.receiver.requests("/m").pop().unwrap().is_signed_by(&answers[0].shown_once()));
    }
}

#[tokio::test]
async fn a_second_tab_does_not_switch_a_webhook_whose_status_has_changed() {
    let w = World::start().await;
    let (hook, admin) = (w.hook("m").await, Visitor::admin(&w).await);
    let action = |verb| format!("/console/webhooks/{}/{verb}", hook.id);
    let (disable, recover) = (admin.open_form(&action("disable")).await, admin.open_form(&action("recover")).await);
    w.switch(&hook, false).await;
    for form in [disable, recover] {
        admin.send_form(&form).await.shows(409, &["Since you opened this page, the webhook was disabled by staff"]);
    }
    let activate = admin.open_form(&action("activate")).await;
    w.switch(&hook, true).await;
    admin.send_form(&activate).await.shows(409, &["Since you opened this page, the webhook was activated"]);
    w.switch(&hook, false).await;
    admin.send_form(&activate).await.shows(409, &["Since you opened this page, the webhook was disabled by staff"]);
    assert_eq!(w.webhook(&hook).await["is_actived"], false);
}

#[tokio::test]
async fn a_second_tab_neither_replays_nor_approves_again() {
    let w = World::start().await;
    let (_, admin) = (w.hook("m").await, Visitor::admin(&w).await);
    let id = w.deliver("m").await;
    for verb in ["replay", "replay", "replay", "approve", "replay"] {
        let action = format!("/console/deliveries/{id}/{verb}");
        let typed = [("confirm_duplicate", "true"), ("justification", "an outage")];
        let (one, two) = (admin.open_form(&action).await.with(&typed), admin.open_form(&action).await.with(&typed));
        admin.send_form(&one).await.redirect();
        w.settle().await;
        admin.send_form(&two).await.shows(409, &["Since you opened this page, this delivery was"]);
    }
    assert_eq!(w.receiver.count("/m"), 5);
}

#[tokio::test]
async fn a_second_tab_is_told_that_a_message_or_a_key_is_gone() {
    let w = World::start().await;
    let scene = Scene::around(&w, w.hook(MERCHANT).await, "invoice.paid").await;
    let admin = Visitor::admin(&w).await;
    let fixed = json!({"merchant_id": MERCHANT, "event": "fixed", "data": 1}).to_string();
    for (pattern, words) in
        [("/console/rejected/{id}/redrive", "no longer in the list"), ("/console/keys/{id}/revoke", "revoked already")]
    {
        let open = async || admin.open_form(&scene.path(pattern)).await.with(&[("body", &fixed)]);
        let (one, two) = (open().await, open().await);
        admin.send_form(&one).await.redirect();
        admin.send_form(&two).await.shows(404, &[words]).lacks(&["was not published"]);
    }
}

#[tokio::test]
async fn an_earlier_answer_does_not_pass_for_a_new_one() {
    let w = World::start().await;
    let (hook, admin) = (w.hook("m").await, Visitor::admin(&w).await);
    let action = |verb| format!("/console/webhooks/{}/{verb}", hook.id);
    let (test, disable) = (admin.open_form(&action("test")).await, admin.open_form(&action("disable")).await);
    admin.send_form(&test).await.lacks(&["earlier answer"]);
    w.jump(10).await;
    admin.send_form(&test).await.shows(200, &["earlier answer"]);

    admin.send_form(&disable).await.redirect();
    w.switch(&hook, true).await;
    let page = admin.get(admin.send_form(&disable).await.redirect()).await;
    page.shows(200, &["has been changed since"]).lacks(&["The webhook was disabled"]);
}
