//! What a request may be: its size, its encoding and its form. Also the document that describes it.

use crate::prelude::*;
use hookledger_wire::BASE_PATH;
use reqwest::Method;

const KIB: usize = 1024;
/// Lambda refuses this much before the function sees it.
const LAMBDAS_LIMIT: usize = 6 * 1024 * KIB;

/// The body limit that docs/api.md states for a route such as `POST /event`, or for a form such as `/webhooks/new`.
fn documented_limit(name: &str) -> usize {
    let rows = || include_str!("../../docs/api.md").lines().filter(|line| line.ends_with("iB |"));
    let row =
        rows().find(|row| row.contains(&format!("`{name}`"))).or_else(|| rows().find(|row| row.contains("other")));
    let (number, unit) = row.unwrap().rsplit('|').nth(1).unwrap().trim().split_once(' ').unwrap();
    number.parse::<usize>().unwrap() * if unit == "MiB" { KIB * KIB } else { KIB }
}

async fn send(w: &World, method: &Method, path: &str, body: impl Into<reqwest::Body>) -> Response {
    let request = w.http.request(method.clone(), format!("{}{}", w.url, path.replace("{id}", "x")));
    Response::of(request.header("origin", &w.url).body(body)).await
}

fn operations(document: &Value) -> impl Iterator<Item = (Method, &str, &Value)> {
    document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        let methods = methods.as_object().unwrap().iter();
        methods.map(|(method, operation)| (method.to_uppercase().parse().unwrap(), path.as_str(), operation))
    })
}

#[track_caller]
fn assert_refused_by_page(response: Response, status: u16, words: &str) {
    assert_eq!(response.status, status, "{}", response.text);
    assert!(response.text.contains("<h1>") && response.text.contains(words), "{}", response.text);
    assert!(response.headers.contains_key("content-security-policy"));
}

#[tokio::test]
async fn every_route_takes_a_body_up_to_its_documented_limit_and_no_more() {
    let w = World::start().await;
    let document = w.get("/openapi.json").await.expect(200);
    for (method, path, operation) in operations(&document) {
        let limit = documented_limit(&format!("{method} {}", &path[BASE_PATH.len()..]));
        assert_eq!(operation["x-max-body-bytes"], limit, "{method} {path}");
        let largest = limit.min(LAMBDAS_LIMIT - 2 * KIB);
        assert_ne!(send(&w, &method, path, " ".repeat(largest)).await.status, 413, "{method} {path}");
        send(&w, &method, path, " ".repeat(limit + 1)).await.problem(413, "payload_too_large");
    }
}

#[tokio::test]
async fn every_form_takes_a_body_up_to_its_documented_limit_and_refuses_more_with_a_page() {
    let w = World::start().await;
    for (method, path) in hookledger_api::page_routes() {
        let below_base = path.trim_start_matches("/console").trim_start_matches("/portal");
        let limit = documented_limit(if method == Method::POST { below_base } else { "a page" });
        let largest = limit.min(LAMBDAS_LIMIT - 2 * KIB);
        assert_ne!(send(&w, &method, &path, "a".repeat(largest)).await.status, 413, "{method} {path}");
        if limit < LAMBDAS_LIMIT {
            assert_refused_by_page(send(&w, &method, &path, "a".repeat(limit + 1)).await, 413, &limit.to_string());
        }
        assert_refused_by_page(send(&w, &method, &path, "a&".repeat(200)).await, 413, "200 fields");
    }
}

#[tokio::test]
async fn binary_bodies_queries_and_headers_have_limits_too() {
    let w = World::start().await;
    let binary = |bytes| Response::of(w.request("POST", "/key").body(vec![0xff; bytes]));
    binary(64 * KIB).await.problem(400, "malformed_json");
    binary(64 * KIB + 1).await.problem(413, "payload_too_large");

    for query in ["a".repeat(32 * KIB), "a&".repeat(200)] {
        w.get(&format!("/dispatch?{query}")).await.problem(414, "uri_too_long");
        assert_refused_by_page(send(&w, &Method::GET, &format!("/portal/login?{query}"), "").await, 414, "query");
    }
    for name in ["x-padding", "cookie"] {
        let request = w.request("GET", "/health").header(name, "a".repeat(32 * KIB));
        Response::of(request).await.problem(431, "headers_too_large");
    }
}

/// JSON as an encoder writes it that escapes all it can.
fn escaped(value: &Value) -> String {
    let escape = |c: char| match c {
        'é' | '😀' | '<' => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
        _ => c.to_string(),
    };
    format!("{value:#}").chars().map(escape).collect()
}

#[tokio::test]
async fn the_largest_legal_input_passes_however_it_is_escaped() {
    let w = World::start().await;
    let (name, note) = ("😀".repeat(256), "😀".repeat(2000));
    let filter = (0..10).fold(json!({"n": vec![0; 1900]}), |inner, _| json!({"a": inner}));
    let events: Vec<_> = (0..23).map(|n| format!("{n}{}", "<".repeat(250))).collect();
    let settings = json!({
        "merchant_id": name, "url": w.receiver.url("/m"), "merchant_name": name, "external_id": name, "description": note,
        "events": events, "filter": filter, "headers": {"x-a": "<".repeat(8189)},
        "oauth2": {"token_url": w.receiver.url("/t"), "client_id": name, "client_secret": note, "scope": name, "audience": name},
    });
    w.post("/webhook", escaped(&settings)).await.expect(201);

    let hook = w.hook("m").await;
    let payload = "<".repeat(256 * KIB - 2);
    w.post(&format!("/webhook/{}/test", hook.id), json!({"data": payload})).await.expect(200);
    let event = json!({"merchant_id": "m", "event": name, "id": name, "data": payload});
    w.post("/event", escaped(&json!({"Type": "Notification", "Message": event.to_string()}))).await.expect(202);
    let replay = json!({"note": note, "incident_id": name, "trigger_source": name, "confirm_duplicate": true});
    w.post(&format!("/dispatch/{}/replay", w.deliver("m").await), escaped(&replay)).await.expect(202);
}

#[tokio::test]
async fn settings_of_many_tiny_values_are_refused_before_they_are_built() {
    let w = World::start().await;
    let headers: Value = (0..20_000).map(|n| (n.to_string(), "")).collect();
    let cases = [
        ("filter", json!({"a": vec![json!({"": 0}); 40_000]}), "too many values"),
        ("events", json!(vec![""; 100_000]), "too many values"),
        ("headers", headers, "too many values"),
        ("external_id", json!(vec![json!({"": 0}); 40_000]), "a string or an integer"),
    ];
    for (field, value, cause) in cases {
        let settings = json!({"merchant_id": "m", "url": w.receiver.url("/m"), field: value});
        let detail = w.post("/webhook", &settings).await.problem(422, "invalid_field");
        assert!(detail.contains(field) && detail.contains(cause), "{detail}");
        let imported = w.post("/webhook/import", json!({"webhooks": [settings]})).await.expect(200);
        assert_eq!(imported["data"][0]["detail"], detail);
    }
    let zeros = json!(vec![0; 100_000]);
    assert!(w.post("/webhook/import", json!({"webhooks": zeros})).await.problem(422, "invalid_field").contains("100"));
    assert!(w.post("/event/batch", zeros).await.problem(413, "batch_too_large").contains("100000"));
}

#[tokio::test]
async fn an_error_does_not_repeat_a_large_input() {
    let w = World::start().await;
    let long = "é".repeat(100_000);
    let detail = w.post("/webhook", json!({long: 1})).await.problem(422, "invalid_field");
    assert!(detail.len() < 5000 && detail.contains("merchant_id"), "{detail}");
}

#[tokio::test]
async fn a_compressed_body_is_refused_by_name() {
    let w = World::start().await;
    let gzip: &[u8] = &[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3, 0xab, 0xae, 5, 0, 0x43, 0xbf, 0xa6, 0xa3, 2, 0, 0, 0];
    for (declared, body, named) in
        [("GZIP", gzip, "gzip"), ("identity", gzip, "gzip"), ("br", b"\x8f\0\x80{}\x03", "br")]
    {
        let request = w.request("POST", "/event").header("content-encoding", declared).body(body);
        assert!(Response::of(request).await.problem(415, "unsupported_encoding").contains(named));
    }
    let plain = json!({"merchant_id": "m", "event": "t", "data": 1}).to_string();
    Response::of(w.request("POST", "/event").header("content-encoding", "UTF-8").body(plain)).await.expect(202);
}

#[tokio::test]
async fn cloud_events_arrive_in_each_content_mode_with_or_without_data() {
    let w = World::start().await;
    w.hook("m").await;
    let event = |id| json!({"specversion": "1.0", "source": "/a", "id": id, "type": "t", "merchantid": "m"});
    let publish = |content_type, body: String| {
        let attributes =
            [("specversion", "1.0"), ("source", "/a"), ("id", "\"binary\""), ("type", "t"), ("merchantid", "m")];
        let request = w.request("POST", "/event").header("content-type", content_type).body(body);
        Response::of(
            attributes.iter().fold(request, |request, (name, value)| request.header(format!("ce-{name}"), *value)),
        )
    };
    assert_eq!(publish("application/json", String::new()).await.expect(202)["id"], "binary");
    let structured = publish("Application/CloudEvents+JSON; charset=UTF-8", event("structured").to_string());
    assert_eq!(structured.await.expect(202)["id"], "structured");
    let batch = publish("application/cloudevents-batch+json", json!([event("a"), event("b")]).to_string());
    assert_eq!(column(batch.await.expect(202)["data"].as_array().unwrap(), "id"), json!(["a", "b"]));
    assert!(publish("application/cloudevents+avro", "x".into()).await.problem(422, "invalid_event").contains("JSON"));
    w.enqueue(&[event("queued")]).await;
    w.settle().await;
    let requests = w.receiver.requests("/m");
    assert_eq!(requests.iter().filter(|request| request.body.ends_with(r#""data":null}"#)).count(), 5);
}

#[tokio::test]
async fn the_openapi_document_suits_generated_types() {
    let w = World::start().await;
    let document = w.get("/openapi.json").await.expect(200);
    assert!(!document.to_string().contains(r#""default":null"#));
    for (name, schema) in document["components"]["schemas"].as_object().unwrap() {
        let defaults =
            schema["properties"].as_object().into_iter().flatten().filter(|(_, field)| field.get("default").is_some());
        assert_eq!(defaults.count(), 0, "a generator would require a field of {name}");
    }
    assert_eq!(
        document["components"]["schemas"]["WebhookSettings"]["properties"]["filter"]["additionalProperties"],
        true
    );
    for (method, path, operation) in operations(&document) {
        assert!(operation["tags"][0].as_str().is_some_and(|tag| !tag.is_empty()), "{method} {path}");
    }
}
