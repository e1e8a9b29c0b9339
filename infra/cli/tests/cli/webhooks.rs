//! A webhook's life, and each control.

use crate::prelude::*;
use hookledger_tests::{client::Response, receiver::Answer, world::World};
use hookledger_wire::requests::SETTINGS;
use std::collections::BTreeSet;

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

/// A value of one setting that is not its default, as each way of setting it spells it.
struct Example {
    name: &'static str,
    /// What the API takes, and a file to import.
    json: Value,
    flags: String,
    form: Vec<(&'static str, String)>,
    /// What the API shows afterwards.
    shown: Value,
}

impl Example {
    /// For a setting whose flag and form field have its own name.
    fn of(name: &'static str, json: Value) -> Self {
        let typed = json.as_str().map_or(json.to_string(), str::to_owned);
        let flags = format!("--{} '{typed}'", name.replace('_', "-"));
        Self { name, flags, form: vec![(name, typed)], shown: json.clone(), json }
    }

    fn typed(self, flags: &str, form: &[(&'static str, &str)]) -> Self {
        Self { flags: flags.into(), form: form.iter().map(|(name, text)| (*name, text.to_string())).collect(), ..self }
    }

    fn shown(self, shown: Value) -> Self {
        Self { shown, ..self }
    }
}

const SECRET: &str = "whsec_ZXZlcnkgc2V0dGluZywgaW4gZXZlcnkgd2F5";

fn examples(url: &str, token_url: &str) -> Vec<Example> {
    let client = json!({
        "token_url": token_url, "client_id": "me", "scope": null, "audience": null, "credentials_in_body": false,
    });
    vec![
        Example::of("merchant_id", json!("m")),
        Example::of("url", json!(url)),
        Example::of("secret", json!(SECRET)).shown(Value::Null),
        Example::of("events", json!(["a.*", "b"])).typed("--events a.*,b", &[("events", "a.*, b")]),
        Example::of("merchant_name", json!("Acme")),
        Example::of("description", json!("For orders")),
        Example::of("external_id", json!("ep_1")),
        Example::of("client_error_retries", json!(2)),
        Example::of("honor_retry_after", json!(true)),
        Example::of("body", json!("raw")),
        Example::of("filter", json!({"n": [1]})),
        Example::of("rate_limit", json!({"count": 5, "per_seconds": 60}))
            .typed("--rate-limit 5/m", &[("rate_count", "5"), ("rate_per_seconds", "60")]),
        Example::of("headers", json!({"x-team": "a"}))
            .typed("--header x-team:a", &[("headers", "x-team: a")])
            .shown(json!({"x-team": "***"})),
        Example::of("oauth2", json!({"token_url": token_url, "client_id": "me", "client_secret": "hush"}))
            .typed(
                &format!("--oauth2-token-url {token_url} --oauth2-client-id me --oauth2-client-secret hush"),
                &[("token_url", token_url), ("client_id", "me"), ("client_secret", "hush")],
            )
            .shown(client),
        Example::of("legacy_signature", json!({"style": "stripe", "secret": "old"}))
            .typed(
                "--legacy-signature stripe --legacy-secret old",
                &[("legacy_style", "stripe"), ("legacy_secret", "old")],
            )
            .shown(json!({"style": "stripe", "header": "stripe-signature"})),
    ]
}

#[tokio::test]
async fn every_setting_can_be_set_in_every_way() {
    let (w, cli) = start().await;
    let token = json!({"access_token": "tok", "token_type": "Bearer"}).to_string();
    w.receiver.answers("/token", vec![Answer::Full { status: 200, headers: vec![], body: token }]);
    let examples = examples(&w.receiver.url("/m"), &w.receiver.url("/token"));

    let document = w.get("/openapi.json").await.expect(200);
    let fields = document["components"]["schemas"]["WebhookSettings"]["properties"].as_object().unwrap();
    let fields: BTreeSet<_> = fields.keys().map(String::as_str).collect();
    assert_eq!(fields, SETTINGS.iter().map(|setting| setting.name).collect(), "each field needs a row in SETTINGS");
    assert_eq!(fields, examples.iter().map(|example| example.name).collect(), "each field needs an example");

    let json: Value = examples.iter().map(|example| (example.name, example.json.clone())).collect();
    let flags: Vec<_> = examples.iter().map(|example| example.flags.as_str()).collect();
    let form: Vec<_> = examples.iter().flat_map(|example| example.form.clone()).collect();
    let check_and_delete = async |way: &str| {
        let id = text(&w.all("/webhook").await[0]["id"]);
        // An update must leave alone what it does not name.
        let stored = cli.json(&format!("webhook update {id} --url {}", w.receiver.url("/m"))).await;
        for Example { name, shown, .. } in &examples {
            assert_eq!(&stored[name], shown, "`{name}`, set by {way}");
        }
        cli.json(&format!("webhook test {id}")).await;
        assert!(w.receiver.requests("/m").pop().unwrap().is_signed_by(SECRET), "`secret`, set by {way}");
        w.delete(&format!("/webhook/{id}")).await;
    };
    w.post("/webhook", &json).await.expect(201);
    check_and_delete("the API").await;
    create_in_console(&w, form).await;
    check_and_delete("the form").await;
    cli.feed("webhook import -", json.to_string()).await.exits(0);
    check_and_delete("import").await;
    cli.shows(&format!("webhook create {}", flags.join(" ")), &Vec::from_iter(fields.clone())).await;
    check_and_delete("flags").await;

    // What a new webhook lacks can be taken away again.
    let bare = w.webhook(&w.hook("bare").await).await;
    let id = text(&w.post("/webhook", &json).await.expect(201)["id"]);
    for name in fields.into_iter().filter(|name| bare.get(name) == Some(&Value::Null)) {
        let cleared = cli.json(&format!("webhook update {id} --clear {}", name.replace('_', "-"))).await;
        assert_eq!(cleared[name], Value::Null, "`{name}`, cleared");
    }
}

/// Signs in and fills in the form for a new webhook, which must have each of the `fields`.
async fn create_in_console(w: &World, mut fields: Vec<(&str, String)>) {
    let url = |page: &str| format!("{}/console/{page}", w.url);
    let post = |page: &str, fields: &[(&str, String)]| {
        let encoded = reqwest::Url::parse_with_params(&w.url, fields).unwrap();
        w.http.post(url(page)).header("origin", &w.url).body(encoded.query().unwrap().to_owned())
    };
    let admitted = Response::of(post("login", &[("key", w.stack.admin_key.clone())])).await;
    let cookie = admitted.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let page = Response::of(w.http.get(url("webhooks/new")).header("cookie", cookie)).await.text;
    for (name, _) in &fields {
        assert!(page.contains(&format!(r#"name="{name}""#)), "settings.html needs a field `{name}`");
    }
    let token = page.split_once(r#"name="form_token" value=""#).unwrap().1.split('"').next().unwrap();
    fields.push(("form_token", token.into()));
    let created = Response::of(post("webhooks/new", &fields).header("cookie", cookie)).await;
    assert_eq!(created.status, 200, "{}", created.text);
}
