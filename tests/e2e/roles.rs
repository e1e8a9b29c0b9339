//! Every route with every role, and merchants confined to their own data.

use crate::prelude::*;
use std::collections::BTreeSet;

const ROLES: [&str; 7] = ["publisher", "merchant", "merchant_admin", "viewer", "operator", "incident_owner", "admin"];

/// Who may call each route. A route that is missing here fails the test.
const ACCESS: &[(&str, &[&str])] = &[
    ("anyone", &["GET /health", "GET /openapi.json"]),
    ("publisher admin", &["POST /event", "POST /event/batch"]),
    (
        "merchant merchant_admin viewer operator incident_owner admin",
        &["GET /webhook", "GET /webhook/{id}", "GET /delivery", "GET /delivery/{id}", "GET /missed", "GET /unresolved"],
    ),
    ("merchant_admin viewer operator incident_owner admin", &["GET /event", "GET /delivery/{id}/event"]),
    ("viewer operator incident_owner admin", &["GET /search", "GET /dispatch", "GET /dispatch/{id}", "GET /summary"]),
    (
        "merchant_admin operator incident_owner admin",
        &[
            "POST /webhook",
            "PATCH /webhook/{id}",
            "PATCH /webhook/{id}/active",
            "POST /webhook/{id}/test",
            "POST /webhook/{id}/rotate-secret",
        ],
    ),
    (
        "operator incident_owner admin",
        &[
            "DELETE /webhook/{id}",
            "POST /webhook/{id}/recover",
            "GET /job",
            "GET /job/{id}",
            "DELETE /job/{id}",
            "GET /rejected",
            "POST /rejected/{id}/redrive",
            "DELETE /rejected/{id}",
            "POST /dispatch/{id}/replay",
            "GET /dispatch/{id}/replay",
            "GET /dispatch/{id}/audit",
            "GET /dispatch/{id}/forensics",
            "GET /audit",
            "POST /portal-link",
        ],
    ),
    ("incident_owner admin", &["POST /dispatch/{id}/approval"]),
    ("admin", &["POST /webhook/import", "POST /webhook/reactivate", "POST /key", "GET /key", "DELETE /key/{id}"]),
];

#[tokio::test]
async fn every_route_admits_exactly_its_roles() {
    let w = World::start().await;
    let document = w.get("/openapi.json").await.expect(200);
    let routes =
        document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
            methods.as_object().unwrap().keys().map(move |method| {
                format!("{} {}", method.to_uppercase(), path.replace(hookledger_wire::BASE_PATH, ""))
            })
        });
    let expected: BTreeSet<_> =
        ACCESS.iter().flat_map(|(_, routes)| routes.iter().map(|route| route.to_string())).collect();
    assert_eq!(routes.collect::<BTreeSet<_>>(), expected);

    let mut callers = vec![
        ("nobody", w.with_key(None)),
        ("nobody", w.with_key(Some("hlk_unknown"))),
        ("nobody", w.with_key(Some("hls_forged"))),
    ];
    for role in ROLES {
        callers.push((role, w.key(&format!("a-{role}"), role, role.starts_with("merchant").then_some("m")).await));
    }
    for (admitted, route) in
        ACCESS.iter().flat_map(|(admitted, routes)| routes.iter().map(move |route| (*admitted, route)))
    {
        let (method, path) = route.split_once(' ').unwrap();
        for (role, caller) in &callers {
            let status = caller.send(method, path, "").await.status;
            match (admitted == "anyone" || admitted.split(' ').any(|name| name == *role), *role) {
                (true, _) => assert!([200, 400, 404, 422].contains(&status), "{route} as {role}: {status}"),
                (false, "nobody") => assert_eq!(status, 401, "{route}"),
                (false, _) => assert_eq!(status, 403, "{route} as {role}"),
            }
        }
    }
    for (role, caller) in &callers {
        assert_eq!(caller.get("/_dev/info").await.status == 200, *role == "admin");
        assert_eq!(caller.get("/health").await.expect(200).get("components").is_some(), ROLES[3..].contains(role));
    }
}

#[tokio::test]
async fn a_merchant_sees_and_changes_only_its_own() {
    let w = World::start().await;
    let (_, theirs) = (w.hook("m").await, w.hook("other").await);
    let (own, foreign) = (w.deliver("m").await, w.deliver("other").await);
    let merchant = w.key("shop", "merchant_admin", Some("m")).await;
    assert_eq!(column(&merchant.all("/delivery").await, "delivery_id"), json!([own]));
    assert_eq!(column(&merchant.all("/webhook").await, "merchant_id"), json!(["m"]));
    assert_eq!(merchant.get(&format!("/delivery/{own}/event")).await.expect(200)["data"], json!({"n": 1}));

    let (webhook, event_id) = (format!("/webhook/{}", theirs.id), text(&w.row(&foreign).await["event_id"]));
    let hidden = [
        ("GET", format!("/delivery/{foreign}"), json!({})),
        ("GET", format!("/delivery/{foreign}/event"), json!({})),
        ("GET", format!("/delivery?webhook_id={}", theirs.id), json!({})),
        ("GET", "/delivery?merchant_id=other".into(), json!({})),
        ("GET", format!("/missed?webhook_id={}", theirs.id), json!({})),
        ("GET", "/missed?merchant_id=other".into(), json!({})),
        ("GET", format!("/unresolved?webhook_id={}", theirs.id), json!({})),
        ("GET", "/unresolved?merchant_id=other".into(), json!({})),
        ("GET", "/webhook?merchant_id=other".into(), json!({})),
        ("GET", format!("/event?merchant_id=other&id={event_id}"), json!({})),
        ("GET", webhook.clone(), json!({})),
        ("PATCH", webhook.clone(), json!({"events": ["x"]})),
        ("PATCH", format!("{webhook}/active"), json!({"is_actived": false})),
        ("POST", format!("{webhook}/test"), json!({})),
        ("POST", format!("{webhook}/rotate-secret"), json!({})),
    ];
    for (method, path, body) in hidden {
        merchant.send(method, &path, body).await.problem(404, "not_found");
    }
    let url = w.receiver.url("/self");
    merchant.post("/webhook", json!({"merchant_id": "_operations", "url": url})).await.problem(403, "forbidden");
    let created = merchant.post("/webhook", json!({"url": url})).await.expect(201);
    let path = format!("/webhook/{}", text(&created["id"]));
    merchant.patch(&path, json!({"url": created["url"], "events": ["x"]})).await.expect(200);
    merchant.patch(&path, json!({"description": "x"})).await.problem(422, "invalid_field");
    merchant.post(&format!("{path}/test"), "").await.expect(200);
    assert!(w.receiver.requests("/self")[0].is_signed_by(&text(&created["secret"])));
}

#[tokio::test]
async fn keys_are_named_shown_once_and_take_their_links_with_them() {
    let w = World::start().await;
    let (operator, publisher) = (w.key("Support", "operator", None).await, w.key("billing", "publisher", None).await);
    w.post("/key", json!({"name": " support ", "role": "viewer"})).await.problem(409, "key_name_taken");
    w.post("/key", json!({"name": "shop", "role": "merchant"})).await.problem(422, "invalid_field");
    let link = async |seconds: u32| {
        let link =
            operator.post("/portal-link", json!({"merchant_id": "m", "expires_in_seconds": seconds})).await.expect(201);
        w.with_key(text(&link["url"]).split_once("token=").map(|(_, token)| token))
    };
    let (brief, long) = (link(60).await, link(7200).await);
    brief.get("/delivery").await.expect(200);
    brief.get("/dispatch").await.problem(403, "forbidden");
    w.advance(61).await;
    assert_eq!([brief.get("/delivery").await.status, long.get("/delivery").await.status], [401, 200]);

    publisher.post("/event/batch", "[]").await.expect(202);
    let keys = w.all("/key").await;
    assert_eq!(
        (column(&keys, "name"), column(&keys, "key")),
        (json!(["billing", "Support", "admin"]), json!([null, null, null]))
    );
    for key in &keys[..2] {
        w.delete(&format!("/key/{}", text(&key["id"]))).await.expect(204);
    }
    publisher.post("/event/batch", "[]").await.problem(401, "unauthorized");
    assert_eq!([operator.get("/delivery").await.status, long.get("/delivery").await.status], [401, 401]);
    assert_eq!(w.all("/audit?action=key.deleted&operator_id=admin").await.len(), 2);
}
