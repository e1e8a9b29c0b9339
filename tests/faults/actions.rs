//! What publishers, staff and a merchant do while faults strike. Any of their calls may fail.

use crate::run::{HOSTS, Run};
use anyhow::Result;
use futures::future::join_all;
use hookledger_core::time::{HOUR, MINUTE, SECOND};
use hookledger_tests::client::text;
use rand::{RngExt, seq::IndexedRandom};
use serde_json::{Value, json};
use std::time::Duration;

impl Run {
    pub async fn act(&mut self) -> Result<()> {
        let webhook = self.shop.choose(&mut self.dice).unwrap().clone();
        let path = format!("/webhook/{}", text(&webhook["id"]));
        match self.dice.random_range(0..56) {
            0..10 => self.publish("shop", 4).await?,
            10..13 => self.publish("dead", 24).await?,
            13..23 => self.replay().await,
            23..37 => self.change(&webhook, &path).await,
            37..40 => drop(self.call("POST", &format!("{path}/recover"), json!({"rate_per_second": 2})).await),
            40..42 => drop(self.call("POST", "/webhook/reactivate", json!({"since": "2020-01-01"})).await),
            42 => drop(self.call("DELETE", &path, json!({})).await),
            _ => {
                let wait = [7 * SECOND, MINUTE, 4 * MINUTE, 31 * MINUTE, 9 * HOUR];
                self.stack.jump(*wait.choose(&mut self.dice).unwrap()).await?;
                let _may_fail = self.stack.sweep().await;
            }
        }
        Ok(())
    }

    /// By staff, or by the merchant itself.
    async fn change(&mut self, webhook: &Value, path: &str) {
        let (key, hosts) = match self.dice.random_bool(0.5) {
            true => (self.shop_key.clone(), &HOSTS[..]),
            false => (self.stack.admin_key.clone(), &HOSTS[..1]),
        };
        let (method, rest, body) = match self.dice.random_range(0..12) {
            0..3 => ("PATCH", "/active", json!({"is_actived": false})),
            3..6 => ("PATCH", "/active", json!({"is_actived": true})),
            6 => ("POST", "/rotate-secret", json!({})),
            7 => ("POST", "/test", json!({"event": "own"})),
            8..10 if webhook["rate_limit"].is_object() => {
                let mut limit = webhook["rate_limit"].clone();
                limit["count"] = (limit["count"].as_u64().unwrap() + self.dice.random_range(0..2)).into();
                self.limit_raised.extend((limit != webhook["rate_limit"]).then(|| text(&webhook["id"])));
                ("PATCH", "", json!({"rate_limit": limit}))
            }
            _ => {
                let (host, behaviour) = (
                    hosts.choose(&mut self.dice).unwrap(),
                    ["flaky", "healthy", "gone"].choose(&mut self.dice).unwrap(),
                );
                ("PATCH", "", json!({"url": format!("https://{host}/{behaviour}")}))
            }
        };
        self.call_as(&key, method, &format!("{path}{rest}"), body).await;
    }

    async fn publish(&mut self, merchant: &'static str, most: u64) -> Result<()> {
        let numbers = self.published..self.published + self.dice.random_range(1..=most);
        self.published = numbers.end;
        let event = |n: u64| json!({"merchant_id": merchant, "event": "t", "id": n, "data": {"n": n, "even": n.is_multiple_of(2), "poison": n % 7 == 3}});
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
            let oldest: Vec<_> = seen.iter().filter(|post| !post.is_test).take(3).collect();
            oldest.choose(&mut self.dice).map(|post| post.id.clone())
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
}
