//! How long each page takes over a large ledger. `HOOKLEDGER_ROWS` changes its size.

use crate::prelude::*;
use std::time::{Duration, Instant};

const BUDGET: Duration = Duration::from_millis(100);
const BATCH: usize = 1000;
const RUNS: usize = 9;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a benchmark: it delivers 100,000 events first"]
async fn every_page_renders_within_its_budget() {
    let rows = std::env::var("HOOKLEDGER_ROWS").map_or(100_000, |rows| rows.parse().unwrap());
    let w = World::start().await;
    let scene = Scene::around(&w, w.hook(MERCHANT).await, "rare.event").await;
    for _ in 0..rows / BATCH {
        w.publish_many(MERCHANT, BATCH).await;
        w.settle().await;
    }
    let (admin, merchant) = (Visitor::admin(&w).await, Visitor::with_role(&w, "merchant_admin").await);
    // The first of these reads as many rows as a page ever does.
    let filtered = ["/console/deliveries?event=rare.event", "/console/deliveries?status=failed", "/console?hours=168"];
    let mut slow = Vec::new();
    for pattern in page_paths().into_iter().chain(filtered.map(String::from)) {
        let visitor = if pattern.starts_with("/portal") { &merchant } else { &admin };
        let mut times = Vec::new();
        for _ in 0..RUNS {
            let began = Instant::now();
            visitor.get(&scene.path(&pattern)).await.shows(200, &[]);
            times.push(began.elapsed());
        }
        times.sort();
        println!("{:>8.1?}  {pattern}", times[RUNS / 2]);
        slow.extend((times[RUNS / 2] > BUDGET).then_some(pattern));
    }
    assert!(slow.is_empty(), "over {BUDGET:?} with {rows} rows: {slow:?}");
}
