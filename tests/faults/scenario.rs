//! Publishers and operators at work while faults strike, and then a calm in which everything must finish.

use crate::sabotage::{Safeguard, Without};
use crate::subscribers::Subscribers;
use anyhow::{Result, bail, ensure};
use futures::future::join_all;
use hookledger_core::time::{HOUR, MINUTE, SECOND};
use hookledger_local::{Options, Stack};
use hookledger_tests::client::text;
use hookledger_tests::faults::{Fault, WatchedNetwork};
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use std::{sync::Arc, time::Duration};

pub const LIMIT: (usize, Duration) = (3, Duration::from_secs(60));

pub struct Run {
    pub stack: Arc<Stack>,
    pub network: Arc<WatchedNetwork>,
    pub subscribers: Arc<Subscribers>,
    pub faults: Arc<Mutex<BTreeMap<Fault, usize>>>,
    /// The webhooks of the merchant `shop`, which operators meddle with.
    pub shop: Vec<Value>,
    /// The only webhook of the merchant `dead`. It always fails, and nobody changes it.
    pub dead: String,
    /// Merchant and number of each event that was acknowledged.
    pub accepted: Vec<(&'static str, u64)>,
    /// For each row, the replays that were acknowledged and those whose answer was lost.
    pub replays: HashMap<String, (usize, usize)>,
    published: u64,
    dice: StdRng,
}

impl Run {
    pub async fn play(seed: u64, without: Option<Safeguard>) -> Result<Self> {
        let mut run = Self::set_up(seed, without).await?;
        let (mut dice, faults) = (run.dice.fork(), run.faults.clone());
        let rate = *[0.02, 0.1, 0.25].choose(&mut dice).unwrap();
        run.network.plan(move |_, call| {
            let fitting: Vec<_> = Fault::ALL.into_iter().filter(|fault| fault.fits(call)).collect();
            let fault = dice.random_bool(rate).then(|| *fitting.choose(&mut dice).unwrap());
            fault.inspect(|fault| *faults.lock().entry(*fault).or_default() += 1)
        });
        let actions = if seed.is_multiple_of(5) { 20..45 } else { 6..16 };
        for _ in 0..run.dice.random_range(actions) {
            run.act().await?;
            tokio::time::sleep(Duration::from_millis(run.dice.random_range(0..800))).await;
        }
        run.network.heal();
        run.calm().await?;
        run.recover_what_was_missed().await?;
        Ok(run)
    }

    async fn set_up(seed: u64, without: Option<Safeguard>) -> Result<Self> {
        let mut dice = StdRng::seed_from_u64(seed);
        let subscribers =
            Arc::new(Subscribers { dice: dice.fork().into(), seen: Mutex::default(), cloud: Default::default() });
        let network = Arc::new(WatchedNetwork::default());
        let stack = Stack::start(Options {
            parameters: [(
                "QueueDelayMaxSeconds".into(),
                ["0", "59", "59", "900"].choose(&mut dice).unwrap().to_string(),
            )]
            .into(),
            network: Some(Arc::new(Without(without, network.clone()))),
            simulated: Some(subscribers.clone()),
            ..Options::default()
        })
        .await?;
        subscribers.cloud.get_or_init(|| stack.cloud.clone());
        let (faults, shop, dead, accepted, replays) = Default::default();
        let mut run = Self { stack, network, subscribers, faults, shop, dead, accepted, replays, published: 0, dice };

        let controls = [
            json!({}),
            json!({"client_error_retries": 2, "honor_retry_after": true}),
            json!({"rate_limit": {"count": LIMIT.0, "per_seconds": LIMIT.1.as_secs()}}),
            json!({"filter": {"even": [true]}, "headers": {"x-key": "k"}}),
            json!({"oauth2": {"token_url": "https://auth.example.com/token", "client_id": "c", "client_secret": "s"}}),
        ];
        for path in ["flaky", *["flaky", "healthy"].choose(&mut run.dice).unwrap()] {
            let settings = controls.choose(&mut run.dice).unwrap().clone();
            run.shop.push(run.create("shop", path, settings).await?);
        }
        let dead_path = *["gone", "gone", "down"].choose(&mut run.dice).unwrap();
        run.dead = text(&run.create("dead", dead_path, json!({})).await?["id"]);
        run.create("_operations", "healthy", json!({"events": ["webhook.*", "recover.*", "delivery.undeliverable"]}))
            .await?;
        Ok(run)
    }

    async fn create(&self, merchant: &str, path: &str, mut settings: Value) -> Result<Value> {
        (settings["merchant_id"], settings["url"]) = (merchant.into(), format!("https://example.com/{path}").into());
        self.must("POST", "/webhook", settings).await
    }

    async fn call(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = http::Request::builder().method(method).uri(format!("{}{path}", hookledger_wire::BASE_PATH));
        let request =
            request.header("authorization", format!("Bearer {}", self.stack.admin_key)).body(body.to_string().into());
        let (head, body) = self.stack.request(request.unwrap()).await.into_parts();
        (
            head.status.as_u16(),
            serde_json::from_slice(&axum::body::to_bytes(body, usize::MAX).await.unwrap()).unwrap_or_default(),
        )
    }

    async fn must(&self, method: &str, path: &str, body: Value) -> Result<Value> {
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
            let mut page = self.get(&format!("{path}?limit=200&cursor={next}")).await?;
            items.append(page["data"].as_array_mut().unwrap());
            cursor = page["next_cursor"].as_str().map(Into::into);
        }
        Ok(items)
    }

    async fn act(&mut self) -> Result<()> {
        let webhook = format!("/webhook/{}", text(&self.shop.choose(&mut self.dice).unwrap()["id"]));
        match self.dice.random_range(0..20) {
            0..4 => self.publish("shop", 3).await?,
            4 => self.publish("dead", 16).await?,
            5..10 => self.replay().await,
            10 => drop(self.call("PATCH", &format!("{webhook}/active"), json!({"is_actived": false})).await),
            11..13 => drop(self.call("PATCH", &format!("{webhook}/active"), json!({"is_actived": true})).await),
            13 => drop(self.call("POST", &format!("{webhook}/rotate-secret"), json!({})).await),
            14 => drop(self.call("POST", &format!("{webhook}/recover"), json!({"rate_per_second": 2})).await),
            _ => {
                self.stack
                    .jump(*[7 * SECOND, MINUTE, 4 * MINUTE, 31 * MINUTE, 9 * HOUR].choose(&mut self.dice).unwrap())
                    .await?;
                let _may_fail = self.stack.sweep().await;
            }
        }
        Ok(())
    }

    async fn publish(&mut self, merchant: &'static str, most: u64) -> Result<()> {
        let numbers = self.published..self.published + self.dice.random_range(1..=most);
        self.published = numbers.end;
        let event = |n: u64| json!({"merchant_id": merchant, "event": "t", "id": n, "data": {"n": n, "even": n.is_multiple_of(2)}});
        let events: Vec<_> = numbers.clone().map(event).collect();
        // Publishers repeat themselves, by either way in.
        for _ in 0..self.dice.random_range(1..=2) {
            if self.dice.random_bool(0.5) {
                let (_, results) = self.call("POST", "/event/batch", json!(events)).await;
                let acknowledged = numbers.clone().enumerate().filter(|(at, _)| results["data"][at]["id"].is_string());
                self.accepted.extend(acknowledged.map(|(_, n)| (merchant, n)));
            } else {
                let queues = &self.stack.cloud.queues;
                let queue = queues.get(self.stack.ingest_queue_url()).unwrap();
                queues.send(
                    events
                        .iter()
                        .map(|event| queues.message(queue, event.to_string().into(), "", Duration::ZERO, 0))
                        .collect(),
                )?;
                self.accepted.extend(numbers.clone().map(|n| (merchant, n)));
            }
        }
        Ok(())
    }

    /// Several operators at once, mostly on the oldest rows, so that they reach the cap.
    async fn replay(&mut self) {
        let row = {
            let seen = self.subscribers.seen.lock();
            seen[..seen.len().min(3)].choose(&mut self.dice).map(|post| post.id.clone())
        };
        let Some(row) = row else { return };
        let mut body = json!({"reason": "endpoint_fixed", "confirm_duplicate": true, "confirm_early": true});
        if self.dice.random_bool(0.3) {
            body["approval_id"] =
                self.call("POST", &format!("/dispatch/{row}/approval"), json!({"reason": "r"})).await.1["id"].take();
        }
        let (path, operators) = (format!("/dispatch/{row}/replay"), self.dice.random_range(1..=3));
        let answers = join_all((0..operators).map(|_| self.call("POST", &path, body.clone()))).await;
        let (acknowledged, unknown) = self.replays.entry(row).or_default();
        *acknowledged += answers.iter().filter(|(status, _)| *status == 202).count();
        *unknown += answers.iter().filter(|(status, _)| *status >= 500).count();
    }

    /// Goes from wake-up to wake-up, until a sweep a long time after the last finds nothing.
    async fn calm(&self) -> Result<()> {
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

    async fn recover_what_was_missed(&self) -> Result<()> {
        for webhook in &self.shop {
            let path = format!("/webhook/{}", text(&webhook["id"]));
            let switched_off =
                self.get(&format!("/audit?action=webhook.disabled&webhook_id={}", text(&webhook["id"]))).await?;
            if switched_off["data"][0].is_null() {
                continue;
            }
            // A job stops after twenty straight failures, and is then run again.
            for _ in 0..10 {
                self.must("PATCH", &format!("{path}/active"), json!({"is_actived": true})).await?;
                let job = self.must("POST", &format!("{path}/recover"), json!({})).await?;
                self.calm().await?;
                if self.get(&format!("/job/{}", text(&job["id"]))).await?["status"] == "done" {
                    break;
                }
            }
        }
        Ok(())
    }
}
