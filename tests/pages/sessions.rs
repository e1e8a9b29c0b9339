//! Signing in and out, and where a post may come from.

use crate::prelude::*;
use crate::visitor::{OpenForm, TOKEN};
use hookledger_core::{access::ApiKey, seal::DataKey, time::HOUR};
use hookledger_local::functions::Function;
use hookledger_tests::{client::Client, faults::Fault};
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
    let answer = w.stack.invoke(Function::Api, event.to_string().into(), 0).await.unwrap();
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

/// The session in the visitor's cookie, as a bearer token.
fn bearer(w: &World, visitor: &Visitor) -> Client {
    w.with_key(visitor.cookie.split_once('=').map(|(_, token)| token))
}

#[tokio::test]
async fn signing_out_ends_that_session_on_the_server() {
    let w = World::start().await;
    let (leaving, staying) = (Visitor::admin(&w).await, Visitor::admin(&w).await);
    let token = bearer(&w, &leaving);
    let traded = Visitor::with_key(&w, "/console", &token).await;
    token.get("/key").await.expect(200);

    w.network.outage(Function::Api, "BatchExecuteStatement");
    let failed = leaving.post("/console/logout", &[]).await;
    assert_eq!(failed.shows(503, &["still signed in"]).header("set-cookie"), "");
    w.network.heal();
    for _ in 0..2 {
        leaving.post("/console/logout", &[]).await.redirect();
    }
    for ended in [&leaving, &traded] {
        assert_eq!(ended.get("/console").await.redirect(), "/console/login");
    }
    token.get("/key").await.problem(401, "unauthorized");
    token.post("/event", json!({"merchant_id": "m", "event": "e", "data": 1})).await.problem(401, "unauthorized");
    staying.get("/console").await.shows(200, &[]);
}

#[tokio::test]
async fn signing_out_of_a_link_ends_the_session_and_leaves_the_link() {
    let w = World::start().await;
    let url = text(&w.post("/portal-link", json!({"merchant_id": MERCHANT})).await.expect(201)["url"]);
    let (leaving, staying) = (Visitor::by_link(&w, &url).await, Visitor::by_link(&w, &url).await);
    let traded = Visitor::with_key(&w, "/portal", &bearer(&w, &leaving)).await;
    leaving.post("/portal/logout", &[]).await.redirect();
    for ended in [&leaving, &traded] {
        assert_eq!(ended.get("/portal").await.redirect(), "/portal/login");
        bearer(&w, ended).get("/webhook").await.problem(401, "unauthorized");
    }
    staying.get("/portal").await.shows(200, &[]);
    Visitor::by_link(&w, &url).await.get("/portal").await.shows(200, &[]);
}

#[tokio::test]
async fn a_session_of_the_first_format_opens_and_can_be_ended() {
    let data_key = "k".repeat(64);
    let w = World::with(|options| options.data_key = Some(data_key.clone())).await;
    let key = w.all("/key").await.remove(0);
    for (area, merchant) in [("console", json!(null)), ("portal", json!([MERCHANT, "merchant"]))] {
        let claims = json!([key["id"], key["created_at"], w.stack.cloud.now() + HOUR, merchant]);
        let mut visitor = Visitor::anonymous(&w);
        visitor.cookie = format!("hookledger_{area}=hls_{}", DataKey::new(&data_key).seal("hls_", &claims));
        visitor.get(&format!("/{area}")).await.shows(200, &[]);
        visitor.post(&format!("/{area}/logout"), &[]).await.redirect();
        bearer(&w, &visitor).get("/webhook").await.problem(401, "unauthorized");
    }
}

#[tokio::test]
async fn the_last_admin_key_is_revoked_only_after_a_warning() {
    let w = World::start().await;
    let (admin, id) = (Visitor::admin(&w).await, text(&w.all("/key").await[0]["id"]));
    w.key("not an admin", "incident_owner", None).await;
    assert!(w.delete(&format!("/key/{id}")).await.problem(409, "last_admin_key").contains("confirm_last_admin"));

    let action = format!("/console/keys/{id}/revoke");
    let warning = admin.post(&action, &[]).await;
    warning.shows(409, &["last admin key", "hookledger bootstrap"]).lacks(&["<code>confirm_last_admin"]);
    admin.send_form(&OpenForm::on(&warning, &action).with(&[("confirm_last_admin", "true")])).await.redirect();
    w.get("/key").await.problem(401, "unauthorized");
}

#[tokio::test]
async fn two_admins_cannot_both_revoke_their_keys() {
    let w = World::start().await;
    let other = w.key("other", "admin", None).await;
    // Each has seen the other's key before either writes.
    w.network.plan(|_, call| (call.operation == "ExecuteTransaction").then_some(Fault::Slow));
    let own_path = |holder: &Client| format!("/key/{}", ApiKey::id_of(holder.key.as_deref().unwrap()));
    let (one_path, other_path) = (own_path(&w), own_path(&other));
    let (one, two) = tokio::join!(w.delete(&one_path), other.delete(&other_path));
    assert_eq!((one.status.min(two.status), one.status.max(two.status)), (204, 409));

    w.network.heal();
    let left = if one.status == 409 { &*w } else { &other };
    left.delete(&format!("{}?confirm_last_admin=true", own_path(left))).await.expect(204);
}
