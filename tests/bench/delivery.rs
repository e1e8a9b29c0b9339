//! Rate, CPU, price and latency of deliveries.

use crate::rig::{BEGAN, Hosting, Rig, Setup};
use crate::{heading, percentile};
use anyhow::Result;
use hookledger_core::time::MINUTE;
use hookledger_local::prices::Units;
use hookledger_tests::{event_1k, filler};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const COLUMNS: &str =
    "Scenario | Deliveries/s | CPU in one process, µs | CPU in many, µs | Write units | Request charges per million";
const ROUNDS: usize = 3;
const WARM_UP: usize = 300;

#[derive(Clone, Copy)]
struct Load {
    events: usize,
    merchants: usize,
    fanout: usize,
    /// `None` is the 1 KB sample event.
    payload_bytes: Option<usize>,
    by_http: bool,
    tls: bool,
    path: &'static str,
    settings: fn(&Rig) -> Value,
}

const BY_QUEUE: Load = Load {
    events: 3000,
    merchants: 1,
    fanout: 1,
    payload_bytes: None,
    by_http: false,
    tls: false,
    path: "/ok",
    settings: |_| json!({}),
};
const BY_HTTP: Load = Load { by_http: true, ..BY_QUEUE };

pub async fn scenarios() -> Result<()> {
    let scenarios = [
        ("SQS, 1 KB", BY_QUEUE),
        ("SQS, 1 KB, 100 merchants in turn", Load { merchants: 100, ..BY_QUEUE }),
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
    table("Deliveries", &scenarios).await
}

pub async fn controls() -> Result<()> {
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
    table("Controls, with 1 KB events by SQS", &controls.map(|(name, settings)| (name, Load { settings, ..BY_QUEUE })))
        .await
}

/// The rows take turns, so that a slow spell of the machine falls on all of them.
async fn table(title: &str, loads: &[(&str, Load)]) -> Result<()> {
    heading(title, COLUMNS);
    let mut runs: Vec<[Vec<Run>; 3]> = loads.iter().map(|_| Default::default()).collect();
    for _ in 0..ROUNDS {
        for ((_, load), runs) in loads.iter().zip(&mut runs) {
            for (hosting, runs) in [Hosting::InProcess, Hosting::Shared, Hosting::Processes].into_iter().zip(runs) {
                // Other processes keep real time, so their retries cannot be hurried.
                if hosting == Hosting::InProcess || load.path != "/flaky" {
                    runs.push(run(*load, hosting).await?);
                }
            }
        }
    }
    let median = |runs: &[Run], digits: usize, figure: fn(&Run) -> f64| {
        let mut figures: Vec<_> = runs.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures.get(ROUNDS / 2).map_or("-".into(), |figure| format!("{figure:.digits$}"))
    };
    for ((name, _), [local, shared, processes]) in loads.iter().zip(runs) {
        let (rate, [shared, processes]) =
            (median(&local, 0, |run| run.rate), [shared, processes].map(|runs| median(&runs, 0, |run| run.cpu_micros)));
        let (units, dollars) =
            (median(&local, 2, |run| run.units.write_units), median(&local, 2, |run| run.units.per_million()));
        println!("| {name} | {rate} | {shared} | {processes} | {units} | ${dollars} |");
    }
    Ok(())
}

/// Deliveries a second, and what each took.
struct Run {
    rate: f64,
    cpu_micros: f64,
    units: Units,
}

async fn run(load: Load, hosting: Hosting) -> Result<Run> {
    let rig = Rig::start(Setup { hosting, tls: load.tls, ..Setup::default() }).await?;
    let merchant = |number: usize| format!("mer_7Q2x9{:03}", number % load.merchants);
    for number in 0..load.merchants * load.fanout {
        rig.hook(&merchant(number), load.path, (load.settings)(&rig)).await;
    }
    let event = |number| match load.payload_bytes {
        Some(bytes) => {
            json!({"merchant_id": merchant(number), "event": "t", "id": number, "data": filler(bytes - 2)}).to_string()
        }
        None => event_1k(&merchant(number), number),
    };
    let events: Vec<_> = (0..WARM_UP + load.events).map(event).collect();
    deliver(&rig, load, &events[..WARM_UP]).await?;
    let (usage, cpu, deliveries) = (rig.stack.cloud.meter.read(), rig.function_cpu(), load.events * load.fanout);
    let took = deliver(&rig, load, &events[WARM_UP..]).await?;
    Ok(Run {
        rate: deliveries as f64 / took.as_secs_f64(),
        cpu_micros: (rig.function_cpu() - cpu).as_secs_f64() * 1e6 / deliveries as f64,
        units: rig.stack.cloud.meter.read().each_of(deliveries, usage),
    })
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
