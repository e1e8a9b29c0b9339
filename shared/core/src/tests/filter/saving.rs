//! Limits apply to what is typed. What was stored always opens.

use super::{decide, filter};
use crate::tests::seeded;
use crate::webhook::filter::{self, Filter};
use proptest::prelude::*;
use serde_json::{Map, Value, json};

fn stored(text: &str) -> Filter {
    serde_json::from_str(text).unwrap()
}

fn typed(text: &str) -> Result<Filter, String> {
    filter::parse_json(text)?.try_into()
}

/// Adds a field that brings the pattern's compact text to this length.
fn padded(mut pattern: Value, bytes: usize) -> Value {
    pattern["pad"] = json!([{"anything-but": ""}, {"exists": false}]);
    pattern["pad"][0]["anything-but"] = "x".repeat(bytes.saturating_sub(pattern.to_string().len())).into();
    pattern
}

/// Thirty fields beside twenty branches, all but one of which test the same list.
fn with_many_combinations() -> Value {
    let fields: Map<_, _> = (0..30).map(|n| (format!("f{n}"), json!([{"exists": false}]))).collect();
    let branches = (0..19).map(|n| json!({"items.id": [n]})).chain([json!({"live": [true]})]);
    json!({"items": fields, "$or": Vec::from_iter(branches)})
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let deep = (0..20).fold(json!({"a": [1]}), |inner, _| json!({"a": inner}));
    let cases = [
        (json!({"a": [{"regex": "x*"}]}), "`regex` is not supported"),
        (json!({"a": [{"anything-but": {"cidr": "x"}}]}), "`cidr` is not supported inside `anything-but`"),
        (json!({"a": [{"anything-but": []}]}), "`anything-but` takes"),
        (json!({"a": [{"numeric": ["!=", 1]}]}), "`numeric`"),
        (json!({"a": [{"exists": "yes"}]}), "`exists`"),
        (json!({"a": [{"prefix": 1}]}), "`prefix`"),
        (json!({"a": [{"prefix": {"equals-ignore-case": "x", "more": []}}]}), "`prefix`"),
        (json!({"a": [{"cidr": "192.0.2.1"}]}), "`cidr` takes a network"),
        (json!({"a": [{"cidr": "192.0.2.0/33"}]}), "`cidr` takes a network"),
        (json!({"a": [{"wildcard": "a**"}]}), "two `*` in a row"),
        (json!({"a": [{"wildcard": r"C:\temp"}]}), "must be followed by"),
        (json!({"a": [{"wildcard": "*a".repeat(33)}]}), "more than 32 `*`"),
        (json!({"a": []}), "list of values"),
        (json!({"$or": {"a": [1]}}), "`$or`"),
        (json!({}), "empty"),
        (json!([]), "object"),
        (json!({"$serde_json::private::RawValue": [1]}), "reserved"),
        (padded(json!({}), 4097), "4096"),
        (deep, "deeper than 16"),
        (json!({["a"; 129].join("."): [1]}), "deeper than 128"),
        (with_many_combinations(), "too complex"),
    ];
    for (pattern, cause) in cases {
        assert!(Filter::try_from(pattern).unwrap_err().contains(cause), "{cause}");
    }
}

#[test]
fn a_number_is_kept_exactly_or_refused() {
    for number in ["5.1499412040334630e-11", "0.9999999999999999", "18446744073709551615", "1.50", "-0", "1E300"] {
        let filter = typed(&format!(r#"{{"n":[{number}]}}"#)).unwrap();
        assert!(decide(&filter, &format!(r#"{{"n":{number}}}"#)), "{number}");
    }
    for number in ["18446744073709551617", "0.99999999999999999", "1e-400"] {
        let refusal = typed(&format!(r#"{{"n":[{number}]}}"#)).unwrap_err();
        assert!(refusal.contains(&format!("{number}, which cannot be kept exactly")), "{refusal}");
    }
}

#[test]
fn a_stored_filter_opens_and_decides_whatever_the_limits_are() {
    let deep_name = ["a"; 1000].join(".");
    let cases = [
        (padded(json!({"n": [1]}), 4097), json!({"n": 1})),
        (json!({&deep_name: [1]}), json!({&deep_name: 1})),
        (with_many_combinations(), json!({"items": [{"id": 7}]})),
        (json!({"$or": [{"n": [{"equals-ignore-case": {"equals-ignore-case": "A"}}]}]}), json!({"n": "a"})),
        (json!({"n": [{"anything-but": {"prefix": ["a", {"equals-ignore-case": "b"}]}}]}), json!({"n": "A"})),
        (json!({"n": [{"anything-but": [null, true, 1, "B"]}, {"numeric": ["<", 9, "=", 3]}]}), json!({"n": false})),
    ];
    for (pattern, matching) in cases {
        let filter = stored(&pattern.to_string());
        assert_eq!(filter.source(), pattern);
        assert!(decide(&filter, &matching.to_string()), "{pattern}");
        assert!(!decide(&filter, r#"{"n":"B"}"#), "{pattern}");
    }
}

#[test]
fn a_stored_text_that_is_no_pattern_opens_and_lets_nothing_through() {
    for text in [r#"{"a":[{"regex":"b"}]}"#, r#"{"a":["b",1e999]}"#] {
        assert_eq!(stored(text).matches(&filter::Payload::new(r#"{"a":"b"}"#, 1)), None);
        assert_eq!(serde_json::to_string(&stored(text)).unwrap(), text);
    }
}

fn scalars() -> impl Strategy<Value = Value> {
    prop_oneof![
        any::<f64>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<bool>().prop_map(Value::from),
        "(?s).{0,5}".prop_map(Value::from),
    ]
}

fn patterns() -> impl Strategy<Value = Value> {
    let entry = prop_oneof![
        scalars(),
        scalars().prop_map(|value| json!({"anything-but": value})),
        prop::num::f64::NORMAL.prop_map(|bound| json!({"numeric": ["<=", bound]})),
        ("prefix|suffix|equals-ignore-case|wildcard", r"\*?[aé]{1,2}\*?").prop_map(|(name, text)| json!({name: text})),
        any::<bool>().prop_map(|exists| json!({"exists": exists})),
    ];
    let field = ("[ab.\"é]{0,3}", prop::collection::vec(entry, 1..4)).prop_map(|(name, list)| json!({name: list}));
    field.prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            prop::collection::btree_map("[ab]", inner.clone(), 1..3).prop_map(|fields| json!(fields)),
            prop::collection::vec(inner, 1..3).prop_map(|branches| json!({"$or": branches})),
        ]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_accepted_filter_reads_back_and_can_be_saved_again(pattern in patterns(), value in scalars()) {
        let pattern = padded(json!({"$or": [pattern, {"v": [value]}]}), 4096);
        let text = serde_json::to_string(&filter(pattern.clone())).unwrap();
        let read = stored(&text);
        prop_assert_eq!(&read.source(), &pattern);
        prop_assert_eq!(&serde_json::to_string(&read).unwrap(), &text);
        let payload = json!({"v": value}).to_string();
        prop_assert!(decide(&read, &payload));

        let shown = format!("{:#}", read.source());
        prop_assert_eq!(serde_json::to_string(&typed(&shown).unwrap()).unwrap(), text);
    }
}
