//! Editing a webhook while others do, and what the fields of its form mean.

use crate::prelude::*;
use crate::visitor::OpenForm;
use hookledger_tests::world::Hook;
use serde_json::Value;

struct Editing {
    w: World,
    hook: Hook,
    admin: Visitor,
    action: String,
}

impl Editing {
    async fn of(settings: Value) -> Self {
        let w = World::start().await;
        let (hook, admin) = (w.hook_with(MERCHANT, settings).await, Visitor::admin(&w).await);
        Self { action: format!("/console/webhooks/{}/edit", hook.id), w, hook, admin }
    }

    async fn open(&self) -> OpenForm {
        self.admin.open_form(&self.action).await
    }

    async fn save(&self, form: &OpenForm, changes: &[(&str, &str)]) -> Response {
        self.admin.send_form(&form.with(changes)).await
    }

    async fn colleague_sets(&self, settings: Value) {
        self.w.patch(&format!("/webhook/{}", self.hook.id), settings).await.expect(200);
    }

    async fn stores(&self, expected: Value) {
        assert_has(&self.w.webhook(&self.hook).await, expected);
    }

    async fn sends_headers(&self, expected: &[(&str, &str)]) {
        self.w.deliver(MERCHANT).await;
        let sent = self.w.receiver.requests("/acme").pop().unwrap();
        let actual: Vec<_> = expected.iter().map(|(name, _)| (*name, sent.header(name))).collect();
        assert_eq!(actual, expected);
    }
}

#[tokio::test]
async fn an_edit_keeps_what_a_colleague_changed_meanwhile() {
    let e = Editing::of(json!({"description": "one\rtwo\r\nthree"})).await;
    let form = e.open().await;
    let limit = json!({"count": 10, "per_seconds": 1});
    e.colleague_sets(json!({"headers": {"x-theirs": "secret"}, "rate_limit": limit, "description": "theirs"})).await;
    e.save(&form, &[("merchant_name", "Acme")]).await.redirect();
    e.stores(json!({"merchant_name": "Acme", "rate_limit": limit, "description": "theirs"})).await;
    e.sends_headers(&[("x-theirs", "secret")]).await;
}

#[tokio::test]
async fn headers_are_merged_one_by_one() {
    let e = Editing::of(json!({"headers": {"x-kept": "1", "x-i-delete": "2", "x-they-delete": "3"}})).await;
    let form = e.open().await;
    e.colleague_sets(json!({"headers": {"x-kept": "new", "x-i-delete": "***", "x-theirs": "4"}})).await;
    e.save(&form, &[("headers", "X-Kept: ***\r\nx-they-delete: ***\r\nx-mine: 5")]).await.redirect();
    e.stores(json!({"headers": {"x-kept": "***", "x-theirs": "***", "x-mine": "***"}})).await;
    e.sends_headers(&[("x-kept", "new"), ("x-theirs", "4"), ("x-mine", "5")]).await;
}

#[tokio::test]
async fn a_clash_is_refused_with_the_typed_text_and_can_be_overruled() {
    let e = Editing::of(json!({})).await;
    let form = e.open().await;
    e.colleague_sets(json!({"events": ["their.type"], "description": "theirs", "merchant_name": "Same"})).await;
    let refused = e.save(&form, &[("events", "my.type"), ("merchant_name", "Same"), ("external_id", "mine")]).await;
    refused.shows(409, &["nothing was saved", "<dt>Events</dt>", "their.type"]).lacks(&["<dt>Merchant name"]);
    e.stores(json!({"events": ["their.type"], "external_id": null})).await;

    let kept = OpenForm::on(&refused, &e.action);
    assert_eq!(kept.value("events"), "my.type");
    e.save(&kept, &[]).await.redirect();
    e.stores(json!({"events": ["my.type"], "description": "theirs", "external_id": "mine"})).await;
}

#[tokio::test]
async fn a_change_to_a_hidden_value_clashes_too() {
    let e = Editing::of(json!({})).await;
    let url = |key| e.w.receiver.url(&format!("/acme?key={key}"));
    e.colleague_sets(json!({"url": url("old"), "headers": {"x-key": "old"}})).await;
    let form = e.open().await;
    e.colleague_sets(json!({"url": url("THEIRS"), "headers": {"x-key": "THEIRS"}})).await;
    for change in [("url", &*url("MINE")), ("headers", "x-key: MINE"), ("headers", "")] {
        e.save(&form, &[change]).await.shows(409, &["nothing was saved"]).lacks(&["THEIRS", "MINE"]);
    }
    e.sends_headers(&[("x-key", "THEIRS")]).await;
}

#[tokio::test]
async fn two_edits_at_once_both_keep_their_header() {
    let e = Editing::of(json!({})).await;
    let (one, two) = (e.open().await, e.open().await);
    tokio::join!(e.save(&one, &[("headers", "x-one: 1")]), e.save(&two, &[("headers", "x-two: 2")]));
    e.sends_headers(&[("x-one", "1"), ("x-two", "2")]).await;
}

#[tokio::test]
async fn going_back_to_a_saved_form_continues_from_what_it_saved() {
    let e = Editing::of(json!({"merchant_name": "First"})).await;
    let form = e.open().await;
    e.colleague_sets(json!({"description": "theirs"})).await;
    for name in ["Second", "Third", "First"] {
        e.save(&form, &[("merchant_name", name)]).await.redirect();
        e.stores(json!({"merchant_name": name, "description": "theirs"})).await;
    }
    e.save(&form, &[("merchant_name", "Second")]).await.shows(409, &["nothing was done now"]);
}

#[tokio::test]
async fn commas_separate_events_unless_a_stored_type_holds_them() {
    let e = Editing::of(json!({"events": ["paid, in full"]})).await;
    for (typed, stored) in [
        ("paid, in full\r\nrefund", json!(["paid, in full", "refund"])),
        ("refund,paid, in full , a.*", json!(["refund", "paid, in full", "a.*"])),
        ("paid, in fuller", json!(["paid", "in fuller"])),
        (" invoice.paid, order.created,\r\n,é.x ", json!(["invoice.paid", "order.created", "é.x"])),
    ] {
        e.save(&e.open().await, &[("events", typed)]).await.redirect();
        e.stores(json!({"events": stored})).await;
    }
}

#[tokio::test]
async fn no_half_filled_section_is_dropped() {
    let e = Editing::of(json!({})).await;
    let create = e.admin.open_form("/console/webhooks/new").await;
    let forms = [e.open().await, create.with(&[("merchant_id", "m"), ("url", &e.w.receiver.url("/m"))])];
    for (typed, missing) in [
        (("client_id", "c"), "“Token URL”"),
        (("scope", "send"), "“Token URL”"),
        (("audience", "a"), "“Token URL”"),
        (("credentials_in_body", "true"), "“Token URL”"),
        (("token_url", "https://auth.test/"), "“Client id”"),
        (("legacy_header", "x-signature"), "“Extra signature, in the style of”"),
        (("legacy_style", "github"), "“The old secret”"),
        (("rate_per_seconds", "5"), "“At most this many requests”"),
    ] {
        for form in &forms {
            e.save(form, &[typed]).await.shows(422, &[&format!("{missing} is needed")]);
        }
    }
}

#[tokio::test]
async fn oauth_goes_off_only_when_its_token_url_is_emptied_on_purpose() {
    let client = json!({"token_url": "https://auth.test/", "client_id": "c", "client_secret": "s"});
    let e = Editing::of(json!({"oauth2": client})).await;
    let refused = e.save(&e.open().await, &[("token_url", "https://auth.test/?key=SECRET")]).await;
    refused.shows(422, &["“Client secret” is needed"]).lacks(&["SECRET"]);
    e.save(&OpenForm::on(&refused, &e.action), &[]).await.shows(422, &[]);
    e.save(&e.open().await, &[("token_url", ""), ("scope", "new")]).await.shows(422, &["“Token URL” is needed"]);
    e.save(&e.open().await, &[("token_url", "")]).await.redirect();
    e.stores(json!({"oauth2": null})).await;
}

#[tokio::test]
async fn a_merchant_moves_its_url_by_removing_what_staff_set() {
    let client = json!({"token_url": "https://auth.test/", "client_id": "c", "client_secret": "s"});
    let e = Editing::of(json!({"oauth2": client, "headers": {"x-key": "staff", "x-other": "staff"}})).await;
    let merchant = Visitor::with_role(&e.w, "merchant_admin").await;
    let action = e.action.replace("/console", "/portal");
    let refused = merchant.send_form(&merchant.open_form(&action).await.with(&[("url", "https://moved.test/")])).await;
    refused.shows(409, &[]).lacks(&["<code>headers", "<code>oauth2", "<code>url"]);
    let form = OpenForm::on(&refused, &action).with(&[("headers", "x-key: mine"), ("token_url", "")]);
    merchant.send_form(&form).await.redirect();
    e.stores(json!({"url": "https://moved.test/", "oauth2": null, "headers": {"x-key": "***"}})).await;
}

#[tokio::test]
async fn a_secret_that_was_typed_into_a_refused_form_must_be_typed_again() {
    let e = Editing::of(json!({})).await;
    let required = r#"name="client_secret" type="password" autocomplete="new-password" required"#;
    e.save(&e.open().await, &[("client_secret", "new")]).await.shows(422, &[required, "was not kept"]);
    e.save(&e.open().await, &[("rate_count", "x")]).await.lacks(&[required, "was not kept"]);
}
