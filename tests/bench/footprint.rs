//! Cold starts, sizes and memory.

use crate::processes::{binary, function_binary, peak_mib};
use crate::rig::{Hosting, Rig, Setup};
use crate::{heading, percentile};
use anyhow::{Result, ensure};
use hookledger_local::functions::Function;
use hookledger_tests::{event_1k, filler};
use serde_json::{Value, json};
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const STARTS: usize = 15;

pub async fn run() -> Result<()> {
    heading(
        "Functions",
        "Function | Start to first answer, ms | Zipped, MB | Peak memory with ten 256 KiB payloads, MiB",
    );
    let rig = Rig::start(Setup { hosting: Hosting::Processes, ..Setup::default() }).await?;
    rig.hook("m", "/ok", json!({})).await;
    let large = |count| {
        (0..count)
            .map(|_| json!({"merchant_id": "m", "event": "t", "data": filler(256 * 1024 - 2)}).to_string())
            .collect::<Vec<_>>()
    };
    let (cloud, paused) = (&rig.stack.cloud, rig.stack.pause().await);
    rig.publish_by_queue(&large(10)).await?;
    rig.publish_in_batches(&large(10)).await?;
    drop(paused);
    rig.skip_waits(Duration::ZERO).await?;
    // The sweeper meets payloads only in dead letters.
    let dead_letters =
        cloud.queues.get(&rig.stack.template.environment["INGEST_DLQ_URL"]).expect("the template has it");
    cloud.queues.send(
        large(10)
            .into_iter()
            .map(|body| cloud.queues.message(dead_letters, body.into(), "", Duration::ZERO, 0))
            .collect(),
    )?;
    rig.stack.sweep().await?;
    rig.skip_waits(Duration::ZERO).await?;
    rig.wait_for(30).await?;
    let peaks: Vec<_> = Function::ALL.iter().map(|function| rig.processes.peak_mib(*function)).collect();

    // Each first invocation does real work: a publish, a fan-out, a delivery, a sweep.
    let _paused = rig.stack.pause().await;
    let batch_from = |variable: &str| -> Result<Value> {
        let queue = cloud.queues.get(&rig.stack.template.environment[variable]).expect("the template has it");
        let message = cloud.queues.receive(queue, 1, None)?.remove(0);
        Ok(json!({"Records": [{"messageId": message.id, "body": message.body}]}))
    };
    for (function, peak) in Function::ALL.iter().zip(peaks) {
        let mut times = Vec::new();
        for number in 0..STARTS {
            let event = match function {
                Function::Api => json!({
                    "rawPath": "/api/v3/webhook/event", "headers": {"authorization": "Bearer bench"},
                    "requestContext": {"http": {"method": "POST"}}, "body": event_1k("m", number),
                }),
                Function::Ingest => batch_from("INGEST_QUEUE_URL")?,
                Function::Sender => batch_from("DELIVERY_QUEUE_URL")?,
                Function::Sweeper => json!({}),
            };
            rig.processes.end_idle();
            let began = Instant::now();
            rig.stack.invoke(*function, event.to_string().into(), 0).await?;
            times.push(began.elapsed());
        }
        let zipped = Command::new("gzip").arg("-c").arg(function_binary(*function)?).output()?.stdout.len();
        println!("| {function} | {:.1} | {:.1} | {peak:.0} |", percentile(&mut times, 50), zipped as f64 / 1e6);
    }
    rig.wait_for(30 + STARTS).await?;
    publishing_a_file().await
}

async fn publishing_a_file() -> Result<()> {
    heading("`hookledger event publish FILE`, with 1 KB events and no webhook", "Lines | Seconds | Peak memory, MiB");
    for lines in [10_000, 100_000] {
        let (rig, mut file) = (Rig::start(Setup::default()).await?, tempfile::NamedTempFile::new()?);
        (0..lines).try_for_each(|number| writeln!(file, "{}", event_1k("m", number)))?;
        let mut command = Command::new(binary("hookledger")?);
        command
            .args(["event", "publish"])
            .arg(file.path())
            .envs([("HOOKLEDGER_URL", rig.stack.url.as_str()), ("HOOKLEDGER_KEY", "bench")]);
        let (began, mut child, mut peak) = (Instant::now(), command.stdout(Stdio::null()).spawn()?, 0.0);
        while child.try_wait()?.is_none() {
            peak = peak_mib(child.id()).unwrap_or(peak);
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        ensure!(child.wait()?.success(), "publishing failed");
        println!("| {lines} | {:.1} | {peak:.0} |", began.elapsed().as_secs_f64());
    }
    Ok(())
}
