//! A failure stays with its own item: whatever is accepted reads back, and what cannot be read holds up nothing else.

use crate::prelude::*;
use hookledger_core::access::Actor;
use hookledger_local::cloud::{Call, Cloud, Reply};
use hookledger_local::network::{Lost, Network};
use hookledger_tests::damage::{Damage, Item};
use hookledger_tests::world::LOGS;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const MERCHANTS: [&str; 2] = ["isolated-a", "isolated-b"];
const LISTS: [&str; 12] = [
    "/webhook",
    "/webhook?merchant_id=isolated-a",
    "/webhook?is_actived=false",
    "/dispatch",
    "/dispatch?status=error",
    "/delivery",
    "/delivery?merchant_id=isolated-a",
    "/search?q=session-1",
    "/job",
    "/key",
    "/rejected",
    "/audit",
];
/// Kinds that only their own request reads, and that [`exercise`] does not make.
const NOT_READ: [&str; 3] = ["name", "pages", "tally"];

fn kind_of(item: &Item) -> String {
    let is_audit = item.table.contains("Audit");
    let prefix = item.key().split(['#', '_']).next().unwrap().to_owned();
    let is_part = prefix == "rej" && item.attributes["sk"]["S"] != "-";
    format!("{}{prefix}{}", if is_audit { "audit of " } else { "" }, if is_part { " part" } else { "" })
}

fn alarms_for(key: &str) -> usize {
    let logs = String::from_utf8_lossy(&LOGS.lock()).into_owned();
    assert!(!logs.contains(r#""message":"unreadable""#) || logs.contains(r#""Unreadable":1"#));
    logs.lines().filter(|line| line.contains(r#""message":"unreadable""#) && line.contains(key)).count()
}

struct Scene {
    w: World,
    /// Two of each merchant that deliver, with their paths at the receiver.
    hooks: Vec<(&'static str, Hook, String)>,
    shop: hookledger_tests::client::Client,
}

impl Scene {
    /// Has at least one item of every kind.
    async fn new() -> Self {
        let (w, mut hooks) = (World::start().await, Vec::new());
        for merchant in MERCHANTS {
            for controls in [json!({}), json!({"rate_limit": {"count": 1000, "per_seconds": 1}})] {
                let (path, mut settings) = (format!("/{merchant}/{}", hooks.len()), controls);
                settings["url"] = w.receiver.url(&path).into();
                w.receiver.statuses(&path, &[404, 200]);
                hooks.push((merchant, w.hook_with(merchant, settings).await, path));
            }
            w.switch(&w.hook(merchant).await, false).await;
        }
        let shop = w.key("shop", "merchant_admin", Some(MERCHANTS[0])).await;
        w.key("support", "viewer", None).await;
        w.enqueue(&["not an event", "nor this"]).await;
        let scene = Self { w, hooks, shop };
        scene.exercise("").await;
        scene
    }

    /// The ids on every list.
    async fn listed(&self) -> BTreeMap<&'static str, BTreeSet<String>> {
        let mut lists = BTreeMap::new();
        for list in LISTS {
            let id = |item: &Value| text(item.get("id").unwrap_or(&item["delivery_id"]));
            lists.insert(list, self.w.all(list).await.iter().map(id).collect());
        }
        lists
    }

    /// Delivers, recovers and repairs. Returns the paths that the new events did not reach.
    async fn exercise(&self, damaged: &str) -> Vec<String> {
        let w = &self.w;
        let before: Vec<_> = self.hooks.iter().map(|(.., path)| w.receiver.count(path)).collect();
        let paused = w.stack.pause().await;
        w.enqueue(&MERCHANTS.map(|id| json!({"merchant_id": id, "event": "t", "session_id": "session-1", "data": {}})))
            .await;
        drop(paused);
        w.advance(3).await;
        let unreached = self.hooks.iter().zip(before).filter(|((.., path), before)| w.receiver.count(path) == *before);
        let unreached = unreached.map(|((.., path), _)| path.clone()).collect();

        let mut jobs = Vec::new();
        for (_, hook, _) in self.hooks.iter().filter(|(_, hook, _)| hook.id != damaged) {
            jobs.push(w.post(&format!("/webhook/{}/recover", hook.id), "").await.expect(202));
        }
        w.finish_job(&jobs[0]).await;
        for job in jobs {
            assert_eq!(w.get(&format!("/job/{}", text(&job["id"]))).await.expect(200)["status"], "done");
        }
        let test = self.shop.post(&format!("/webhook/{}/test", self.hooks[0].1.id), "").await;
        assert!(test.status == 200 || test.json["code"] == "unreadable_item", "{}", test.text);
        w.stack.deployer.sweeper().repair(&Actor::system().grant().unwrap(), |_| {}).await.unwrap();
        w.get("/summary").await.expect(200);
        assert_eq!(w.get("/health").await.expect(200)["status"], "ok");
        unreached
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn one_unreadable_item_of_any_kind_leaves_the_others_working_and_raises_the_alarm() {
    let (scene, mut dice) = (Scene::new().await, StdRng::seed_from_u64(1));
    let (w, admin) = (&scene.w, hookledger_core::access::ApiKey::id_of(&scene.w.stack.admin_key).to_string());
    let kinds: BTreeSet<_> = w.items().await.iter().map(kind_of).collect();
    assert!(kinds.len() >= 17, "{kinds:?}");

    for kind in kinds {
        let mut items = w.items().await;
        items.retain(|item| kind_of(item) == kind && item.key() != admin);
        let item = &items[dice.random_range(0..items.len())];
        let damage = *[Damage::LaterFormat, Damage::CutDocument, Damage::OtherDocument, Damage::NotCompressed]
            .choose(&mut dice)
            .unwrap();
        let (key, case) = (item.key(), format!("{kind}, {damage:?}"));
        let (listed, alarms) = (scene.listed().await, alarms_for(&key));
        let damaged = item.damaged(damage);
        w.put_item(&if item.has_payload() { damaged.damaged(Damage::Payload) } else { damaged }).await;

        for (list, ids) in scene.listed().await {
            let lost: Vec<_> = listed[list].difference(&ids).collect();
            // These hold no facts of their own: they point at deliveries, which other lists still have.
            let pointed_at = match kind.as_str() {
                "journal" => ["/dispatch", "/delivery"].contains(&list),
                "mention" | "e" => list.starts_with("/search"),
                _ => false,
            };
            assert!(lost.len() <= if pointed_at { 4 } else { 1 }, "{case}: {list} lost {lost:?}");
        }
        let unreached = scene.exercise(&key).await;
        let own = |(merchant, hook, _): &&(&str, Hook, String)| {
            hook.id == key || kind == "merchant" && item.attributes.to_string().contains(merchant)
        };
        let own: Vec<_> = scene.hooks.iter().filter(own).map(|(.., path)| path.clone()).collect();
        assert_eq!(unreached, own, "{case}");
        assert!(alarms_for(&key) > alarms || NOT_READ.contains(&kind.as_str()), "{case}: no alarm");
        w.put_item(item).await;
    }
}

#[tokio::test]
async fn events_for_an_unreadable_webhook_are_routed_by_a_recovery_once_it_is_mended() {
    let w = World::start().await;
    let hook = w.hook_with("m", json!({"events": ["wanted"], "filter": {"n": [1]}})).await;
    let item = w.items().await.into_iter().find(|item| item.key() == hook.id).unwrap();
    w.put_item(&item.damaged(Damage::LaterFormat)).await;
    w.get(&format!("/webhook/{}", hook.id)).await.problem(500, "unreadable_item");
    for (id, event, n) in [("a", "wanted", 1), ("b", "wanted", 2), ("c", "other", 1)] {
        w.post("/event", json!({"merchant_id": "m", "id": id, "event": event, "data": {"n": n}})).await.expect(202);
    }
    assert_eq!(w.get("/event?merchant_id=m&id=a").await.expect(200)["routing"][0]["reason"], "undecided");

    w.put_item(&item).await;
    assert_has(&w.recover(&hook, json!({})).await, json!({"delivered": 1, "skipped": {"not_wanted": 2}}));
    assert_eq!(w.receiver.requests("/m")[0].json()["event_id"], "a");
    assert_has(&w.recover(&hook, json!({})).await, json!({"backfilled": 0, "skipped": {}}));
}

#[tokio::test]
async fn a_recovery_ends_although_one_of_its_deliveries_or_payloads_cannot_be_read() {
    let w = World::start().await;
    let hook = w.hook("m").await;
    w.switch(&hook, false).await;
    let event = |id| json!({"merchant_id": "m", "event": "t", "id": format!("event-{id}"), "data": {}});
    w.post("/event/batch", json!([1, 2, 3, 4, 5].map(event))).await.expect(202);
    w.switch(&hook, true).await;
    for (kind, id, damage) in [("dlv", "event-1", Damage::LaterFormat), ("e", "event-2", Damage::Payload)] {
        let mut items = w.items().await.into_iter();
        let item = items.find(|item| kind_of(item) == kind && item.attributes.to_string().contains(id)).unwrap();
        w.put_item(&item.damaged(damage)).await;
    }
    let job = w.recover(&hook, json!({})).await;
    assert_has(&job, json!({"status": "done", "delivered": 3, "waiting": 1, "skipped": {"unreadable": 1}}));
}

/// Text of up to `bytes` bytes, often exactly that long, of the characters that encodings treat specially.
fn awkward_text(dice: &mut StdRng, bytes: usize) -> String {
    let bytes = if dice.random_bool(0.3) { bytes } else { dice.random_range(1..=bytes.min(40)) };
    let mut text = String::from("x");
    while let Some(next) = ['a', 'é', '"', '\\', '/', ',', '%', '\u{2028}', '\u{ffff}', '𝄞', '\u{7f}'].choose(dice)
        && text.len() + next.len_utf8() <= bytes
    {
        text.push(*next);
    }
    text
}

fn any_settings(dice: &mut StdRng, url: &str) -> Value {
    let number: Value =
        serde_json::from_str(&format!("{}e{}", dice.random::<f64>(), dice.random_range(-300..300))).unwrap();
    let mut filter = json!({"n": [number, {"numeric": ["<", number]}], awkward_text(dice, 20): [""]});
    let padding = dice.random_range(4090..=4097usize).saturating_sub(filter.to_string().len() + r#","p":[""]"#.len());
    filter["p"] = json!(["p".repeat(padding)]);
    let settings = json!({
        "url": format!("{url}/{}?k=v", "p".repeat(*[1, 1900].choose(dice).unwrap())),
        "events": (0..dice.random_range(1..=100)).map(|_| awkward_text(dice, 50)).collect::<Vec<_>>(),
        "merchant_name": awkward_text(dice, 256),
        "description": awkward_text(dice, 2000),
        "external_id": awkward_text(dice, 256),
        "client_error_retries": dice.random_range(0..=4),
        "honor_retry_after": dice.random::<bool>(),
        "body": (["raw", "envelope"].choose(dice)),
        "rate_limit": {"count": dice.random_range(1..=1_000_000), "per_seconds": dice.random_range(1..=86_400)},
        "filter": filter,
        "headers": {"x-a": awkward_text(dice, 8000).replace('\u{7f}', "")},
        "oauth2": {"token_url": url, "client_id": awkward_text(dice, 256), "client_secret": awkward_text(dice, 2000)},
        "legacy_signature": {"style": "stripe", "secret": awkward_text(dice, 1024)},
    });
    let chosen = settings.as_object().unwrap().iter().filter(|(name, _)| *name == "url" || dice.random_bool(0.6));
    Value::Object(chosen.map(|(name, value)| (name.clone(), value.clone())).collect())
}

#[tokio::test]
async fn every_accepted_setting_reads_back() {
    let (w, mut dice, mut accepted) = (World::start().await, StdRng::seed_from_u64(1), 0);
    let path = format!("/webhook/{}", w.hook("m").await.id);
    for _ in 0..250 {
        let settings = any_settings(&mut dice, &w.receiver.url("/m"));
        let answer = w.patch(&path, &settings).await;
        if answer.status == 422 {
            continue;
        }
        accepted += 1;
        let (saved, read) = (answer.expect(200), w.get(&path).await.expect(200));
        assert_eq!(saved, read);
        for name in [
            "merchant_name",
            "description",
            "client_error_retries",
            "honor_retry_after",
            "body",
            "rate_limit",
            "filter",
        ] {
            let trimmed = settings[name].as_str().map_or(settings[name].clone(), |text| text.trim().into());
            assert!(settings[name].is_null() || read[name] == trimmed, "{name}: {} for {}", read[name], settings[name]);
        }
        // What is shown can be sent back, and changes nothing.
        let shown = ["url", "events", "filter", "headers", "rate_limit", "description", "external_id"];
        let shown: Value = shown.into_iter().map(|name| (name, read[name].clone())).collect();
        assert_eq!(w.patch(&path, shown).await.expect(200), read);
    }
    assert!(accepted >= 100, "only {accepted} were accepted");
}

/// Holds every call to Scheduler until it is let go.
struct StalledScheduler(tokio::sync::Semaphore);

#[async_trait::async_trait]
impl Network for StalledScheduler {
    async fn carry(&self, _: Option<Function>, call: Call, cloud: &Cloud) -> Result<Reply, Lost> {
        if call.service == "scheduler" {
            let _let_go = self.0.acquire().await;
        }
        Ok(cloud.handle(&call).await)
    }
}

#[tokio::test]
async fn a_result_does_not_wait_for_what_follows_from_another() {
    let scheduler = Arc::new(StalledScheduler(tokio::sync::Semaphore::new(0)));
    let w = World::with(|options| options.network = Some(scheduler.clone())).await;
    let gate = Gate::shut();
    w.receiver.answers("/m", vec![Answer::Status(503), Answer::Gated(gate.clone(), 200)]);
    w.hook("m").await;
    w.publish_many("m", 2).await;
    let until_one_is = async |status: &str| {
        let listed = async { while w.all(&format!("/dispatch?status={status}")).await.is_empty() {} };
        // Shorter than the SDK's three tries at Scheduler.
        tokio::time::timeout(std::time::Duration::from_secs(10), listed).await.expect(status);
    };
    until_one_is("error").await;
    gate.open();
    until_one_is("success").await;
    scheduler.0.close();
}

#[tokio::test]
async fn a_page_of_the_largest_webhooks_fits_in_lambdas_answer() {
    let w = World::start().await;
    let settings = json!({
        "description": "\u{1}".repeat(2000), "events": (0..20).map(|n| format!("{n}{}", "\"".repeat(140))).collect::<Vec<_>>(),
        "filter": {"a": ["\\".repeat(2000)]},
    });
    for _ in 0..200 {
        w.hook_with("m", settings.clone()).await;
    }
    assert_eq!(w.all("/webhook?limit=200").await.len(), 200);
}
