//! Lists, pages, replays and recovery, on a small ledger and on one ten times its size.

use crate::rig::{Rig, Setup};
use crate::{heading, percentile};
use anyhow::{Result, ensure};
use hookledger_core::time::{MINUTE, SECOND};
use hookledger_tests::client::{Response, text};
use hookledger_tests::event_1k;
use serde_json::json;
use std::time::{Duration, Instant};

const WEBHOOKS: usize = 3000;
const OF_ONE_MERCHANT: usize = 100;
const REPEATS: usize = 15;

/// Each measure's name, with its milliseconds and billed units.
type Column = Vec<(String, f64, f64)>;

pub async fn reads_and_recovery() -> Result<()> {
    let columns = [measure(10_000).await?, measure(100_000).await?];
    heading("3,000 webhooks, 100 of them on one merchant", "Call | 10,000 rows: ms | units | 100,000 rows: ms | units");
    for ((name, small_ms, small_units), (_, large_ms, large_units)) in columns[0].iter().zip(&columns[1]) {
        println!("| {name} | {small_ms:.2} | {small_units:.1} | {large_ms:.2} | {large_units:.1} |");
    }
    Ok(())
}

/// Half of the rows belong to the large merchant. One webhook in fifty is gone, and one in fifty is flaky.
async fn fill(rig: &Rig, rows: usize) -> Result<Vec<String>> {
    let merchant = |number: usize| if number < OF_ONE_MERCHANT { "large".into() } else { format!("m{number}") };
    let mut webhooks = Vec::new();
    for number in 0..WEBHOOKS {
        let path = ["/gone", "/flaky"].get(number % 50).filter(|_| number > 0).unwrap_or(&"/ok");
        webhooks.push(rig.hook(&merchant(number), path, json!({})).await);
    }
    let events = (0..rows / 2).flat_map(|number| {
        let small = event_1k(&merchant(OF_ONE_MERCHANT + number % (WEBHOOKS - OF_ONE_MERCHANT)), number);
        let large = || event_1k("large", number).replacen('{', r#"{"session_id":"cs_1","#, 1);
        std::iter::once(small).chain(number.is_multiple_of(OF_ONE_MERCHANT).then(large))
    });
    for events in events.collect::<Vec<_>>().chunks(1000) {
        rig.publish_by_queue(events).await?;
        rig.stack.settle().await;
    }
    rig.publish_by_queue(&vec!["not an event".to_owned(); 100]).await?;
    rig.stack.settle().await;
    Ok(webhooks)
}

async fn measure(rows: usize) -> Result<Column> {
    let rig = Rig::start(Setup::default()).await?;
    let webhooks = fill(&rig, rows).await?;
    let row = rig.api.get("/dispatch?merchant_id=large&status=success").await.expect(200)["data"][0].take();
    let (webhook, row, mut column) = (&webhooks[2], text(&row["id"]), Column::new());
    let merchant_key = text(
        &rig.api.post("/key", json!({"name": "large", "role": "merchant", "merchant_id": "large"})).await.expect(201)["key"],
    );
    let cookies = [sign_in(&rig, "console", "bench").await, sign_in(&rig, "portal", &merchant_key).await].join("; ");

    let api = [
        "/dispatch",
        "/dispatch?webhook_id=W",
        "/dispatch?merchant_id=large",
        "/dispatch?status=error",
        "/dispatch?status=pending",
        "/dispatch?merchant_id=large&event=none",
        "/delivery?merchant_id=large",
        "/delivery/R",
        "/search?q=cs_1",
        "/webhook",
        "/webhook?merchant_id=large",
        "/audit",
        "/rejected",
        "/key",
        "/job",
        "/summary",
        "/health",
    ];
    let pages = [
        "/console",
        "/console/webhooks",
        "/console/webhooks/W",
        "/console/webhooks/W/repair",
        "/console/deliveries",
        "/console/deliveries/R",
        "/console/deliveries/R/replay",
        "/console/search?q=cs_1",
        "/console/audit",
        "/console/rejected",
        "/portal",
        "/portal/deliveries",
        "/portal/deliveries/R",
        "/portal/webhooks/W",
    ];
    for (base, path) in
        api.iter().map(|path| (hookledger_wire::BASE_PATH, path)).chain(pages.iter().map(|path| ("", path)))
    {
        let url = format!("{}{base}{}", rig.stack.url, path.replace('W', webhook).replace('R', &row));
        let (before, mut times) = (rig.stack.cloud.meter.read(), Vec::new());
        for _ in 0..REPEATS {
            let began = Instant::now();
            let response = rig.api.http.get(&url).bearer_auth("bench").header("cookie", &cookies).send().await?;
            ensure!(response.status() == 200 && !response.bytes().await?.is_empty(), "{url} failed");
            times.push(began.elapsed());
        }
        column.push((
            format!("`{path}`"),
            percentile(&mut times, 50),
            rig.stack.cloud.meter.read().each_of(REPEATS, before).read_units,
        ));
    }
    rig.skip_waits(MINUTE).await?;
    column.extend(writes(&rig).await?);
    Ok(column)
}

async fn sign_in(rig: &Rig, site: &str, key: &str) -> String {
    let request = rig.api.http.post(format!("{}/{site}/login", rig.stack.url)).header("origin", &rig.stack.url);
    let response =
        Response::of(request.header("content-type", "application/x-www-form-urlencoded").body(format!("key={key}")))
            .await;
    response
        .headers
        .get("set-cookie")
        .and_then(|cookie| cookie.to_str().ok()?.split(';').next())
        .unwrap_or_default()
        .to_owned()
}

async fn writes(rig: &Rig) -> Result<Column> {
    const COUNT: usize = 3000;
    let webhook = format!("/webhook/{}", rig.hook("fresh", "/ok", json!({})).await);
    let events: Vec<_> = (0..2 * COUNT).map(|number| event_1k("fresh", number)).collect();
    let switch =
        async |on: bool| rig.api.patch(&format!("{webhook}/active"), json!({"is_actived": on})).await.expect(200);
    let delivery = each_row(rig, "a delivery", COUNT, rig.publish_by_queue(&events[..COUNT])).await?;

    let rows = rig.api.get("/dispatch?merchant_id=fresh&limit=200").await.expect(200)["data"].take();
    let replays = async {
        for row in rows.as_array().into_iter().flatten() {
            rig.api
                .post(&format!("/dispatch/{}/replay", text(&row["id"])), json!({"confirm_duplicate": true}))
                .await
                .expect(202);
        }
        Ok(())
    };
    let replay = each_row(rig, "a replay", 200, replays).await?;

    switch(false).await;
    rig.publish_in_batches(&events[COUNT..]).await?;
    switch(true).await;
    let recover = async {
        rig.api.post(&format!("{webhook}/recover"), json!({"rate_per_second": 10_000})).await.expect(202);
        Ok(())
    };
    Ok(vec![delivery, replay, each_row(rig, "a missed event, recovered", COUNT, recover).await?])
}

/// The time until a row has arrived and is recorded, and its write units.
async fn each_row(
    rig: &Rig,
    name: &str,
    count: usize,
    work: impl Future<Output = Result<()>>,
) -> Result<(String, f64, f64)> {
    let (usage, expected, began) = (rig.stack.cloud.meter.read(), *rig.arrived.borrow() + count, Instant::now());
    work.await?;
    rig.skip_waits(Duration::ZERO).await?;
    rig.wait_for(expected).await?;
    let milliseconds = began.elapsed().as_secs_f64() * 1000.0 / count as f64;
    Ok((name.into(), milliseconds, rig.stack.cloud.meter.read().each_of(count, usage).write_units))
}

pub async fn rate_limited_backlog() -> Result<()> {
    const ROWS: usize = 100_000;
    heading(
        "A backlog of 100,000 under a limit of 1,000 a minute",
        "Minutes on the service's clock | Write units a row | Schedules a row | SQS requests a row",
    );
    let rig = Rig::start(Setup::default()).await?;
    rig.hook("m", "/ok", json!({"rate_limit": {"count": 1000, "per_seconds": 60}})).await;
    let (usage, began) = (rig.stack.cloud.meter.read(), rig.stack.cloud.now());
    for first in (0..ROWS).step_by(1000) {
        rig.publish_by_queue(&(first..first + 1000).map(|number| event_1k("m", number)).collect::<Vec<_>>()).await?;
        rig.stack.settle().await;
    }
    rig.skip_waits(12 * SECOND).await?;
    rig.wait_for(ROWS).await?;
    let (units, minutes) =
        (rig.stack.cloud.meter.read().each_of(ROWS, usage), rig.stack.cloud.now().since(began).as_secs_f64() / 60.0);
    println!("| {minutes:.1} | {:.2} | {:.2} | {:.2} |", units.write_units, units.schedules, units.sqs_requests);
    Ok(())
}
