//! A webhook's life, and each control.

use crate::prelude::*;
use hookledger_tests::receiver::Answer;

#[tokio::test]
async fn a_webhook_is_created_changed_tested_rotated_and_deleted() {
    let (w, cli) = start().await;
    let url = w.receiver.url("/m");
    let created = cli.json(&format!("webhook create --merchant m --url {url} --events a.*,b --description old")).await;
    let id = text(&created["id"]);
    assert!(!cli.shows(&format!("webhook show {id}"), &[&url, "a.*, b"]).await.contains("whsec_"));
    let changed = cli.json(&format!("webhook update {id} --merchant-name Acme --clear description")).await;
    assert_has(&changed, json!({"merchant_name": "Acme", "description": null, "events": ["a.*", "b"]}));

    let rotated = cli.shows(&format!("webhook rotate-secret {id} --grace-seconds 0"), &["whsec_"]).await;
    w.receiver.statuses("/m", &[200, 503]);
    cli.shows(&format!("webhook test {id} --event ping --data '[1, 2.50]'"), &["200"]).await;
    let request = w.receiver.requests("/m").remove(0);
    assert!(request.is_signed_by(rotated.trim()) && !request.is_signed_by(&text(&created["secret"])));
    assert!(request.body.ends_with(r#""data":[1, 2.50]}"#), "{}", request.body);
    cli.fails(&format!("webhook test {id}"), 1, "the test failed: 5xx").await;

    assert_eq!(cli.json(&format!("webhook disable {id}")).await["disabled_reason"], "manual");
    cli.shows("webhook list --active", &["(none)"]).await;
    cli.shows("webhook list --active false --merchant m --disabled-reason manual", &[&id]).await;
    assert_eq!(cli.json(&format!("webhook activate {id}")).await["is_actived"], true);
    cli.shows(&format!("webhook delete {id}"), &["Deleted"]).await;
    cli.fails(&format!("webhook get {id}"), 4, "not_found").await;
}

#[tokio::test]
async fn each_control_is_set_takes_effect_and_is_cleared() {
    let (w, cli) = start().await;
    let token = r#"{"access_token":"tok","token_type":"Bearer","expires_in":3600}"#;
    w.receiver.answers("/token", vec![Answer::Full { status: 200, headers: vec![], body: token.into() }]);
    let (url, token_url) = (w.receiver.url("/m"), w.receiver.url("/token"));
    let line = format!(
        r#"webhook create --json --merchant m --url {url} --rate-limit 100/5m --honor-retry-after --body raw
           --client-error-retries 2 --filter '{{"n":[1]}}' --header 'X-Team: a:b' --legacy-signature github
           --legacy-secret old --oauth2-token-url {token_url} --oauth2-client-id me --oauth2-client-secret @-
           --oauth2-scope hooks --oauth2-credentials-in-body"#
    );
    let created = cli.feed(&line, "hush\n").await.exits(0).json();
    let limit = json!({"count": 100, "per_seconds": 300});
    assert_has(&created, json!({"rate_limit": limit, "honor_retry_after": true, "client_error_retries": 2}));
    cli.json(r#"event publish --merchant m --event e --id other --data {"n":2}"#).await;
    w.deliver("m").await;
    cli.shows("event get other --merchant m", &["filtered"]).await;
    let [request] = &w.receiver.requests("/m")[..] else { panic!("expected one request") };
    assert_eq!(
        [&request.body, request.header("x-team"), request.header("authorization")],
        [r#"{"n":1}"#, "a:b", "Bearer tok"]
    );
    assert!(request.header("x-hub-signature-256").starts_with("sha256="));
    let form = w.receiver.requests("/token").remove(0).body;
    assert!(
        ["client_secret=hush", "scope=hooks"].iter().all(|pair| form.split('&').any(|sent| sent == *pair)),
        "{form}"
    );

    let clear = "--clear rate-limit,filter,headers,oauth2,legacy-signature --honor-retry-after false --body envelope";
    assert_has(
        &cli.json(&format!("webhook update {} {clear}", text(&created["id"]))).await,
        json!({
            "rate_limit": null, "filter": null, "headers": null, "oauth2": null, "legacy_signature": null,
            "honor_retry_after": false, "body": "envelope", "client_error_retries": 2,
        }),
    );
}

#[tokio::test]
async fn bad_settings_are_refused_by_name() {
    let (w, cli) = start().await;
    let hook = w.hook("m").await;
    let table = [
        ("", 2, "name a setting"),
        ("--rate-limit fast", 2, "such as 10/s"),
        ("--rate-limit 0/s", 2, "from 1 to"),
        ("--rate-limit 1/s --clear rate-limit", 2, "both set and cleared"),
        ("--filter {", 2, "not valid JSON"),
        ("--filter @no-such-file", 2, "cannot read no-such-file"),
        (r#"--filter {"a":[{"regex":"x"}]}"#, 1, "`filter`"),
        ("--header nocolon", 2, "Name: value"),
        ("-H a:1 -H a:2", 2, "twice"),
        ("--header Host:x", 1, "reserved"),
        ("--oauth2-scope x", 2, "--oauth2-token-url"),
        ("--legacy-signature stripe", 2, "--legacy-secret"),
        ("--client-error-retries 9", 1, "from 0 to 4"),
    ];
    for (flags, code, part) in table {
        cli.fails(&format!("webhook update {} {flags}", hook.id), code, part).await;
    }
    cli.fails("webhook create --merchant m", 2, "--url").await;
}
