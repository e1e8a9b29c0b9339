//! What each pattern matches.

use super::{decide, filter};
use crate::tests::seeded;
use crate::webhook::filter::{Filter, Payload};
use proptest::prelude::*;
use serde_json::{Value, json};

/// Checks the entries of one field's list against values of that field, which are given as JSON.
#[track_caller]
fn check_values(entries: Value, matching: &[&str], others: &[&str]) {
    let as_payloads = |values: &[&str]| Vec::from_iter(values.iter().map(|value| format!(r#"{{"v":{value}}}"#)));
    check(json!({"v": entries}), &as_payloads(matching), &as_payloads(others));
}

#[track_caller]
fn check(pattern: Value, matching: &[impl ToString], others: &[impl ToString]) {
    let filter = filter(pattern.clone());
    for payload in matching.iter().map(ToString::to_string) {
        assert!(decide(&filter, &payload), "{pattern} should match {payload}");
    }
    for payload in others.iter().map(ToString::to_string) {
        assert!(!decide(&filter, &payload), "{pattern} should not match {payload}");
    }
}

#[test]
fn patterns_match_as_in_eventbridge() {
    let payload = json!({
        "status": "paid", "amount": 100, "id": 1152921506151679042u64, "note": null, "live": true, "tags": ["a", "b"], "none": [],
        "customer": {"country": "ES", "email": "Buyer@Example.com"},
        "items": [{"sku": "plan", "quantity": 1}, {"sku": "seat", "quantity": 2}],
    });
    let cases = [
        (json!({"status": ["open", "paid"], "live": [true], "note": [null]}), json!({"status": ["Paid"]})),
        (json!({"amount": [100.0]}), json!({"amount": ["100"]})),
        (json!({"id": [1152921506151679042u64]}), json!({"id": [1152921506151679043u64]})),
        (json!({"status": [{"prefix": "pa"}]}), json!({"amount": [{"prefix": "1"}]})),
        (
            json!({"customer": {"email": [{"suffix": {"equals-ignore-case": "EXAMPLE.COM"}}]}}),
            json!({"customer": {"email": [{"suffix": "example.com"}]}}),
        ),
        (json!({"customer.country": [{"equals-ignore-case": "es"}]}), json!({"country": ["ES"]})),
        (json!({"status": [{"anything-but": ["open", "void"]}]}), json!({"status": [{"anything-but": "paid"}]})),
        (json!({"status": [{"anything-but": {"prefix": "op"}}]}), json!({"absent": [{"anything-but": "x"}]})),
        (json!({"amount": [{"numeric": [">", 0, "<=", 100]}]}), json!({"amount": [{"numeric": [">", 0, "<", 100]}]})),
        (json!({"note": [{"exists": true}], "a": {"b": [{"exists": false}]}}), json!({"customer": [{"exists": true}]})),
        (json!({"none": [{"exists": false}]}), json!({"absent": [null]})),
        (json!({"items.sku": ["seat"]}), json!({"items.sku": ["gift"]})),
        (json!({"tags": ["b"]}), json!({"tags": ["c"]})),
        (json!({"items": {"sku": ["seat"], "quantity": [2]}}), json!({"items": {"sku": ["seat"], "quantity": [1]}})),
        (json!({"items": {"gift": [{"exists": false}]}}), json!({"items": {"sku": [{"exists": false}]}})),
        (
            json!({"live": [true], "$or": [{"amount": [1]}, {"status": ["paid"]}]}),
            json!({"live": [false], "$or": [{"amount": [100]}]}),
        ),
    ];
    let payload = Payload::new(&payload.to_string(), 1);
    for (matching, other) in cases {
        assert!(Filter::try_from(matching.clone()).unwrap().matches(&payload).unwrap(), "{matching}");
        assert!(!Filter::try_from(other.clone()).unwrap().matches(&payload).unwrap(), "{other}");
    }
}

#[test]
fn odd_json_elsewhere_in_the_payload_does_not_stop_the_decision() {
    let deep = format!(r#""deep":{}1{}"#, "[".repeat(126), "]".repeat(126));
    let long = format!(r#""long":{}"#, "9".repeat(400));
    let oddities = [
        r#""note":"\ud83d""#,
        r#""\udc00":"\udc00\ud83d\n""#,
        r#""size":1e999"#,
        r#""size":-1E-99999999999999999999999"#,
        r#""twice":1,"twice":[{}]"#,
        r#""quote":"\\\",\"currency\":\"EUR\\""#,
        r#""$serde_json::private::RawValue":1"#,
        " \"spaced\" \t:\r\n [ { } , [ ] ] ",
        &deep,
        &long,
    ];
    for odd in oddities {
        let payloads =
            |code| [format!(r#"{{{odd},"currency":"{code}"}}"#), format!(r#"{{"currency":"{code}",{odd}}}"#)];
        check(json!({"currency": ["EUR"]}), &payloads("EUR"), &payloads("USD"));
    }
}

#[test]
fn odd_json_in_the_tested_field_is_matched_for_what_it_is() {
    check(json!({"né": ["€"]}), &[r#"{"n\u00e9":"\u20ac"}"#, r#"{"né":"€","né":"$"}"#], &[r#"{"ne":"€"}"#, "\"€\""]);
    check_values(json!(["😀"]), &[r#""\ud83d\ude00""#], &[r#""\ud83d""#]);
    check_values(json!(["\u{fffd}"]), &[r#""\ufffd""#], &[r#""\ud83d""#]);
    check_values(json!([{"prefix": {"equals-ignore-case": "é"}}]), &[r#""É\ud83d""#], &[r#""\ud83dé""#]);
    check_values(json!(["a"]), &[r#""a""#], &[r#""a\u0000""#]);
    check_values(json!([null, true]), &["null", "true"], &[r#""null""#, r#""true""#, "false", "1", "{}", "[]"]);
}

#[test]
fn numbers_compare_exactly() {
    let below_one = ["0.9999999999999999", "0.99999999999999999999999", "1e-999", "-0", "-1e999"];
    check_values(json!([{"numeric": ["<", 1]}]), &below_one, &["1", "1.0", "1.0000000000000000001", "1e999", "\"0\""]);
    check_values(json!([{"numeric": [">", 0]}]), &["1e-99999999999999999999", "1e99999999999999999999"], &["0e9"]);
    check_values(json!([{"numeric": [">", -1.5, "<=", -1]}]), &["-1", "-1.49", "-10e-1"], &["-1.5", "-1.51", "-0.9"]);
    check_values(json!([{"numeric": [">", 5, "<", 1]}]), &[], &["0", "3", "6"]);
    check_values(json!([120]), &["120.00", "1.2E+2", "0.012e4", "1200e-1"], &["12", "-120", "120.00000000000000001"]);
    check_values(json!([0]), &["-0.0", "0e5"], &["1e-400"]);
    check_values(json!([9007199254740993u64]), &["9007199254740993.0"], &["9007199254740992", "9007199254740992.0"]);
    check_values(json!([u64::MAX]), &["18446744073709551615"], &["18446744073709551616"]);
}

#[test]
fn a_star_stands_for_any_text() {
    let wildcard = |pattern| json!([{"wildcard": pattern}]);
    check_values(wildcard("*"), &[r#""""#, r#""x""#], &["1", "null"]);
    check_values(wildcard("in*"), &[r#""in""#, r#""inn""#], &[r#""pin""#]);
    check_values(wildcard("*.pdf"), &[r#""a.pdf""#], &[r#""a.pdfs""#, r#""a.PDF""#]);
    check_values(wildcard("ab*ba"), &[r#""abba""#, r#""ab€ba""#], &[r#""aba""#]);
    check_values(wildcard("*to*to*"), &[r#""toto""#, r#""a tomato.""#], &[r#""tot""#, r#""otto""#]);
    check_values(wildcard(r"5\*\\*!"), &[r#""5*\\ !""#], &[r#""55\\!""#]);
    check_values(wildcard("plain"), &[r#""plain""#], &[r#""plains""#]);
    let long = |word| format!(r#""{0} {word} {0}""#, "filler".repeat(50));
    check_values(wildcard("*refund*"), &[&long("refund")], &[&long("refuse")]);
    let neither = json!([{"anything-but": {"wildcard": ["a*z", "*!"]}}]);
    check_values(neither, &[r#""za""#, "7", r#"["az","b"]"#], &[r#""a-z""#, r#"["az","b!"]"#]);
}

#[test]
fn addresses_match_by_network_however_they_are_spelled() {
    let inside = [r#""192.0.2.128""#, r#""192.0.2.255""#, r#""192.000.002.200""#];
    let outside = [r#""192.0.2.127""#, r#""192.0.3.0""#, r#""192.0.2.200.1""#, r#""c000:2c8::""#, "192"];
    check_values(json!([{"cidr": "192.0.2.130/25"}]), &inside, &outside);
    check_values(
        json!([{"cidr": "2001:db8::/32"}]),
        &[r#""2001:DB8:0:1::9""#],
        &[r#""2001:db9::""#, r#""32.1.13.184""#],
    );
    check_values(json!(["2001:db8::1"]), &[r#""2001:0DB8:0:0:0:0:0:1""#], &[r#""2001:db8::2""#]);
}

#[test]
fn case_is_ignored_in_every_script() {
    check_values(json!([{"equals-ignore-case": "Straße"}]), &[r#""STRASSE""#, r#""STRAẞE""#], &[r#""Strase""#]);
    check_values(json!([{"prefix": {"equals-ignore-case": "ΟΔΟΣ"}}]), &[r#""οδοστρωτήρας""#], &[r#""οδηγός""#]);
    check_values(json!([{"suffix": {"equals-ignore-case": "ÉTÉ"}}]), &[r#""l'été""#], &[r#""étés""#]);
}

#[test]
fn tests_on_one_list_hold_in_one_element_however_they_are_written() {
    let together =
        [json!({"items": [{"sku": "b"}, [{"sku": "a", "size": 2}]]}), json!({"items.sku": "a", "items.size": 2})];
    let apart = [json!({"items": [{"sku": "a", "size": 1}, {"sku": "b", "size": 2}]})];
    for pattern in [
        json!({"items": {"sku": ["a"], "size": [2]}}),
        json!({"items.sku": ["a"], "items.size": [2]}),
        json!({"items.sku": ["a"], "items": {"size": [2]}}),
        json!({"items": {"sku": ["a"], "$or": [{"size": [2]}, {"size": [3]}]}}),
        json!({"items": {"sku": ["a"]}, "$or": [{"items": {"size": [2]}}, {"live": [true]}]}),
    ] {
        check(pattern, &together, &apart);
    }
}

#[test]
fn each_list_has_its_own_element() {
    let pattern = json!({"orders": {"id": [1], "lines": {"sku": ["a"], "size": [2]}, "notes": {"by": ["x"]}}});
    let order = |id, lines| json!({"id": id, "lines": lines, "notes": [{"by": "y"}, {"by": "x"}]});
    let (whole, split) = (json!([{"sku": "b"}, {"sku": "a", "size": 2}]), json!([{"sku": "a"}, {"size": 2}]));
    let matching = json!({"orders": [order(2, &split), order(1, &whole)]});
    check(pattern, &[matching], &[json!({"orders": [order(1, &split), order(2, &whole)]})]);
    check(json!({"a": [1], "b": [2]}), &[json!([{}, {"a": 1, "b": 2}])], &[json!([{"a": 1}, {"b": 2}])]);
}

#[test]
fn a_dot_in_a_name_is_the_same_as_nesting() {
    let spellings = [json!({"a": {"b": {"c": 1}}}), json!({"a.b": {"c": 1}}), json!({"a.b.c": 2, "a": {"b.c": 1}})];
    for pattern in [json!({"a": {"b": {"c": [1]}}}), json!({"a.b": {"c": [1]}}), json!({"a.b.c": [1]})] {
        check(pattern, &spellings, &[json!({"a": {"c": 1}}), json!({"ab": {"c": 1}}), json!({"a..b.c": 1})]);
    }
}

#[test]
fn a_field_is_absent_from_the_element_that_an_earlier_name_matched_or_else_from_all() {
    let absent = json!([{"exists": false}]);
    let in_none = json!({"items": [{"m": 1}, {"m": 2}]});
    let in_other = json!({"items": [{"m": 1}, {"m": 2, "a": 0, "z": 0}]});
    let in_same = json!({"items": [{"m": 1, "a": 0, "z": 0}, {"m": 2}]});
    check(json!({"items": {"z": absent}}), &[&in_none], &[&in_other, &in_same]);
    check(json!({"items": {"m": [1], "a": absent}}), &[&in_none], &[&in_other, &in_same]);
    check(json!({"items": {"m": [1], "z": absent}}), &[&in_none, &in_other], &[&in_same]);

    // Only the branch that holds says whether an earlier name matched.
    let either = json!({"items": {"$or": [{"m": [1]}, {"zz": [1]}], "z": absent}});
    check(either, &[&in_other], &[&in_same, &json!({"items": [{"zz": 1}, {"z": 0}]})]);
}

#[test]
fn a_field_that_is_named_twice_must_pass_both_tests() {
    let pattern = json!({"tier": ["gold", "silver"], "$or": [{"tier": [{"anything-but": "gold"}]}, {"live": [true]}]});
    check(pattern, &[json!({"tier": "silver"})], &[json!({"tier": "gold"}), json!({"tier": "bronze"})]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn numbers_sort_as_floats_do(bound in prop::num::f64::NORMAL, other in prop::num::f64::NORMAL, pick in 0..4usize) {
        let value = [other, bound, bound.next_up(), bound.next_down()][pick];
        for (comparison, expected) in [("<", value < bound), ("=", value == bound), (">=", value >= bound)] {
            let filter = filter(json!({"v": [{"numeric": [comparison, bound]}]}));
            for spelling in [format!("{value}"), format!("{value:e}")] {
                prop_assert_eq!(decide(&filter, &format!(r#"{{"v":{spelling}}}"#)), expected);
            }
        }
    }

    #[test]
    fn looking_values_up_finds_what_a_scan_would(
        words in prop::collection::vec("[abc]{1,4}", 1..30),
        values in prop::collection::vec("[abc]{0,5}", 1..30),
    ) {
        let payload = json!({"v": values}).to_string();
        let operators = [
            ("exactly", (|value, word| value == word) as fn(&str, &str) -> bool),
            ("prefix", |value, word| value.starts_with(word)),
            ("suffix", |value, word| value.ends_with(word)),
        ];
        for (operator, passes) in operators {
            let named = |value: &String| words.iter().any(|word| passes(value, word));
            let one_of = filter(json!({"v": Vec::from_iter(words.iter().map(|word| json!({operator: word})))}));
            prop_assert_eq!(decide(&one_of, &payload), values.iter().any(named));
            let none_of = filter(json!({"v": [{"anything-but": {operator: words}}]}));
            prop_assert_eq!(decide(&none_of, &payload), !values.iter().all(named));
        }
    }

    #[test]
    fn a_damaged_payload_is_still_decided(payload in r#"([\[\]{}:,"\\a1e.-]|"a":){0,30}"#) {
        let filter = filter(json!({"a": {"a": [1], "b": [{"exists": false}]}}));
        prop_assert!(filter.matches(&Payload::new(&payload, 1)).is_some());
    }
}
