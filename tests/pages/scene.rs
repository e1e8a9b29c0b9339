//! One of everything that has a page, so that a test can visit them all. The browser tests use it too.

use hookledger_tests::client::text;
use hookledger_tests::world::{Hook, World};
use serde_json::json;

pub const MERCHANT: &str = "acme";

pub struct Scene {
    pub hook: Hook,
    pub delivery: String,
    job: String,
    rejected: String,
    key: String,
}

/// The path pattern of every page that can be opened, without the one that only follows a link.
pub fn page_paths() -> Vec<String> {
    let pages = hookledger_api::page_routes().into_iter().filter(|(method, _)| method == "GET");
    pages.map(|(_, path)| path).filter(|path| path != "/portal/enter").collect()
}

impl Scene {
    /// `hook` belongs to [`MERCHANT`]. `words` is used wherever a publisher or an operator writes free text.
    pub async fn around(w: &World, hook: Hook, words: &str) -> Self {
        let job = w.recover(&hook, json!({"dry_run": true})).await;
        let data = json!({"invoice": words, "amount": 4200, "lines": [{"sku": "tea", "count": 2}]});
        let event = json!({"merchant_id": MERCHANT, "id": "evt-1", "event": words, "session_id": "cs_1", "data": data});
        w.post("/event", event).await.expect(202);
        w.enqueue(&[json!({"event": words, "data": {}})]).await;
        w.settle().await;
        let key = w.post("/key", json!({"name": words, "role": "viewer"})).await.expect(201);
        Self {
            delivery: text(&w.all(&format!("/dispatch?webhook_id={}", hook.id)).await[0]["id"]),
            rejected: text(&w.all("/rejected").await[0]["id"]),
            job: text(&job["id"]),
            key: text(&key["id"]),
            hook,
        }
    }

    /// Fills in a path pattern, with the query that its page needs.
    pub fn path(&self, pattern: &str) -> String {
        let id = match pattern.split('/').nth(2).unwrap_or_default() {
            "event" => return format!("{pattern}?merchant_id={MERCHANT}&id=evt-1"),
            "search" => return format!("{pattern}?q=cs_1"),
            "deliveries" => &self.delivery,
            "jobs" => &self.job,
            "rejected" => &self.rejected,
            "keys" => &self.key,
            _ => &self.hook.id,
        };
        pattern.replace("{id}", id)
    }
}
