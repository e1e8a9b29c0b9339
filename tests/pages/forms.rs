//! What the forms do, and how they come back when refused.

use crate::prelude::*;
use hookledger_tests::receiver::Answer;

async fn edit(visitor: &Visitor, path: &str, changes: &[(&str, &str)]) -> Response {
    visitor.send_form(&visitor.open_form(path).await.with(changes)).await
}

#[tokio::test]
async fn every_control_can_be_set_kept_and_cleared() {
    let w = World::start().await;
    let token = json!({"access_token": "t0", "token_type": "Bearer"}).to_string();
    w.receiver.answers("/token", vec![Answer::Full { status: 200, headers: Vec::new(), body: token }]);
    let (operator, token_url) = (Visitor::with_role(&w, "operator").await, w.receiver.url("/token"));
    let controls = [
        ("events", "invoice.*\r\nrefund.created\r\n"),
        ("client_error_retries", "2"),
        ("honor_retry_after", "true"),
        ("rate_count", "10"),
        ("rate_per_seconds", "60"),
        ("filter", r#"{"n": [1]}"#),
        ("headers", "X-Api-Key: a:b"),
        ("token_url", &token_url),
        ("client_id", "client"),
        ("client_secret", "oauth-secret"),
        ("legacy_style", "github"),
        ("legacy_secret", "old-secret"),
    ];
    let url = w.receiver.url("/m?key=query-secret");
    let fields = [&[("merchant_id", "m"), ("url", &*url), ("body", "raw")], &controls[..]].concat();
    let secret = operator.post("/console/webhooks/new", &fields).await.shown_once();
    let id = text(&w.all("/webhook").await[0]["id"]);
    let (path, stored) = (format!("/console/webhooks/{id}/edit"), format!("/webhook/{id}"));
    operator.get(&path).await.lacks(&[&secret, "query-secret", "oauth-secret", "old-secret", "a:b"]);

    edit(&operator, &path, &[("merchant_name", "Acme")]).await.redirect();
    assert_eq!(w.all("/audit?action=webhook.updated").await[0]["detail"], "set merchant_name");
    let set = json!({
        "events": ["invoice.*", "refund.created"], "client_error_retries": 2, "honor_retry_after": true,
        "rate_limit": {"count": 10, "per_seconds": 60}, "filter": {"n": [1]}, "merchant_name": "Acme",
    });
    assert_has(&w.get(&stored).await.expect(200), set);
    w.deliver("m").await;
    let sent = w.receiver.requests("/m").remove(0);
    assert!(sent.is_signed_by(&secret) && sent.header("x-hub-signature-256").starts_with("sha256="));
    assert_eq!((sent.header("x-api-key"), sent.header("authorization")), ("a:b", "Bearer t0"));
    assert_eq!((&*sent.body, &*sent.query), (r#"{"n":1}"#, "key=query-secret"));

    edit(&operator, &path, &[("scope", "send")]).await.shows(422, &["“Client secret” is needed"]);
    edit(&operator, &path, &[&controls.map(|(name, _)| (name, ""))[..], &[("body", "envelope")]].concat())
        .await
        .redirect();
    let cleared = json!({
        "events": ["*"], "client_error_retries": 0, "honor_retry_after": false, "rate_limit": null, "filter": null,
        "headers": null, "oauth2": null, "legacy_signature": null, "body": "envelope",
    });
    assert_has(&w.get(&stored).await.expect(200), cleared);
}

#[tokio::test]
async fn a_refused_form_keeps_what_was_typed_but_no_secret() {
    let w = World::start().await;
    let (admin, url) = (Visitor::admin(&w).await, w.receiver.url("/m?key=SECRET"));
    let typed = [
        ("merchant_id", "typed-merchant"),
        ("description", "typed words"),
        ("url", &url),
        ("headers", "x-typed: SECRET"),
    ];
    for (wrong, detail) in [
        (("filter", "{"), "is not valid JSON"),
        (("filter", r#"{"a": [{"regex": "b"}]}"#), "“Pattern”"),
        (("rate_count", "5"), "“In this many seconds” is needed"),
        (("client_error_retries", "9"), "from 0 to 4"),
        (("secret", "SECRET"), "“Signing secret”"),
        (("client_secret", "SECRET"), "“Token URL” is needed"),
        (("legacy_secret", "SECRET"), "“Extra signature, in the style of” is needed"),
    ] {
        let page = admin.post("/console/webhooks/new", &[&typed[..], &[wrong]].concat()).await;
        page.shows(422, &[detail, "typed-merchant", "typed words", "x-typed: \n"]).lacks(&["SECRET"]);
    }
    admin.post("/console/webhooks/new", &[("headers", "x-typed: ")]).await.shows(422, &["line 1 needs"]);
    admin.post("/console/keys", &[("name", "typed"), ("role", "merchant")]).await.shows(422, &["value=\"typed\""]);
    assert!(w.all("/webhook").await.is_empty());
}

#[tokio::test]
async fn a_merchant_admin_manages_its_own_webhook() {
    let w = World::start().await;
    let merchant = Visitor::with_role(&w, "merchant_admin").await;
    let first = merchant.post("/portal/webhooks/new", &[("url", &w.receiver.url("/own"))]).await.shown_once();
    let id = text(&w.all("/webhook?merchant_id=acme").await[0]["id"]);
    let path = |rest| format!("/portal/webhooks/{id}{rest}");
    w.patch(&format!("/webhook/{id}"), json!({"description": "staff only"})).await.expect(200);
    edit(&merchant, &path("/edit"), &[("events", "invoice.*")]).await.redirect();
    let second = merchant.post(&path("/rotate"), &[("grace_seconds", "0")]).await.shown_once();
    merchant.submit(&path("/disable"), &[]).await.shows(200, &["Reactivate"]).lacks(&[&second]);

    merchant.post(&path("/test"), &[("data", "{")]).await.shows(422, &["not valid JSON"]);
    merchant.post(&path("/test"), &[("event", "ping"), ("data", "[1]")]).await.shows(200, &["The test passed"]);
    let sent = w.receiver.requests("/own").remove(0);
    assert!(sent.is_signed_by(&second) && !sent.is_signed_by(&first));
    assert_has(&sent.json(), json!({"event": "ping", "data": [1]}));
    merchant.submit(&path("/activate"), &[]).await.shows(200, &["Ask support"]);
    let expected = json!({"is_actived": true, "events": ["invoice.*"], "description": "staff only"});
    assert_has(&w.get(&format!("/webhook/{id}")).await.expect(200), expected);
}

#[tokio::test]
async fn the_replay_dialog_explains_each_refusal_and_offers_the_way_on() {
    let w = World::start().await;
    let (hook, operator) = (w.hook("m").await, Visitor::with_role(&w, "operator").await);
    w.receiver.statuses("/m", &[500, 500, 200]);
    let id = w.deliver("m").await;
    let path = format!("/console/deliveries/{id}/replay");
    operator.get(&path).await.shows(200, &["3 of 3 replays left", "name=\"confirm_early\""]);
    operator.post(&path, &[("note", "typed note")]).await.shows(409, &["retry is scheduled", "typed note"]);
    operator.submit(&path, &[("confirm_early", "true"), ("trigger_source", "forged")]).await;
    w.settle().await;
    let entry = w.all("/audit?action=manual_retry.requested").await.remove(0);
    assert_has(&entry, json!({"trigger_source": "dashboard", "operator_id": "the operator"}));

    operator.post(&path, &[("confirm_early", "true")]).await.shows(409, &["nothing shows a fix"]);
    operator.submit(&path, &[("confirm_early", "true"), ("reason", "endpoint_fixed")]).await;
    w.settle().await;
    operator.get(&path).await.shows(200, &["1 of 3 replays left", "name=\"confirm_duplicate\""]);
    w.switch(&hook, false).await;
    operator.get(&path).await.shows(200, &["Reactivate the webhook"]).lacks(&["Replay now"]);
}

#[tokio::test]
async fn a_rejected_message_is_corrected_and_published() {
    let w = World::start().await;
    let scene = Scene::around(&w, w.hook(MERCHANT).await, "invoice.paid").await;
    let (admin, path) = (Visitor::admin(&w).await, scene.path("/console/rejected/{id}/redrive"));
    admin.get("/console").await.shows(200, &["could not be routed"]);
    admin.post(&path, &[("body", "still wrong")]).await.shows(400, &["still wrong</textarea>"]);
    let fixed = json!({"merchant_id": MERCHANT, "event": "fixed", "data": 1}).to_string();
    admin.post(&path, &[("body", &fixed), ("unchanged", "true")]).await.shows(422, &["merchant_id"]);
    admin.submit(&path, &[("body", &fixed)]).await.shows(200, &["was published", "No rejected message is waiting"]);
    w.settle().await;
    assert_eq!(w.receiver.requests("/acme")[1].json()["event"], "fixed");
}

#[tokio::test]
async fn an_outage_of_ours_shows_as_degraded_and_is_undone_in_one_action() {
    let w = World::start().await;
    let (admin, hook) = (Visitor::admin(&w).await, w.hook("m").await);
    w.receiver.statuses("/m", &[410]);
    w.publish_many("m", 20).await;
    w.settle().await;
    admin.get("/console").await.shows(200, &["was disabled automatically", "stale_url"]).lacks(&["degraded"]);
    for host in ["one", "two", "three"] {
        w.hook_with(host, json!({"url": format!("https://hooks.{host}.test/")})).await;
        w.deliver(host).await;
    }
    admin.get("/console").await.shows(200, &["Delivery is degraded", "3 of 4", "/console/reactivate"]);

    w.receiver.statuses("/m", &[200]);
    admin.post("/console/reactivate", &[("since", "soon")]).await.shows(422, &["“Disabled since (UTC)”"]);
    let started = admin.post("/console/reactivate", &[("since", "2020-01-01T00:00")]).await;
    admin.get(started.redirect()).await.shows(200, &["Cancel job"]);
    w.finish_job(&json!({"id": started.redirect().rsplit('/').next()})).await;
    admin.get(started.redirect()).await.shows(200, &["Webhooks activated <strong>1<"]);
    assert_eq!(w.webhook(&hook).await["is_actived"], true);
}

#[tokio::test]
async fn a_new_key_is_shown_once_and_works() {
    let w = World::start().await;
    let admin = Visitor::admin(&w).await;
    let key =
        admin.post("/console/keys", &[("name", "dana"), ("role", "viewer"), ("merchant_id", "")]).await.shown_once();
    admin.get("/console/keys").await.shows(200, &["dana"]).lacks(&[&key]);
    w.with_key(Some(&key)).get("/summary").await.expect(200);
}

#[tokio::test]
async fn errors_use_the_labels_of_their_form() {
    let w = World::start().await;
    let scene = Scene::around(&w, w.hook(MERCHANT).await, "invoice.paid").await;
    let admin = Visitor::admin(&w).await;
    let alert = |page: Response| page.between(r#"role="alert">"#, "</p>").remove(0);
    for (pattern, typed, words) in [
        (
            "/console/webhooks/{id}/edit",
            &[("rate_count", "1"), ("rate_per_seconds", "x")][..],
            "“In this many seconds”",
        ),
        ("/console/webhooks/{id}/edit", &[("rate_count", "0"), ("rate_per_seconds", "1")], "“At most this many"),
        ("/console/webhooks/{id}/edit", &[("client_error_retries", "9")], "“Retries after a 4xx”"),
        ("/console/webhooks/{id}/rotate", &[("secret", "short")], "“New secret”"),
        ("/console/webhooks/{id}/test", &[("data", "{")], "“Payload (JSON)”"),
        ("/console/webhooks/{id}/recover", &[("rate_per_second", "0")], "“Requests per second”"),
        ("/console/deliveries/{id}/replay", &[], "tick the confirmation"),
        ("/console/keys", &[("name", "dana"), ("role", "merchant")], "“Merchant id, for merchant roles”"),
        ("/console/portal-link", &[("merchant_id", "")], "“Merchant id”"),
    ] {
        let said = alert(edit(&admin, &scene.path(pattern), typed).await);
        assert!(said.contains(words) && !said.replace("<code>whsec_", "").contains("<code>"), "{pattern}: {said}");
    }
    for list in ["/console/deliveries", "/console/audit"] {
        let said = alert(admin.get(&format!("{list}?from=2027-01-02&to=2027-01-01")).await);
        assert!(said.contains("is later than “") && !said.contains("<code>"), "{list}: {said}");
    }
}

#[tokio::test]
async fn pages_ignore_unknown_parameters_and_the_api_does_not() {
    let w = World::start().await;
    let scene = Scene::around(&w, w.hook(MERCHANT).await, "invoice.paid").await;
    let (admin, merchant) = (Visitor::admin(&w).await, Visitor::with_role(&w, "merchant_admin").await);
    for pattern in page_paths() {
        let (path, visitor) = (scene.path(&pattern), if pattern.starts_with("/portal") { &merchant } else { &admin });
        let joint = if path.contains('?') { '&' } else { '?' };
        visitor.get(&format!("{path}{joint}utm_source=x&fbclid")).await.shows(200, &[]);
    }
    admin.get("/console/deliveries?utm_source=x&event_type=other").await.shows(200, &[]).lacks(&[&scene.delivery]);
    w.get("/dispatch?utm_source=x").await.problem(422, "invalid_field");
}

#[tokio::test]
async fn a_rotation_says_until_when_the_old_secret_signs() {
    let w = World::start().await;
    let hook = w.hook_with("m", json!({"legacy_signature": {"style": "github", "secret": "old"}})).await;
    let (admin, path) = (Visitor::admin(&w).await, format!("/console/webhooks/{}/rotate", hook.id));
    admin.get(&path).await.shows(200, &["x-hub-signature-256", "room for one signature"]).lacks(&["signs too, until"]);
    let rotated = admin.post(&path, &[("grace_seconds", "3600")]).await;
    let until =
        format!(r#"signs too, until <time datetime="{}""#, text(&w.webhook(&hook).await["old_secret_signs_until"]));
    rotated.shows(200, &[&until, "was rotated too"]);
    admin.get(&path).await.shows(200, &[&until]);
    admin.post(&path, &[("grace_seconds", "0")]).await.shows(200, &["The old secret no longer signs"]);
    admin.get(&path).await.lacks(&["signs too, until"]);
}
