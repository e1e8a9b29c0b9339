//! Each function's worst legal input, from a cold start, within the template's memory and its share of a core.

use crate::rig::{Hosting, Rig, Setup};
use crate::{heading, heavy};
use anyhow::{Result, ensure};
use futures::{StreamExt, stream};
use hookledger_core::event::envelope::MAX_PAYLOAD_BYTES;
use hookledger_core::webhook::merchant::MAX_WEBHOOKS;
use hookledger_local::functions::Function;
use hookledger_local::template::number;
use hookledger_tests::client::{Response, text};
use serde_json::{Value, json};
use std::time::Duration;

/// As many of the largest events as fit in a request.
const LARGEST_IN_A_REQUEST: usize = 17;
const BATCH: usize = 10;

pub async fn run() -> Result<()> {
    heading("Worst cases", "Input | Function | Slowest invocation, s | Timeout | Peak memory, MiB | Memory");
    filters().await?;
    webhooks().await?;
    bodies().await?;
    subscribers().await?;
    jobs().await
}

async fn start() -> Result<Rig> {
    Rig::start(Setup { hosting: Hosting::Processes, tls: true, ..Setup::default() }).await
}

/// Runs `work` with every function confined, and prints a line for each of `shown`. Fails if any invocation did.
async fn case(rig: &Rig, input: &str, shown: &[Function], work: impl Future<Output = Result<()>>) -> Result<()> {
    let timeout = |function| number(&rig.stack.template.function(function)["Timeout"]);
    let memory = |function| rig.stack.template.memory_mb(function);
    let limits = Function::ALL.iter().map(|function| Ok((*function, memory(*function)?))).collect::<Result<_>>()?;
    rig.processes.restart(limits).await?;
    work.await?;
    for function in shown.iter().copied() {
        let extremes = rig.processes.extremes(function).unwrap_or_default();
        let (seconds, peak) = (extremes.slowest.as_secs_f64(), extremes.peak_mib);
        println!(
            "| {input} | {function} | {seconds:.1} | {} | {peak:.0} | {} |",
            timeout(function)?,
            memory(function)?
        );
        ensure!(extremes.unfinished == 0 && peak > 0.0, "{} invocations did not finish", extremes.unfinished);
    }
    rig.processes.restart(Default::default()).await
}

async fn create(rig: &Rig, settings: impl Iterator<Item = Value>) -> Vec<String> {
    let create = async |settings: Value| text(&rig.api.post("/webhook", settings).await.expect(201)["id"]);
    stream::iter(settings).then(create).collect().await
}

/// Invokes the function with a batch of these messages. Returns how many must come again.
async fn invoke(rig: &Rig, function: Function, bodies: &[String]) -> Result<usize> {
    let record = |(at, body)| json!({"messageId": format!("{at}-{}", hookledger_tests::filler(20)), "body": body});
    let event = json!({"Records": bodies.iter().enumerate().map(record).collect::<Vec<_>>()});
    let answer: Value = serde_json::from_slice(&rig.stack.invoke(function, event.to_string().into(), 0).await?)?;
    Ok(answer["batchItemFailures"].as_array().map_or(0, Vec::len))
}

async fn ingest_all(rig: &Rig, bodies: &[String]) -> Result<()> {
    let left = invoke(rig, Function::Ingest, bodies).await?;
    ensure!(left == 0, "{left} messages were left for later");
    Ok(())
}

async fn publish_all(rig: &Rig, events: &[String]) -> Result<()> {
    let results = rig.api.post("/event/batch", format!("[{}]", events.join(","))).await.expect(202);
    ensure!(results["data"].as_array().unwrap().iter().all(|result| result["id"].is_string()), "{results}");
    Ok(())
}

async fn filters() -> Result<()> {
    for pair in heavy::pairs() {
        let rig = start().await?;
        let _paused = rig.stack.pause().await;
        let settings = json!({"merchant_id": "m", "url": rig.url("/ok"), "filter": pair.filter});
        create(&rig, std::iter::repeat_n(settings, MAX_WEBHOOKS)).await;
        let events = vec![heavy::event("m", &pair.payload); LARGEST_IN_A_REQUEST];
        let both = async { ingest_all(&rig, &events[..BATCH]).await.and(publish_all(&rig, &events).await) };
        let input = format!("Batches of the largest payloads against 500 filters of {}", pair.name);
        case(&rig, &input, &[Function::Ingest, Function::Api], both).await?;
    }
    Ok(())
}

async fn webhooks() -> Result<()> {
    let rig = start().await?;
    let _paused = rig.stack.pause().await;
    let settings = |merchant: &str| heavy::settings(merchant, &rig.url("/ok"), &rig.url("/token"));
    let merchants: Vec<_> = (0..BATCH).map(|number| format!("m{number}")).collect();
    for merchant in &merchants {
        create(&rig, (0..MAX_WEBHOOKS - 100).map(|_| settings(merchant))).await;
    }
    for (at, merchant) in merchants.iter().enumerate() {
        let webhooks: Vec<_> = (0..100).map(|_| settings(merchant)).collect();
        let import = async {
            let results = rig.api.post("/webhook/import", json!({"webhooks": webhooks})).await.expect(200);
            ensure!(results["data"].as_array().unwrap().iter().all(|result| result["created"] == true), "not imported");
            Ok(())
        };
        match at {
            0 => case(&rig, "An import of the 100 largest webhooks", &[Function::Api], import).await?,
            _ => import.await?,
        }
    }

    let events = |bytes, count| -> Vec<_> {
        merchants
            .iter()
            .cycle()
            .take(count)
            .map(|merchant| heavy::event(merchant, &heavy::text_payload(bytes)))
            .collect()
    };
    let (largest, many) = (events(MAX_PAYLOAD_BYTES, BATCH), events(55_000, 100));
    let input = "Ten of the largest payloads, for ten merchants with 500 of the largest webhooks";
    case(&rig, input, &[Function::Ingest], ingest_all(&rig, &largest)).await?;
    case(&rig, "100 events in 5.5 MB, for the same merchants", &[Function::Api], publish_all(&rig, &many)).await?;

    let queues = &rig.stack.cloud.queues;
    let dead_letters = queues.get(&rig.stack.template.environment["INGEST_DLQ_URL"]).expect("the template has it");
    let letters = events(MAX_PAYLOAD_BYTES, 3 * BATCH).into_iter();
    queues.send(letters.map(|body| queues.message(dead_letters, body.into(), "", Duration::ZERO, 0)).collect())?;
    let sweep = async { rig.stack.invoke(Function::Sweeper, b"{}".into(), 0).await.map(drop) };
    case(&rig, "Thirty of the largest payloads for them, as dead letters", &[Function::Sweeper], sweep).await?;

    let lists = async {
        for list in ["/webhook?limit=200", "/webhook?is_actived=true&limit=200", "/delivery?merchant_id=m0&limit=200"] {
            rig.api.get(list).await.expect(200);
        }
        Ok(())
    };
    case(&rig, "Pages of 200 of their webhooks and deliveries", &[Function::Api], lists).await
}

/// Bodies that fill their limit with the smallest parts.
async fn bodies() -> Result<()> {
    let rig = start().await?;
    let _paused = rig.stack.pause().await;
    let members =
        |bytes: usize| format!(r#"{{{}"merchant_id":"m","event":"t","data":1}}"#, r#""":0,"#.repeat(bytes / 5 - 10));
    let requests = async {
        rig.api.post("/event", members(4_000_000)).await.expect(202);
        rig.api.post("/event/batch", format!("[{}0]", "0,".repeat(2_900_000))).await.expect(413);
        rig.api.post("/webhook/import", format!(r#"{{"webhooks":[{}0]}}"#, "0,".repeat(2_900_000))).await.expect(422);
        let filter = |bytes: usize| {
            format!(
                r#"{{"merchant_id":"m","url":"{}","filter":[{}0]}}"#,
                rig.url("/ok"),
                r#"{"":0},"#.repeat(bytes / 7)
            )
        };
        rig.api.post("/webhook", filter(520_000)).await.expect(422);
        rig.api.post("/webhook/import", format!(r#"{{"webhooks":[{}]}}"#, filter(4_000_000))).await.expect(200);
        let sign_in = rig.api.http.post(format!("{}/console/login", rig.stack.url)).body("a&".repeat(2_900_000));
        ensure!(Response::of(sign_in).await.status == 413, "the form was read");
        Ok(())
    };
    case(&rig, "Requests that fill their limit with tiny members", &[Function::Api], requests).await?;

    let messages = [vec![members(400_000); 5], vec![hookledger_tests::filler(1 << 20); 2]].concat();
    case(&rig, "6 MB of such events, and of messages that are none", &[Function::Ingest], ingest_all(&rig, &messages))
        .await
}

async fn subscribers() -> Result<()> {
    let rig = start().await?;
    let settings = |merchant: &str, path| heavy::settings(merchant, &rig.url(path), &rig.url("/token"));
    let merchants: Vec<_> = (0..BATCH).map(|number| format!("m{number}")).collect();
    // Five secrets sign each POST twice.
    for id in create(&rig, merchants.iter().map(|merchant| settings(merchant, "/last-moment"))).await {
        for _ in 0..4 {
            rig.api.post(&format!("/webhook/{id}/rotate-secret"), "").await.expect(200);
        }
    }
    let paused = rig.stack.pause().await;
    let payload = heavy::text_payload(MAX_PAYLOAD_BYTES / 5);
    let events: Vec<_> = merchants.iter().flat_map(|merchant| vec![heavy::event(merchant, &payload); 5]).collect();
    ingest_all(&rig, &events).await?;
    let sending = async {
        drop(paused);
        rig.wait_for(events.len()).await?;
        rig.stack.settle().await;
        Ok(())
    };
    case(&rig, "50 of the largest sends to ten webhooks that answer after 8 s", &[Function::Sender], sending).await?;

    create(&rig, merchants.iter().map(|merchant| settings(&format!("failing-{merchant}"), "/verbose"))).await;
    let events = merchants.iter().map(|merchant| vec![heavy::event(&format!("failing-{merchant}"), &json!(1)); 20]);
    let events: Vec<_> = events.flatten().collect();
    let failures = async {
        rig.publish_in_batches(&events).await?;
        rig.stack.settle().await;
        Ok(())
    };
    case(&rig, "Sends whose answers have 90 headers and 64 KiB", &[Function::Sender], failures).await
}

async fn jobs() -> Result<()> {
    const MISSED: usize = 3000;
    let rig = start().await?;
    let mut webhooks = Vec::new();
    for merchant in (0..BATCH).map(|number| format!("m{number}")) {
        let path = format!("/webhook/{}", rig.hook(&merchant, "/ok", json!({})).await);
        rig.api.patch(&format!("{path}/active"), json!({"is_actived": false})).await.expect(200);
        rig.publish_in_batches(&vec![heavy::event(&merchant, &json!(1)); MISSED]).await?;
        rig.api.patch(&format!("{path}/active"), json!({"is_actived": true})).await.expect(200);
        webhooks.push(path);
    }
    rig.stack.settle().await;
    let recoveries = async {
        // Their first steps gather in the queue, and so come in one batch.
        let paused = rig.stack.pause().await;
        for path in &webhooks {
            rig.api.post(&format!("{path}/recover"), json!({"rate_per_second": 10_000})).await.expect(202);
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
        drop(paused);
        rig.wait_for(BATCH * MISSED).await?;
        rig.stack.settle().await;
        Ok(())
    };
    case(&rig, "Ten recoveries of 3,000 events each, at the highest rate", &[Function::Sweeper], recoveries).await
}
