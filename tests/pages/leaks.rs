//! What must never reach a page, and what must reach it only as text.

use crate::prelude::*;
use hookledger_tests::receiver::Answer;

#[tokio::test]
async fn the_portal_shows_nothing_that_the_runbook_hides() {
    let w = World::start().await;
    let headers = vec![("server", "MARK-response-header".to_owned())];
    w.receiver.answers("/hook", vec![Answer::Full { status: 500, headers, body: "MARK-response-body".into() }]);
    let token = json!({"access_token": "MARK-token", "token_type": "Bearer"}).to_string();
    w.receiver.answers("/token", vec![Answer::Full { status: 200, headers: Vec::new(), body: token }]);
    w.dns.point_at_loopback("vault.internal", 1);
    let (address, port) = (w.receiver.address, w.receiver.address.port());
    let common = json!({
        "description": "MARK-description",
        "headers": {"x-api-key": "MARK-header-value"},
        "legacy_signature": {"style": "github", "secret": "MARK-legacy-secret"},
    });
    let (mut basic, mut oauth) = (common.clone(), common);
    basic["url"] = format!("http://MARK-user:MARK-password@{address}/hook?key=MARK-query").into();
    basic["external_id"] = "MARK-external".into();
    oauth["url"] = format!("http://vault.internal:{port}/hook").into();
    oauth["oauth2"] =
        json!({"token_url": w.receiver.url("/token?k=MARK-query"), "client_id": "c", "client_secret": "MARK-oauth"});
    let second = w.hook_with(MERCHANT, oauth).await;
    let mut scene = Scene::around(&w, w.hook_with(MERCHANT, basic).await, "invoice.paid").await;

    let operator = w.key("MARK-operator", "incident_owner", None).await;
    let replay = json!({"note": "MARK-note", "incident_id": "MARK-incident", "confirm_early": true});
    operator.post(&format!("/dispatch/{}/approval", scene.delivery), json!({"reason": "MARK-why"})).await.expect(201);
    operator.post(&format!("/dispatch/{}/replay", scene.delivery), replay).await.expect(202);
    w.settle().await;
    let staff_page = Visitor::admin(&w).await.get(&scene.path("/console/deliveries/{id}")).await;
    staff_page.shows(200, &["MARK-operator", "MARK-note", "MARK-why", "MARK-response-header", "127.0.0.1"]);
    staff_page.lacks(&["MARK-password", "MARK-query", "MARK-response-body", "MARK-header-value"]);

    let secrets = [scene.hook.secret.clone(), second.secret.clone()];
    let signature = w.receiver.requests("/hook")[0].header("webhook-signature").to_owned();
    let hidden = ["MARK-", "127.0.0.1", "vault.internal", &secrets[0], &secrets[1], &signature];
    for next in [Some(second), None] {
        for role in ["merchant", "merchant_admin"] {
            let link = operator.post("/portal-link", json!({"merchant_id": MERCHANT, "role": role})).await.expect(201);
            let merchant = Visitor::by_link(&w, &text(&link["url"])).await;
            for pattern in page_paths().iter().filter(|path| path.starts_with("/portal")) {
                let page = merchant.get(&scene.path(pattern)).await;
                assert!([200, 403].contains(&page.lacks(&hidden).status), "{pattern}: {}", page.status);
            }
            merchant.post(&scene.path("/portal/webhooks/{id}/test"), &[]).await.lacks(&hidden);
            merchant.post(&scene.path("/portal/webhooks/{id}/edit"), &[("url", "no")]).await.lacks(&hidden);
            let delivery = merchant.get(&scene.path("/portal/deliveries/{id}")).await;
            assert_eq!(delivery.shows(200, &["5xx"]).text.contains(">Payload</h2>"), role == "merchant_admin");
        }
        scene.hook = next.unwrap_or(scene.hook);
    }
}

#[tokio::test]
async fn markup_stays_text() {
    const MARKUP: &str = r#"</textarea></title>"'><x-evil onload=alert(1)>"#;
    let w = World::start().await;
    w.receiver.script("/'onx='&lt;x-evil", |_| Answer::Full {
        status: 410,
        headers: vec![("server", MARKUP.into())],
        body: MARKUP.into(),
    });
    let settings = json!({
        "url": w.receiver.url("/'onx='&lt;x-evil"), "merchant_name": MARKUP, "description": MARKUP,
        "external_id": MARKUP, "events": [MARKUP], "filter": {"invoice": [MARKUP]},
    });
    let scene = Scene::around(&w, w.hook_with(MERCHANT, settings).await, MARKUP).await;
    w.replay(&scene.delivery, json!({"note": MARKUP, "incident_id": MARKUP})).await;
    let (admin, merchant) = (Visitor::admin(&w).await, Visitor::with_role(&w, "merchant_admin").await);
    let raw = ["<x-evil", "'onx", "&lt;x-evil", "\"'>"];
    let typed: String = form_urlencoded::byte_serialize(MARKUP.as_bytes()).collect();
    let mut escaped = 0;
    for pattern in page_paths() {
        let visitor = if pattern.starts_with("/portal") { &merchant } else { &admin };
        let page = visitor.get(&scene.path(&pattern)).await;
        escaped += usize::from(page.shows(200, &[]).lacks(&raw).text.contains("&#60;x-evil"));
        for field in ["q", "event", "merchant_id", "next", "cursor", "done", &typed] {
            let path = scene.path(&pattern);
            visitor.get(&format!("{}?{field}={typed}", path.split('?').next().unwrap())).await.lacks(&raw);
        }
    }
    assert!(escaped >= 15, "only {escaped} pages showed the text");
}

#[tokio::test]
async fn pages_need_nothing_that_the_policy_forbids() {
    let w = World::start().await;
    let scene = Scene::around(&w, w.hook(MERCHANT).await, "invoice.paid").await;
    let (admin, merchant) = (Visitor::admin(&w).await, Visitor::with_role(&w, "merchant_admin").await);
    for pattern in page_paths() {
        let page = if pattern.starts_with("/portal") { &merchant } else { &admin }.get(&scene.path(&pattern)).await;
        let policy = page.lacks(&[" style=", "<style", "<script>", " onclick="]).header("content-security-policy");
        assert!(["default-src 'none'", "frame-ancestors 'none'"].iter().all(|rule| policy.contains(rule)));
        assert!(!policy.contains("unsafe"));
        assert_eq!((page.header("referrer-policy"), page.header("cache-control")), ("same-origin", "no-store"));
    }
    let assets = admin.get("/console").await.between("\"/assets/", "\"");
    assert!(assets.len() >= 3);
    for asset in assets {
        assert!(
            admin.get(&format!("/assets/{asset}")).await.shows(200, &[]).header("cache-control").contains("max-age")
        );
    }
}
