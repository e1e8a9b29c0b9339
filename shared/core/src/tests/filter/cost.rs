//! Memory and work. The budget counts steps, so these need no clock.

use super::{decide, filter};
use crate::webhook::filter::Payload;
use serde_json::{Map, Value, json};

/// The most that a merchant may have.
const FILTERS: usize = 500;

/// Distinct words of two characters.
fn words(count: usize) -> impl Iterator<Item = String> {
    let character = |n: usize| char::from_digit(n as u32 % 36, 36).unwrap();
    (0..count).map(move |n| String::from_iter([character(n / 36), character(n)]))
}

fn large_order() -> String {
    let item =
        |n: usize| json!({"sku": format!("seat-{n}"), "quantity": n % 9, "name": format!("Seat {n}, yearly plan")});
    let order = json!({"status": "paid", "items": Vec::from_iter((0..4000).map(item))}).to_string();
    assert!((240_000..262_144).contains(&order.len()), "{}", order.len());
    order
}

#[test]
fn a_filter_keeps_a_small_multiple_of_its_text() {
    let nested = (0..14).fold(json!({"a": [1]}), |inner, _| json!({"a": inner}));
    let fields = |count, value: Value| json!(Map::from_iter(words(count).map(|name| (name, value.clone()))));
    for (pattern, most) in [
        (fields(40, nested), 3),
        (json!({"a": Vec::from_iter(words(800))}), 6),
        (json!({"a": Vec::from_iter(0..1000)}), 9),
        (fields(450, json!([1])), 10),
    ] {
        let (text, filter) = (pattern.to_string().len(), filter(pattern));
        let before_use = filter.heap_bytes();
        assert!((text..text * most).contains(&before_use), "{before_use} for {text}");
        decide(&filter, "{}");
        assert_eq!(filter.heap_bytes(), before_use);
    }
}

#[test]
fn long_lists_of_words_are_decided_within_a_share() {
    let filter = filter(json!({"a": [{"anything-but": {"equals-ignore-case": Vec::from_iter(words(780))}}]}));
    let listed: Vec<_> = words(780).chain(words(780).map(|word| word.to_uppercase())).collect();
    for (value, expected) in [(json!(listed), false), (json!("É".repeat(4000)), true)] {
        assert_eq!(filter.matches(&Payload::new(&json!({"a": value}).to_string(), FILTERS)), Some(expected));
    }
}

#[test]
fn ordinary_filters_decide_the_largest_payload_within_a_share() {
    let payload = Payload::new(&large_order(), FILTERS);
    let cases = [
        (
            json!({"status": ["paid"], "items": {"sku": [{"prefix": "seat"}], "quantity": [{"numeric": [">", 0]}]}}),
            true,
        ),
        (json!({"items": {"sku": ["seat-3999"], "quantity": [{"anything-but": 3}]}}), false),
        (json!({"items.sku": Vec::from_iter((0..250).map(|n| format!("seat-{n}x")))}), false),
        (json!({"items": {"quantity": [{"exists": true}], "sku": [{"exists": false}]}}), false),
        (json!({"items.name": [{"suffix": {"equals-ignore-case": "MONTHLY PLAN"}}]}), false),
        (json!({"items.name": [{"wildcard": "*monthly*"}]}), false),
    ];
    for (pattern, expected) in cases {
        assert_eq!(filter(pattern.clone()).matches(&payload), Some(expected), "{pattern}");
    }
}

#[test]
fn a_costly_filter_gives_no_answer_past_its_share_and_the_right_one_alone() {
    let order = large_order();
    let searches = Vec::from_iter(words(15).map(|word| format!("*{word}!*")));
    let branches = vec![json!({"quantity": [{"numeric": [">", 0]}]}); 100];
    let cases = [
        (json!({"items.name": Vec::from_iter(searches.iter().map(|text| json!({"wildcard": text})))}), false),
        // Cut short, this would seem to have found a name that is not excluded.
        (json!({"items.name": [{"anything-but": {"wildcard": ([searches, vec!["S*n".into()]].concat())}}]}), false),
        (json!({"items": {"sku": ["seat-1"], "$or": branches}}), true),
    ];
    let (shared, alone) = (Payload::new(&order, FILTERS), Payload::new(&order, 1));
    for (pattern, expected) in cases {
        let costly = filter(pattern);
        assert_eq!((costly.matches(&shared), costly.matches(&alone)), (None, Some(expected)));
    }
    assert_eq!(filter(json!({"status": ["paid"]})).matches(&shared), Some(true));
}
