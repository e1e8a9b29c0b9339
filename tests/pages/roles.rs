//! Who may open each page and send each form.

use crate::prelude::*;
use std::collections::BTreeSet;

const STAFF: [&str; 4] = ["viewer", "operator", "incident_owner", "admin"];
const MERCHANTS: [&str; 2] = ["merchant", "merchant_admin"];

/// The least role, and its routes. Those that destroy something come last in each line.
const EXPECTED: [(&str, &str); 7] = [
    (
        "anyone",
        "GET /console/login, POST /console/login, POST /console/logout, \
         GET /portal/login, POST /portal/login, POST /portal/logout, GET /portal/enter",
    ),
    (
        "merchant",
        "GET /portal, GET /portal/webhooks/{id}, GET /portal/deliveries, GET /portal/deliveries/{id}, \
         GET /portal/missed",
    ),
    (
        "merchant_admin",
        "GET /portal/webhooks/new, POST /portal/webhooks/new, GET /portal/webhooks/{id}/edit, \
         POST /portal/webhooks/{id}/edit, GET /portal/webhooks/{id}/rotate, POST /portal/webhooks/{id}/rotate, \
         GET /portal/webhooks/{id}/repair, GET /portal/webhooks/{id}/test, GET /portal/webhooks/{id}/activate, \
         POST /portal/webhooks/{id}/test, POST /portal/webhooks/{id}/disable, \
         POST /portal/webhooks/{id}/activate",
    ),
    (
        "viewer",
        "GET /console, GET /console/search, GET /console/event, GET /console/webhooks, GET /console/webhooks/{id}, \
         GET /console/deliveries, GET /console/deliveries/{id}, GET /console/missed",
    ),
    ("incident_owner", "POST /console/deliveries/{id}/approve"),
    (
        "admin",
        "GET /console/reactivate, POST /console/reactivate, GET /console/keys, POST /console/keys, \
         POST /console/keys/{id}/revoke",
    ),
    (
        "operator",
        "GET /console/webhooks/new, POST /console/webhooks/new, GET /console/webhooks/{id}/edit, \
         POST /console/webhooks/{id}/edit, GET /console/webhooks/{id}/rotate, POST /console/webhooks/{id}/rotate, \
         GET /console/webhooks/{id}/test, GET /console/webhooks/{id}/activate, GET /console/webhooks/{id}/recover, \
         GET /console/webhooks/{id}/repair, POST /console/webhooks/{id}/test, POST /console/webhooks/{id}/disable, \
         POST /console/webhooks/{id}/activate, POST /console/webhooks/{id}/recover, \
         GET /console/deliveries/{id}/replay, POST /console/deliveries/{id}/replay, GET /console/audit, \
         GET /console/rejected, POST /console/rejected/{id}/redrive, GET /console/jobs, GET /console/jobs/{id}, \
         POST /console/jobs/{id}/cancel, GET /console/portal-link, POST /console/portal-link, \
         POST /console/rejected/{id}/discard, POST /console/webhooks/{id}/delete",
    ),
];

fn expected() -> impl Iterator<Item = (&'static str, &'static str)> {
    EXPECTED.into_iter().flat_map(|(least, routes)| routes.split(", ").map(move |route| (least, route)))
}

/// `None` when the role belongs to the other area.
fn may(role: &str, least: &str) -> Option<bool> {
    let ladder = if STAFF.contains(&least) { &STAFF[..] } else { &MERCHANTS[..] };
    let rank = |role| ladder.iter().position(|known| *known == role);
    Some(rank(role)? >= rank(least)?)
}

#[test]
fn every_route_has_an_expectation() {
    let served = hookledger_api::page_routes().into_iter().map(|(method, path)| format!("{method} {path}"));
    assert_eq!(served.collect::<BTreeSet<_>>(), expected().map(|(_, route)| route.to_owned()).collect());
}

#[tokio::test]
async fn each_role_reaches_exactly_its_routes() {
    for role in ["nobody"].into_iter().chain(STAFF).chain(MERCHANTS) {
        let w = World::start().await;
        let scene = Scene::around(&w, w.hook(MERCHANT).await, "invoice.paid").await;
        let mut visitor = if role == "nobody" { Visitor::anonymous(&w) } else { Visitor::with_role(&w, role).await };
        // Under both names, so that it is the role and not the cookie's name that keeps the other area shut.
        let token = visitor.cookie.split_once('=').unwrap_or_default().1;
        visitor.cookie = format!("hookledger_console={token}; hookledger_portal={token}");
        for (least, route) in expected().filter(|(least, _)| *least != "anyone") {
            let (method, pattern) = route.split_once(' ').unwrap();
            let answer = visitor.send(method.parse().unwrap(), &scene.path(pattern), &[]).await;
            let to_login = answer.header("location").contains("/login");
            let as_expected = match may(role, least) {
                None => to_login,
                Some(false) => answer.status == 403,
                Some(true) if method == "GET" => answer.status == 200,
                Some(true) => !to_login && [200, 303, 400, 409, 422].contains(&answer.status),
            };
            assert!(as_expected, "{role}, {route}: {} {}", answer.status, answer.text);
        }
    }
}

#[tokio::test]
async fn no_page_offers_what_the_role_may_not_do() {
    let w = World::start().await;
    let scene = Scene::around(&w, w.hook(MERCHANT).await, "invoice.paid").await;
    for role in STAFF.into_iter().chain(MERCHANTS) {
        let visitor = Visitor::with_role(&w, role).await;
        let (open, shut): (Vec<_>, Vec<_>) =
            expected().filter(|(least, _)| *least != "anyone").partition(|(least, _)| may(role, least) == Some(true));
        let shut: Vec<_> = shut.iter().map(|(_, route)| scene.path(route.split_once(' ').unwrap().1)).collect();
        for active in [false, true] {
            w.switch(&scene.hook, active).await;
            for pattern in open.iter().filter_map(|(_, route)| route.strip_prefix("GET ")) {
                let page = visitor.get(&scene.path(pattern)).await;
                for target in [page.between("href=\"", "\""), page.between("action=\"", "\"")].concat() {
                    let path = target.split('?').next().unwrap();
                    assert!(!shut.iter().any(|shut| shut == path), "{pattern} offers {target} to {role}");
                }
            }
        }
    }
}

#[tokio::test]
async fn another_merchants_things_do_not_exist() {
    let w = World::start().await;
    let scene = Scene::around(&w, w.hook(MERCHANT).await, "invoice.paid").await;
    let rival = Visitor::with_key(&w, "/portal", &w.key("rival", "merchant_admin", Some("rival")).await).await;
    for (method, pattern) in hookledger_api::page_routes() {
        if pattern.starts_with("/portal") && pattern.contains("{id}") {
            rival.send(method, &scene.path(&pattern), &[]).await.shows(404, &[]);
        }
    }
    for list in ["/portal", "/portal/deliveries", "/portal/deliveries?merchant_id=acme"] {
        rival.get(list).await.lacks(&[&scene.hook.id, &scene.delivery]);
    }
    rival
        .post("/portal/webhooks/new", &[("merchant_id", MERCHANT), ("url", &w.receiver.url("/x"))])
        .await
        .shows(403, &[]);
}
