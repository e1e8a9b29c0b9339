//! Subscribers without sockets. The path of a URL names its behaviour.

use hookledger_core::attempt::ErrorClass;
use hookledger_core::delivery::outbound::Post;
use hookledger_core::time::Time;
use hookledger_local::cloud::Cloud;
use hookledger_transport::{Answer, Failure, Transport};
use parking_lot::Mutex;
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub struct Seen {
    pub id: String,
    pub attempt: u64,
    pub is_test: bool,
    pub data: Value,
    pub at: Time,
    pub url: String,
    /// It carried the header or the token that staff set.
    pub with_staff_credentials: bool,
    /// As the ledger should record it.
    pub response_code: Value,
}

pub struct Subscribers {
    dice: Mutex<StdRng>,
    mended: AtomicBool,
    pub seen: Mutex<Vec<Seen>>,
    pub cloud: OnceLock<Arc<Cloud>>,
}

impl Subscribers {
    pub fn new(dice: StdRng) -> Self {
        Self { dice: dice.into(), mended: false.into(), seen: Mutex::default(), cloud: OnceLock::new() }
    }

    /// From now on they take everything but poison, which they always refuse.
    pub fn mend(&self) {
        self.mended.store(true, Relaxed);
    }
}

#[async_trait::async_trait]
impl Transport for Subscribers {
    async fn post(&self, post: Post, timeout: Duration) -> Result<Answer, Failure> {
        const TIMEOUT: u16 = 0;
        const NO_DESCRIPTOR: u16 = 1;
        let mut body: Value = serde_json::from_slice(&post.body).unwrap_or_default();
        let statuses: &[u16] = match post.url.path() {
            _ if body["data"]["poison"] == true => &[400],
            _ if self.mended.load(Relaxed) => &[200],
            "/healthy" | "/token" => &[200],
            "/gone" => &[410],
            "/down" => &[503],
            _ => &[200, 200, 400, 401, 404, 429, 500, 500, TIMEOUT, NO_DESCRIPTOR],
        };
        let (status, latency) = {
            let mut dice = self.dice.lock();
            let slowest = if dice.random_bool(0.2) { 4900 } else { 1500 };
            (*statuses.choose(&mut dice).unwrap(), Duration::from_millis(dice.random_range(1..slowest)))
        };
        if status == NO_DESCRIPTOR {
            return Err(Failure::Ours("no descriptor".into()));
        }
        if body.is_object() {
            self.seen.lock().push(Seen {
                id: body["id"].as_str().unwrap().into(),
                attempt: body["attempt"].as_u64().unwrap(),
                is_test: body["test"] == true,
                url: post.url.to_string(),
                with_staff_credentials: [crate::run::STAFF_HEADER, "authorization"]
                    .iter()
                    .any(|name| post.headers.contains_key(*name)),
                data: body["data"].take(),
                at: self.cloud.get().unwrap().now(),
                response_code: if status == TIMEOUT { json!("timeout") } else { json!(status) },
            });
        }
        tokio::time::sleep(if status == TIMEOUT { timeout } else { latency }).await;
        let headers = [(http::header::RETRY_AFTER, 200.into())].into_iter().collect();
        match status {
            TIMEOUT => Err(Failure::theirs(ErrorClass::Timeout, "no answer".into())),
            _ => Ok(Answer { status, headers, body: br#"{"access_token":"t"}"#.into(), latency }),
        }
    }

    async fn reaches_without_tls(&self, _: &str, _: hookledger_core::access::Party) -> bool {
        false
    }
}
