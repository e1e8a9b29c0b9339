//! A run from start to end: a storm of faults, a calm in which everything must finish, and one recovery.

use crate::run::Run;
use crate::sabotage::Safeguard;
use crate::{Totals, check};
use anyhow::{Context, Result};
use rand::RngExt;
use serde_json::json;
use std::time::Duration;

pub async fn play(seed: u64, without: Option<Safeguard>, totals: &mut Totals) -> Result<()> {
    let mut run = Run::set_up(seed, without).await?;
    let (weather, cloud) = (run.weather.clone(), run.stack.cloud.clone());
    run.network.plan(move |caller, call| weather.lock().fault_for(caller, call, &cloud));
    let played = storm_and_recover(&mut run, seed, totals).await;
    // The plan holds the cloud, which would keep the stack's memory for good.
    run.network.heal();
    played
}

async fn storm_and_recover(run: &mut Run, seed: u64, totals: &mut Totals) -> Result<()> {
    let actions = if seed.is_multiple_of(5) { 20..45 } else { 6..16 };
    for _ in 0..run.dice.random_range(actions) {
        run.act().await?;
        tokio::time::sleep(Duration::from_millis(run.dice.random_range(0..800))).await;
    }
    run.weather.lock().clear_up();
    run.calm().await?;
    check::the_breaker_counted_exactly(run).await?;

    // The endpoints are mended, and each webhook gets one recovery.
    run.subscribers.mend();
    let mut jobs = Vec::new();
    for webhook in run.list("/webhook").await?.iter().filter(|webhook| webhook["merchant_id"] != "_operations") {
        let path = format!("/webhook/{}", webhook["id"].as_str().context("a webhook has no id")?);
        run.must("PATCH", &format!("{path}/active"), json!({"is_actived": true})).await?;
        jobs.push(run.must("POST", &format!("{path}/recover"), json!({"reason": "endpoint_fixed"})).await?);
    }
    run.calm().await?;
    check::all(run, &jobs, totals).await
}
