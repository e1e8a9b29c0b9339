//! A running stack with a subscriber, and the steps that most tests take.

use crate::client::{Client, text};
use crate::faults::WatchedNetwork;
use crate::receiver::Receiver;
use aws_sdk_sqs::types::SendMessageBatchRequestEntry;
use hookledger_local::cloud::{Meter, queue::Queue};
use hookledger_local::prices::Units;
use hookledger_local::template::{STACK, physical_name};
use hookledger_local::{Options, Stack};
use hookledger_runtime::logs::{self, JsonLines, Line};
use hookledger_transport::Lookup;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{collections::HashMap, io, net::IpAddr, ops::Deref, sync::Arc, time::Duration};

/// Everything that any stack in this process has logged.
pub static LOGS: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// Knows only the names that a test gave it, so no lookup leaves the machine.
#[derive(Default)]
pub struct FakeDns(Mutex<HashMap<String, IpAddr>>);

impl FakeDns {
    pub fn point_at_loopback(&self, name: &str, last_octet: u8) {
        self.0.lock().insert(name.into(), [127, 0, 0, last_octet].into());
    }
}

#[async_trait::async_trait]
impl Lookup for FakeDns {
    async fn addresses(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        self.0.lock().get(host).map(|address| vec![*address]).ok_or(io::ErrorKind::NotFound.into())
    }
}

pub struct Hook {
    pub id: String,
    pub secret: String,
}

/// Calls the API as the admin. When dropped, it fails the test if a function made a call that AWS would refuse.
pub struct World {
    pub stack: Arc<Stack>,
    pub receiver: Arc<Receiver>,
    pub network: Arc<WatchedNetwork>,
    pub dns: Arc<FakeDns>,
    admin: Client,
}

impl Deref for World {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.admin
    }
}

impl World {
    pub async fn start() -> Self {
        Self::with(|_| {}).await
    }

    pub async fn with_parameter(name: &str, value: &str) -> Self {
        Self::with(|options| drop(options.parameters.insert(name.into(), value.into()))).await
    }

    /// Staff may aim webhooks at `networks`, and merchants at no private network.
    pub async fn with_networks(networks: &str) -> Self {
        Self::with(|options| options.parameters = [("AllowedNetworks".into(), networks.into())].into()).await
    }

    pub async fn with(adjust: impl FnOnce(&mut Options)) -> Self {
        logs::install(JsonLines::new(STACK, |line: &Line| {
            Meter::logged(line.to_json().len());
            LOGS.lock().extend(line.to_json());
        }));
        let (network, dns) = (Arc::new(WatchedNetwork::default()), Arc::new(FakeDns::default()));
        let parameters = ["AllowedNetworks", "MerchantNetworks"].map(|name| (name.into(), "127.0.0.0/8".into())).into();
        let mut options =
            Options { parameters, network: Some(network.clone()), lookup: Some(dns.clone()), ..Options::default() };
        adjust(&mut options);
        let stack = Stack::start(options).await.unwrap();
        Self {
            admin: Client::new(&stack.url, Some(&stack.admin_key)),
            receiver: Receiver::start(false).await,
            stack,
            network,
            dns,
        }
    }

    /// A new key of that role, named `name`.
    pub async fn key(&self, name: &str, role: &str, merchant_id: Option<&str>) -> Client {
        let key = self.post("/key", json!({"name": name, "role": role, "merchant_id": merchant_id})).await.expect(201);
        self.with_key(key["key"].as_str())
    }

    /// A webhook whose URL is the receiver's path `/<merchant>`.
    pub async fn hook(&self, merchant: &str) -> Hook {
        self.hook_with(merchant, json!({})).await
    }

    pub async fn hook_with(&self, merchant: &str, mut settings: Value) -> Hook {
        settings["merchant_id"] = merchant.into();
        if settings.get("url").is_none() {
            settings["url"] = self.receiver.url(&format!("/{merchant}")).into();
        }
        let created = self.post("/webhook", settings).await.expect(201);
        Hook { id: text(&created["id"]), secret: text(&created["secret"]) }
    }

    pub async fn webhook(&self, hook: &Hook) -> Value {
        self.get(&format!("/webhook/{}", hook.id)).await.expect(200)
    }

    pub async fn switch(&self, hook: &Hook, active: bool) -> Value {
        self.patch(&format!("/webhook/{}/active", hook.id), json!({"is_actived": active})).await.expect(200)
    }

    /// Publishes one event without waiting, and returns the id of its first row, or nothing.
    pub async fn publish(&self, merchant: &str) -> String {
        let event = self
            .post("/event", json!({"merchant_id": merchant, "event": "invoice.paid", "data": {"n": 1}}))
            .await
            .expect(202);
        let event = self.get(&format!("/event?merchant_id={merchant}&id={}", text(&event["id"]))).await.expect(200);
        event["routing"][0]["dispatch_id"].as_str().unwrap_or_default().into()
    }

    /// As [`Self::publish`], and waits for the first attempt.
    pub async fn deliver(&self, merchant: &str) -> String {
        let id = self.publish(merchant).await;
        self.settle().await;
        id
    }

    /// Publishes `count` events in batches, without waiting.
    pub async fn publish_many(&self, merchant: &str, count: usize) {
        let events: Vec<_> =
            (0..count).map(|n| json!({"merchant_id": merchant, "event": "invoice.paid", "data": {"n": n}})).collect();
        for batch in events.chunks(100) {
            let results = self.post("/event/batch", json!(batch)).await.expect(202);
            assert!(results["data"].as_array().unwrap().iter().all(|result| result["duplicate"] == false), "{results}");
        }
    }

    /// Sends to the ingest queue with the real SDK, without waiting.
    pub async fn enqueue(&self, bodies: &[impl ToString]) {
        let sqs = aws_sdk_sqs::Client::new(&self.stack.sdk);
        for body in bodies {
            sqs.send_message()
                .queue_url(self.stack.ingest_queue_url())
                .message_body(body.to_string())
                .send()
                .await
                .unwrap();
        }
    }

    pub async fn row(&self, id: &str) -> Value {
        self.get(&format!("/dispatch/{id}")).await.expect(200)
    }

    pub async fn delivery(&self, id: &str) -> Value {
        self.get(&format!("/delivery/{id}")).await.expect(200)
    }

    /// Replays, and waits for the attempt.
    pub async fn replay(&self, id: &str, body: Value) -> Value {
        self.post(&format!("/dispatch/{id}/replay"), body).await.expect(202);
        self.settle().await;
        self.row(id).await
    }

    pub async fn settle(&self) {
        tokio::time::timeout(Duration::from_secs(90), self.stack.settle()).await.expect("the stack did not settle");
    }

    /// Moves the clock, sweeps, and waits for what fell due.
    pub async fn advance(&self, seconds: u64) {
        self.settle().await;
        self.post("/_dev/clock", json!({"advance_seconds": seconds})).await.expect(200);
        self.settle().await;
    }

    /// Moves the clock with no sweep, so that only wake-ups act.
    pub async fn jump(&self, seconds: u64) {
        self.settle().await;
        self.stack.jump(Duration::from_secs(seconds)).await.unwrap();
        self.settle().await;
    }

    /// Through all four retries. Scheduler rounds each time up to a second.
    pub async fn exhaust(&self) {
        for seconds in [61, 301, 1801, 7201] {
            self.jump(seconds).await;
        }
    }

    /// Moves the clock until the job has ended and what it queued was sent.
    pub async fn finish_job(&self, job: &Value) -> Value {
        for _ in 0..400 {
            self.advance(6).await;
            let job = self.get(&format!("/job/{}", text(&job["id"]))).await.expect(200);
            if job["status"] != "running" {
                self.advance(7).await;
                return job;
            }
        }
        panic!("the job did not end");
    }

    pub async fn recover(&self, hook: &Hook, body: Value) -> Value {
        self.finish_job(&self.post(&format!("/webhook/{}/recover", hook.id), body).await.expect(202)).await
    }

    /// What each delivery of `events` is billed, when they wait in the ingest queue and so fill every batch.
    /// Retries are included.
    pub async fn meter(&self, events: &[String], deliveries: usize) -> Units {
        let (sqs, before) = (aws_sdk_sqs::Client::new(&self.stack.sdk), self.stack.cloud.meter.read());
        let paused = self.stack.pause().await;
        for batch in events.chunks(10) {
            let entry = |(at, body): (usize, _)| {
                SendMessageBatchRequestEntry::builder().id(at.to_string()).message_body(body).build().unwrap()
            };
            let entries = batch.iter().enumerate().map(entry).collect();
            sqs.send_message_batch()
                .queue_url(self.stack.ingest_queue_url())
                .set_entries(Some(entries))
                .send()
                .await
                .unwrap();
        }
        drop(paused);
        self.exhaust().await;
        self.stack.cloud.meter.read().each_of(deliveries, before)
    }

    /// By its logical id in the template.
    pub fn queue(&self, logical_id: &str) -> &Queue {
        self.stack.cloud.queues.get(&physical_name(logical_id)).unwrap()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.stack.stop();
        if !std::thread::panicking() {
            assert_eq!(*self.network.violations.lock(), Vec::<String>::new());
        }
    }
}
