//! Legal input that is as costly as it can be made.

use hookledger_core::event::envelope::MAX_PAYLOAD_BYTES;
use hookledger_tests::filler;
use serde_json::{Value, json};

const MAX_FILTER_BYTES: usize = 4096;

/// The largest `make(n)` of at most `bytes` bytes.
fn largest(bytes: usize, make: impl Fn(usize) -> Value) -> Value {
    let counts: Vec<_> = (1..bytes).collect();
    make(counts.partition_point(|count| make(*count).to_string().len() <= bytes))
}

/// Three letters, different for each number below 140,608.
fn word(number: usize) -> String {
    let letters = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    [1, 52, 52 * 52].map(|place| char::from(letters[number * 7919 / place % 52])).iter().collect()
}

/// A filter and a payload that meet badly.
pub struct Pair {
    pub name: &'static str,
    pub filter: Value,
    pub payload: Value,
}

pub fn pairs() -> Vec<Pair> {
    let words = |count| (0..count).map(word).collect::<Vec<_>>();
    let many_words = largest(MAX_PAYLOAD_BYTES, |count| json!({"a": words(count)}));
    let wildcards: Vec<_> = (0..16).map(|at| json!({"wildcard": format!("*{}!*", &word(at)[..1])})).collect();
    let objects = |count| [vec![json!({"": 1}); count], vec![json!({"z": 1})]].concat();
    vec![
        Pair {
            name: "words in any case",
            filter: largest(
                MAX_FILTER_BYTES,
                |count| json!({"a": [{"anything-but": {"equals-ignore-case": words(count)}}]}),
            ),
            payload: many_words.clone(),
        },
        Pair { name: "wildcards", filter: json!({"a": wildcards}), payload: many_words },
        Pair {
            name: "`$or` within a list",
            filter: largest(MAX_FILTER_BYTES, |count| json!({"a": {"z": [1], "$or": vec![json!({"": [1]}); count]}})),
            payload: largest(MAX_PAYLOAD_BYTES, |count| json!({"a": objects(count)})),
        },
    ]
}

/// Characters of four bytes that hardly compress.
fn wide_text(characters: usize) -> String {
    (0..characters).map(|_| rand::random_range('\u{20000}'..'\u{2a6df}')).collect()
}

/// Every setting at its limit, with a filter that passes everything. `url` gets the longest query.
pub fn settings(merchant: &str, url: &str, token_url: &str) -> Value {
    let long = |url: &str| format!("{url}?{}=v", filler(2040 - url.len()));
    let events: Vec<_> = (0..99).map(|_| filler(57)).chain(["*".into()]).collect();
    let absent = |count| (0..count).map(|at| (word(at), json!([{"exists": false}]))).collect();
    json!({
        "merchant_id": merchant, "url": long(url), "events": events,
        "merchant_name": wide_text(256), "description": wide_text(2000), "external_id": wide_text(256),
        "filter": largest(MAX_FILTER_BYTES, absent),
        "headers": (0..20).map(|at| (format!("x-{at}"), filler(400))).collect::<Value>(),
        "oauth2": {"token_url": long(token_url), "client_id": wide_text(256), "client_secret": wide_text(2000)},
        "legacy_signature": {"style": "stripe", "secret": filler(1024)},
    })
}

pub fn event(merchant: &str, payload: &Value) -> String {
    json!({"merchant_id": merchant, "event": "t", "session_id": filler(256), "request_id": filler(256), "data": payload}).to_string()
}

pub fn text_payload(bytes: usize) -> Value {
    filler(bytes - 2).into()
}
