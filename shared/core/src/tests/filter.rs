use crate::filter::{Filter, Payload};
use serde_json::json;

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
fn what_is_not_supported_is_refused_by_name() {
    let deep = (0..20).fold(json!({"a": [1]}), |inner, _| json!({"a": inner}));
    let cases = [
        (json!({"a": [{"wildcard": "x*"}]}), "`wildcard` is not supported"),
        (json!({"a": [{"anything-but": {"cidr": "x"}}]}), "`cidr` is not supported"),
        (json!({"a": [{"numeric": ["!=", 1]}]}), "`numeric`"),
        (json!({"a": [{"exists": "yes"}]}), "`exists`"),
        (json!({"a": [{"prefix": 1}]}), "`prefix`"),
        (json!({"a": [{"prefix": {"equals-ignore-case": "x", "more": []}}]}), "`prefix`"),
        (json!({"a": []}), "list of values"),
        (json!({"$or": {"a": [1]}}), "`$or`"),
        (json!({}), "empty"),
        (json!([]), "object"),
        (json!({"a": ["x".repeat(5000)]}), "4096"),
        (deep, "deeper"),
    ];
    for (pattern, cause) in cases {
        assert!(Filter::try_from(pattern).unwrap_err().contains(cause), "{cause}");
    }
}
