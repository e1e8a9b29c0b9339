//! Rate, CPU, price and latency of deliveries.

use crate::rig::{BEGAN, Rig, Setup};
use crate::{heading, percentile};
use anyhow::Result;
use hookledger_core::time::MINUTE;
use hookledger_tests::{event_1k, filler};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const COLUMNS: &str =
    "Scenario | Deliveries/s | Function CPU, ms per 1,000 | Write units | Request charges per million";
const WARM_UP: usize = 300;

#[derive(Clone, Copy)]
struct Load {
    events: usize,
    fanout: usize,
    /// `None` is the 1 KB sample event.
    payload_bytes: Option<usize>,
    by_http: bool,
    tls: bool,
    path: &'static str,
    settings: fn(&Rig) -> Value,
}

const BY_QUEUE: Load = Load {
    events: 5000,
    fanout: 1,
    payload_bytes: None,
    by_http: false,
    tls: false,
    path: "/ok",
    settings: |_| json!({}),
};
const BY_HTTP: Load = Load { by_http: true, ..BY_QUEUE };

pub async fn scenarios() -> Result<()> {
    heading("Deliveries", COLUMNS);
    let scenarios = [
        ("SQS, 1 KB", BY_QUEUE),
        ("SQS, 1 KB, 20 webhooks", Load { events: 500, fanout: 20, ..BY_QUEUE }),
        ("SQS, 100 B", Load { payload_bytes: Some(100), ..BY_QUEUE }),
        ("SQS, 256 KiB", Load { events: 300, payload_bytes: Some(256 * 1024), ..BY_QUEUE }),
        ("SQS, 1 KB, HTTPS subscriber", Load { tls: true, ..BY_QUEUE }),
        ("SQS, 1 KB, 30% of attempts fail", Load { path: "/flaky", ..BY_QUEUE }),
        ("HTTP, 1 KB", BY_HTTP),
        ("HTTP, 1 KB, 20 webhooks", Load { events: 500, fanout: 20, ..BY_HTTP }),
        ("HTTP, 64 KB", Load { events: 1000, payload_bytes: Some(65_536), ..BY_HTTP }),
        ("HTTP, 1 KB, 200 ms subscriber", Load { path: "/slow", ..BY_HTTP }),
    ];
    for (name, load) in scenarios {
        row(name, load).await?;
    }
    Ok(())
}

pub async fn controls() -> Result<()> {
    heading("Controls, with 1 KB events by SQS", COLUMNS);
    type Settings = fn(&Rig) -> Value;
    let controls: [(&str, Settings); 7] = [
        ("none", |_| json!({})),
        ("`rate_limit`, not reached", |_| json!({"rate_limit": {"count": 1_000_000, "per_seconds": 1}})),
        ("`honor_retry_after`", |_| json!({"honor_retry_after": true})),
        (
            "`filter`",
            |_| json!({"filter": {"line_items": {"sku": [{"prefix": "seat"}]}, "amount": [{"numeric": [">", 0]}]}}),
        ),
        ("`headers`", |_| json!({"headers": {"x-api-key": filler(40), "x-tenant": "t"}})),
        ("`oauth2`", |rig| json!({"oauth2": {"token_url": rig.url("/token"), "client_id": "c", "client_secret": "s"}})),
        (
            "`body: raw`, `legacy_signature`",
            |_| json!({"body": "raw", "legacy_signature": {"style": "stripe", "secret": "s"}}),
        ),
    ];
    for (name, settings) in controls {
        row(name, Load { settings, ..BY_QUEUE }).await?;
    }
    Ok(())
}

/// The rate and the units come from a run in one process, and the CPU from a run with real function processes.
async fn row(name: &str, load: Load) -> Result<()> {
    let deliveries = load.events * load.fanout;
    let (mut figures, mut cpu) = (None, "-".to_owned());
    // Function processes keep real time, so their retries cannot be hurried.
    for processes in [false, true].into_iter().filter(|processes| !processes || load.path != "/flaky") {
        let rig = Rig::start(Setup { processes, tls: load.tls, ..Setup::default() }).await?;
        for _ in 0..load.fanout {
            rig.hook("mer_7Q2x9KfD", load.path, (load.settings)(&rig)).await;
        }
        let event = |number| match load.payload_bytes {
            Some(bytes) => {
                json!({"merchant_id": "mer_7Q2x9KfD", "event": "t", "id": number, "data": filler(bytes - 2)})
                    .to_string()
            }
            None => event_1k("mer_7Q2x9KfD", number),
        };
        let events: Vec<_> = (0..WARM_UP + load.events).map(event).collect();
        deliver(&rig, load, &events[..WARM_UP]).await?;
        let (usage, cpu_before) = (rig.stack.cloud.meter.read(), rig.processes.cpu());
        let took = deliver(&rig, load, &events[WARM_UP..]).await?;
        figures.get_or_insert((took, rig.stack.cloud.meter.read().each_of(deliveries, usage)));
        if processes {
            cpu = format!("{:.0}", (rig.processes.cpu() - cpu_before).as_secs_f64() * 1e6 / deliveries as f64);
        }
    }
    let (took, units) = figures.expect("it ran");
    let rate = deliveries as f64 / took.as_secs_f64();
    println!("| {name} | {rate:.0} | {cpu} | {:.2} | ${:.2} |", units.write_units, units.per_million());
    Ok(())
}

/// Until the last result is recorded, with the waits before retries skipped.
async fn deliver(rig: &Rig, load: Load, events: &[String]) -> Result<Duration> {
    let (began, expected) = (Instant::now(), *rig.arrived.borrow() + events.len() * load.fanout);
    match load.by_http {
        true => rig.publish_by_http(events.iter().cloned()).await?,
        false => rig.publish_by_queue(events).await?,
    }
    rig.skip_waits(MINUTE).await?;
    rig.wait_for(expected).await?;
    Ok(began.elapsed())
}

pub async fn latency() -> Result<()> {
    heading("Publish to arrival, at 50 events a second by HTTP", "Scenario | p50, ms | p99, ms");
    for (name, hanging) in [("alone", 0), ("while 1,000 sends hang on another webhook", 1000)] {
        let rig = Rig::start(Setup::default()).await?;
        rig.hook("quick", "/timed", json!({})).await;
        rig.hook("stuck", "/hang", json!({})).await;
        rig.publish_by_http((0..hanging).map(|number| event_1k("stuck", number))).await?;
        while rig.api.all("/dispatch?status=delivering&limit=200").await.len() < hanging {}

        // This ends before the first of them times out.
        let mut ticks = tokio::time::interval(Duration::from_millis(20));
        for _ in 0..400 {
            ticks.tick().await;
            rig.api
                .post(
                    "/event",
                    json!({"merchant_id": "quick", "event": "t", "data": BEGAN.elapsed().as_micros() as u64}),
                )
                .await
                .expect(202);
        }
        rig.wait_for(400).await?;
        let mut times = rig.latencies.lock().clone();
        println!("| {name} | {:.1} | {:.1} |", percentile(&mut times, 50), percentile(&mut times, 99));
    }
    Ok(())
}
