//! Subscribers without sockets. The path of a URL names its behaviour.

use hookledger_core::outbound::Post;
use hookledger_core::time::Time;
use hookledger_core::verdict::ErrorClass;
use hookledger_local::cloud::Cloud;
use hookledger_transport::{Answer, Failure, Transport};
use parking_lot::Mutex;
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub struct Seen {
    pub id: String,
    pub attempt: u64,
    pub data: Value,
    pub at: Time,
    /// As the ledger should record it.
    pub response_code: Value,
}

pub struct Subscribers {
    pub dice: Mutex<StdRng>,
    pub seen: Mutex<Vec<Seen>>,
    pub cloud: OnceLock<Arc<Cloud>>,
}

#[async_trait::async_trait]
impl Transport for Subscribers {
    async fn post(&self, post: Post, timeout: Duration) -> Result<Answer, Failure> {
        const TIMEOUT: u16 = 0;
        const NO_DESCRIPTOR: u16 = 1;
        let statuses: &[u16] = match post.url.path() {
            "/healthy" | "/token" => &[200],
            "/gone" => &[410],
            "/down" => &[503],
            _ => &[200, 200, 400, 401, 404, 429, 500, 500, TIMEOUT, NO_DESCRIPTOR],
        };
        let (status, latency) = {
            let mut dice = self.dice.lock();
            (*statuses.choose(&mut dice).unwrap(), Duration::from_millis(dice.random_range(1..1500)))
        };
        if status == NO_DESCRIPTOR {
            return Err(Failure::Ours("no descriptor".into()));
        }
        if let Ok(mut body) = serde_json::from_slice::<Value>(&post.body) {
            self.seen.lock().push(Seen {
                id: body["id"].as_str().unwrap().into(),
                attempt: body["attempt"].as_u64().unwrap(),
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

    async fn reaches_without_tls(&self, _: &str, _: hookledger_core::address::Party) -> bool {
        false
    }
}
