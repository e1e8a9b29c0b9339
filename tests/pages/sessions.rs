//! Signing in and out, and where a post may come from.

use crate::prelude::*;
use crate::visitor::TOKEN;
use reqwest::Method;

#[tokio::test]
async fn signing_in_sets_a_guarded_cookie_that_is_not_the_key() {
    let w = World::start().await;
    let (nobody, key) = (Visitor::anonymous(&w), w.key.as_deref().unwrap());
    assert_eq!(nobody.get("/").await.redirect(), "/console");
    assert_eq!(nobody.get("/console").await.redirect(), "/console/login");
    let answer = nobody.post("/console/login", &[("key", &format!(" {key}\n"))]).await;
    let cookie = answer.header("set-cookie");
    assert!(["HttpOnly", "SameSite=Lax", "Path=/console;", "Max-Age=43"].iter().all(|part| cookie.contains(part)));
    assert!(!cookie.contains(key) && !cookie.contains("Secure"), "{cookie}");

    let admin = Visitor::admin(&w).await;
    admin.get("/console/nowhere").await.shows(404, &["no such page", "Sign out"]);
    let left = admin.post("/console/logout", &[]).await;
    assert!(left.header("set-cookie").starts_with("hookledger_console=; Path=/console; Max-Age=0;"));
}

/// The local gateway speaks only http, so this calls the function as API Gateway would.
#[tokio::test]
async fn the_cookie_is_secure_over_https() {
    let w = World::start().await;
    let event = json!({
        "rawPath": "/console/login",
        "headers": {"host": "hooks.test", "x-forwarded-proto": "https", "origin": "https://hooks.test"},
        "requestContext": {"http": {"method": "POST"}},
        "body": format!("key={}", w.stack.admin_key),
    });
    let answer = w.stack.invoke(hookledger_local::functions::Function::Api, event.to_string().into(), 0).await.unwrap();
    let answer: hookledger_api::GatewayResponse = serde_json::from_slice(&answer).unwrap();
    assert!(answer.cookies[0].ends_with("; Secure"), "{:?}", answer.cookies);
}

#[tokio::test]
async fn a_key_opens_only_its_own_area() {
    let w = World::start().await;
    let (merchant, publisher) = (w.key("m", "merchant_admin", Some("m")).await, w.key("p", "publisher", None).await);
    let unknown = w.with_key(Some("hlk_unknown"));
    for (area, holder, status) in [
        ("/console", &merchant, 403),
        ("/console", &publisher, 403),
        ("/portal", &*w, 403),
        ("/portal", &publisher, 403),
        ("/console", &unknown, 401),
    ] {
        let key = holder.key.as_deref().unwrap();
        let answer = Visitor::anonymous(&w).post(&format!("{area}/login"), &[("key", key)]).await;
        assert_eq!(answer.shows(status, &["role=\"alert\""]).lacks(&[key]).header("set-cookie"), "");
    }
}

#[tokio::test]
async fn signing_in_returns_to_the_wanted_page_and_nowhere_else() {
    let w = World::start().await;
    let nobody = Visitor::anonymous(&w);
    let login = nobody.get(nobody.get("/console/search?q=a&merchant_id=m").await.redirect()).await;
    let wanted = login.between(r#"name="next" value=""#, "\"").remove(0);
    let elsewhere = ["//evil.test", "https://evil.test/console/", "/console/../..//evil.test", "/console/\r\nx: y"];
    let cases = elsewhere.map(|next| (next, "/console"));
    for (next, lands) in [(&*wanted, "/console/search?q=a&merchant_id=m")].into_iter().chain(cases) {
        let answer = nobody.post("/console/login", &[("key", &w.stack.admin_key), ("next", next)]).await;
        assert_eq!(answer.redirect(), lands);
    }
}

#[tokio::test]
async fn a_cookie_dies_with_its_key_and_after_twelve_hours() {
    let w = World::start().await;
    let (admin, operator) = (Visitor::admin(&w).await, Visitor::with_role(&w, "operator").await);
    let link = operator.post("/console/portal-link", &[("merchant_id", MERCHANT)]).await.shown_once();
    let merchant = Visitor::by_link(&w, &link).await;
    merchant.get("/portal").await.shows(200, &[MERCHANT]);

    let key = w.all("/key").await.into_iter().find(|key| key["name"] == "the operator").unwrap();
    admin.submit(&format!("/console/keys/{}/revoke", text(&key["id"])), &[]).await.shows(200, &["was revoked"]);
    assert_eq!(operator.get("/console").await.redirect(), "/console/login");
    assert_eq!(merchant.get("/portal").await.redirect(), "/portal/login");
    w.jump(12 * 3600).await;
    assert_eq!(admin.get("/console").await.redirect(), "/console/login");
}

#[tokio::test]
async fn a_link_and_its_session_expire_together() {
    let w = World::start().await;
    w.jump(86_400).await;
    let link = w.post("/portal-link", json!({"merchant_id": MERCHANT, "expires_in_seconds": 600})).await.expect(201);
    let (url, nobody) = (text(&link["url"]), Visitor::anonymous(&w));
    let path = url.strip_prefix(&w.url).unwrap();
    w.jump(300).await;
    let entered = nobody.get(path).await;
    let life = entered.header("set-cookie").split("; ").find_map(|part| part.strip_prefix("Max-Age=")).unwrap();
    assert!((240..=300).contains(&life.parse::<u32>().unwrap()), "{life}");
    let merchant = Visitor::by_link(&w, &url).await;
    merchant.get("/portal").await.shows(200, &[]);

    w.jump(301).await;
    assert_eq!(merchant.get("/portal").await.redirect(), "/portal/login");
    nobody.get(path).await.shows(401, &["expired"]);
}

#[tokio::test]
async fn every_post_checks_its_origin() {
    let w = World::start().await;
    let scene = Scene::around(&w, w.hook(MERCHANT).await, "invoice.paid").await;
    let (admin, audited) = (Visitor::admin(&w).await, w.all("/audit").await.len());
    let (own_page, lookalike) = (format!("{}/console", w.url), format!("{}.evil.test/", w.url));
    let post = async |path: &str, headers: &[(&str, &str)]| {
        let request = admin.request(Method::POST, path, &[]);
        Response::of(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value))).await
    };
    let foreign: [&[_]; 6] = [
        &[("origin", "http://evil.test")],
        &[("origin", "null"), ("sec-fetch-site", "same-origin")],
        &[("sec-fetch-site", "cross-site"), ("referer", &own_page)],
        &[("sec-fetch-site", "same-site")],
        &[("referer", &lookalike)],
        &[],
    ];
    for (_, pattern) in hookledger_api::page_routes().into_iter().filter(|(method, _)| method == "POST") {
        for headers in foreign.iter().filter(|headers| !(headers.is_empty() && pattern.ends_with("/login"))) {
            post(&scene.path(&pattern), headers).await.shows(403, &["Foreign origin"]);
        }
    }
    assert_eq!(w.all("/audit").await.len(), audited);
    for own in [("origin", &*w.url), ("sec-fetch-site", "same-origin"), ("referer", &own_page)] {
        let token = admin.token_for("/console/portal-link").await;
        let fields = [(TOKEN, &*token), ("merchant_id", MERCHANT)];
        let request = admin.request(Method::POST, "/console/portal-link", &fields).header(own.0, own.1);
        Response::of(request).await.shown_once();
    }
    Response::of(admin.request(Method::POST, "/console/login", &[("key", &w.stack.admin_key)])).await.redirect();
}
