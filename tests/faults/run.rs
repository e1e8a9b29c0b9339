//! One simulated stack with its merchants, and the calls that the scenario and the checks make.

use crate::sabotage::{Safeguard, Without};
use crate::subscribers::Subscribers;
use crate::weather::Weather;
use anyhow::{Result, bail, ensure};
use hookledger_core::time::{MINUTE, SECOND};
use hookledger_core::webhook::rate_limit::RateLimit;
use hookledger_local::{Options, Stack};
use hookledger_tests::client::text;
use hookledger_tests::faults::WatchedNetwork;
use parking_lot::Mutex;
use rand::{SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// Staff point webhooks only at the first of these, and merchants at either.
pub const HOSTS: [&str; 2] = ["example.com", "merchant.example.net"];
pub const STAFF_HEADER: &str = "x-staff";

pub struct Run {
    pub stack: Arc<Stack>,
    pub network: Arc<WatchedNetwork>,
    pub subscribers: Arc<Subscribers>,
    pub weather: Arc<Mutex<Weather>>,
    /// The webhooks of the merchant `shop` as they were created. Staff and the merchant meddle with them.
    pub shop: Vec<Value>,
    pub shop_key: String,
    /// The only webhook of the merchant `dead`. It fails until the end, and only a reactivation changes it.
    pub dead: String,
    /// Merchant and number of each event that was acknowledged.
    pub accepted: Vec<(&'static str, u64)>,
    /// For each row, the replays that were acknowledged and those whose answer was lost.
    pub replays: HashMap<String, (usize, usize)>,
    /// The webhooks whose rate limit may at some time have been one higher than at first.
    pub limit_raised: HashSet<String>,
    pub published: u64,
    pub dice: StdRng,
}

impl Run {
    pub async fn set_up(seed: u64, without: Option<Safeguard>) -> Result<Self> {
        let mut dice = StdRng::seed_from_u64(seed);
        let (subscribers, network) = (Arc::new(Subscribers::new(dice.fork())), Arc::new(WatchedNetwork::default()));
        let max_delay = ["0", "59", "59", "900"].choose(&mut dice).unwrap().to_string();
        let stack = Stack::start(Options {
            parameters: [("QueueDelayMaxSeconds".into(), max_delay)].into(),
            network: Some(Arc::new(Without(without, network.clone()))),
            simulated: Some(subscribers.clone()),
            ..Options::default()
        })
        .await?;
        subscribers.cloud.get_or_init(|| stack.cloud.clone());
        let weather = Arc::new(Mutex::new(Weather::new(dice.fork())));
        let (shop, shop_key, dead, accepted, replays, limit_raised) = Default::default();
        let mut run = Self {
            stack,
            network,
            subscribers,
            weather,
            shop,
            shop_key,
            dead,
            accepted,
            replays,
            limit_raised,
            published: 0,
            dice,
        };

        let oauth2 = json!({"token_url": "https://auth.example.com/token", "client_id": "c", "client_secret": "s"});
        let controls = [
            json!({"legacy_signature": {"style": "stripe", "secret": "old"}}),
            json!({"client_error_retries": 2, "honor_retry_after": true}),
            json!({"rate_limit": RateLimit { count: 3, per_seconds: 60 }}),
            json!({"rate_limit": RateLimit { count: 1, per_seconds: 1 }, "oauth2": oauth2}),
            json!({"filter": {"even": [true]}, "headers": {STAFF_HEADER: "k"}}),
            json!({"oauth2": oauth2}),
        ];
        for path in ["flaky", *["flaky", "healthy"].choose(&mut run.dice).unwrap()] {
            let settings = controls.choose(&mut run.dice).unwrap().clone();
            run.shop.push(run.create("shop", path, settings).await?);
        }
        let dead_path = *["gone", "gone", "down"].choose(&mut run.dice).unwrap();
        run.dead = text(&run.create("dead", dead_path, json!({})).await?["id"]);
        run.create("_operations", "healthy", json!({"events": ["webhook.*", "recover.*", "delivery.undeliverable"]}))
            .await?;
        let key = json!({"name": "shop", "role": "merchant_admin", "merchant_id": "shop"});
        run.shop_key = text(&run.must("POST", "/key", key).await?["key"]);
        Ok(run)
    }

    async fn create(&self, merchant: &str, path: &str, mut settings: Value) -> Result<Value> {
        (settings["merchant_id"], settings["url"]) = (merchant.into(), format!("https://{}/{path}", HOSTS[0]).into());
        self.must("POST", "/webhook", settings).await
    }

    /// As the admin.
    pub async fn call(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        self.call_as(&self.stack.admin_key, method, path, body).await
    }

    pub async fn call_as(&self, key: &str, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = http::Request::builder().method(method).uri(format!("{}{path}", hookledger_wire::BASE_PATH));
        let request = request.header("authorization", format!("Bearer {key}")).body(body.to_string().into());
        let (head, body) = self.stack.request(request.unwrap()).await.into_parts();
        (
            head.status.as_u16(),
            serde_json::from_slice(&axum::body::to_bytes(body, usize::MAX).await.unwrap()).unwrap_or_default(),
        )
    }

    pub async fn must(&self, method: &str, path: &str, body: Value) -> Result<Value> {
        let (status, answer) = self.call(method, path, body).await;
        ensure!(status < 300, "{method} {path}: {answer}");
        Ok(answer)
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.must("GET", path, json!({})).await
    }

    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(next) = cursor {
            let mut page = self
                .get(&format!("{path}{}limit=200&cursor={next}", if path.contains('?') { '&' } else { '?' }))
                .await?;
            items.append(page["data"].as_array_mut().unwrap());
            cursor = page["next_cursor"].as_str().map(Into::into);
        }
        Ok(items)
    }

    /// Goes from wake-up to wake-up, until a sweep a long time after the last finds nothing.
    pub async fn calm(&self) -> Result<()> {
        let (cloud, mut quiet_sweeps) = (&self.stack.cloud, 0);
        for _ in 0..3000 {
            self.stack.settle().await;
            if let Some(next) = cloud.next_wake_up() {
                self.stack.jump(next.since(cloud.now()).max(30 * SECOND)).await?;
                quiet_sweeps = 0;
            } else if quiet_sweeps < 2 {
                self.stack.advance(70 * MINUTE).await?;
                quiet_sweeps += 1;
            } else {
                return Ok(());
            }
        }
        bail!("the stack never came to rest")
    }
}
