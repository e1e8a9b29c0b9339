//! `hookledger dev` as a process: its demo, and what survives a `kill -9`.

use crate::prelude::*;
use hookledger_tests::client::Client;
use hookledger_tests::receiver::Receiver;
use std::collections::HashSet;
use std::{path::Path, process::Stdio, time::Duration};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

struct Dev {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
    api: Client,
}

fn command(data: &Path, flags: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hookledger"));
    command
        .args(["dev", "--port", "0", "--data"])
        .arg(data)
        .args(flags)
        .env_clear()
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    command
}

impl Dev {
    async fn start(data: &Path, flags: &[&str]) -> Self {
        let mut process = command(data, flags).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut dev = Self { process, output, api: Client::new("", None) };
        let last_word = |line: String| line.rsplit(' ').next().map(str::to_owned);
        dev.api.url = last_word(dev.line_with("running at").await).unwrap();
        dev.api.key = last_word(dev.line_with("Admin key").await);
        dev
    }

    async fn line_with(&mut self, part: &str) -> String {
        let found = async {
            loop {
                match self.output.next_line().await.unwrap() {
                    Some(line) if line.contains(part) => return line,
                    line => assert!(line.is_some(), "it ended before printing {part}"),
                }
            }
        };
        tokio::time::timeout(Duration::from_secs(30), found).await.unwrap_or_else(|_| panic!("it did not print {part}"))
    }
}

#[tokio::test]
async fn the_demo_shows_each_outcome_and_a_command_that_works() {
    let data = tempfile::tempdir().unwrap();
    let mut dev = Dev::start(data.path(), &["--demo"]).await;
    let curl = dev.line_with("curl ").await;
    for outcome in [" delivered ", " retrying ", " failed "] {
        assert!(dev.line_with(outcome).await.contains("attempt 1"));
    }
    assert!(curl.contains(&dev.api.url) && curl.contains(dev.api.key.as_ref().unwrap()));
    dev.api.post("/event", curl.split('\'').nth(1).unwrap()).await.expect(202);

    let second = command(data.path(), &[]).stderr(Stdio::piped()).output().await.unwrap();
    assert!(String::from_utf8_lossy(&second.stderr).contains("another hookledger dev is using"));
}

#[tokio::test(flavor = "multi_thread")]
async fn twenty_kills_under_load_lose_no_accepted_event() {
    let (data, receiver) = (tempfile::tempdir().unwrap(), Receiver::start(false).await);
    let accepted = std::sync::Mutex::new(HashSet::new());
    for round in 0..20 {
        let mut dev = Dev::start(data.path(), &[]).await;
        if round == 0 {
            dev.api.post("/webhook", json!({"merchant_id": "m", "url": receiver.url("/m")})).await.expect(201);
        }
        let info = dev.api.get("/_dev/info").await.expect(200);
        let (api, enough) = (&dev.api, tokio::sync::Notify::new());
        let publish = async |publisher: usize| {
            for number in 0..1000 {
                let id = format!("{round}-{publisher}-{number}");
                let event = json!({"merchant_id": "m", "event": "t", "id": id, "data": 1}).to_string();
                let request = if publisher.is_multiple_of(2) {
                    api.request("POST", "/event").body(event)
                } else {
                    let message = json!({"QueueUrl": info["ingest_queue_url"], "MessageBody": event});
                    api.http
                        .post(text(&info["sqs_endpoint"]))
                        .header("x-amz-target", "AmazonSQS.SendMessage")
                        .body(message.to_string())
                };
                let Ok(response) = request.send().await else { return };
                assert!(response.status().is_success());
                accepted.lock().unwrap().insert(id);
                if publisher == 0 && number == 3 + round % 7 {
                    enough.notify_one();
                }
            }
        };
        let kill = async {
            enough.notified().await;
            dev.process.kill().await.unwrap();
        };
        tokio::join!(futures::future::join_all((0..6).map(publish)), kill);
    }

    let (dev, accepted) = (Dev::start(data.path(), &[]).await, accepted.into_inner().unwrap());
    let mut missing = accepted.clone();
    for _ in 0..30 {
        dev.api.post("/_dev/clock", json!({"advance_seconds": 200})).await.expect(200);
        receiver.requests("/m").iter().for_each(|request| _ = missing.remove(&text(&request.json()["event_id"])));
        if missing.is_empty() {
            break;
        }
    }
    println!("{} events were accepted", accepted.len());
    assert!(missing.is_empty() && accepted.len() > 200, "{} of {} are lost", missing.len(), accepted.len());
}
