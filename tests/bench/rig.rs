//! A stack, a subscriber that only counts, and publishers.

use crate::host::Host;
use crate::processes::Processes;
use anyhow::{Context, Result, ensure};
use axum::body::Body;
use futures::{StreamExt, TryStreamExt, stream};
use hookledger_local::{Options, Stack, cloud::Meter};
use hookledger_runtime::logs::{self, JsonLines, Line};
use hookledger_tests::client::{Client, text};
use hookledger_tests::receiver::{self, Peer};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use tokio::sync::watch;

const PUBLISHERS: usize = 32;
pub static BEGAN: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Where the functions run.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Hosting {
    /// Beside the emulators, as in `hookledger dev`.
    #[default]
    InProcess,
    Processes,
    Shared,
}

#[derive(Clone, Copy, Default)]
pub struct Setup {
    pub port: u16,
    pub hosting: Hosting,
    pub tls: bool,
}

pub struct Rig {
    pub stack: Arc<Stack>,
    pub api: Client,
    pub processes: Arc<Processes>,
    host: Arc<Host>,
    sink: Peer,
    /// POSTs that were answered with 200.
    pub arrived: watch::Sender<usize>,
    /// From publishing to arrival, for the path `/timed`.
    pub latencies: Arc<Mutex<Vec<Duration>>>,
}

impl Rig {
    pub async fn start(setup: Setup) -> Result<Self> {
        logs::install(JsonLines::new("hookledger", |line: &Line| Meter::logged(line.to_json().len())));
        let (arrived, latencies) = (watch::Sender::new(0), Arc::<Mutex<Vec<_>>>::default());
        let (count, times) = (arrived.clone(), latencies.clone());
        let sink = receiver::serve(setup.tls, move |request| answer(request, count.clone(), times.clone()));
        let (processes, host) = (Arc::new(Processes::default()), Arc::new(Host::new()?));
        let stack = Stack::start(Options {
            port: setup.port,
            admin_key: Some("bench".into()),
            parameters: [("AllowedNetworks".into(), "127.0.0.0/8".into())].into(),
            extra_roots: sink.certificate.clone().map(String::into_bytes),
            runner: match setup.hosting {
                Hosting::InProcess => None,
                Hosting::Processes => Some(processes.clone()),
                Hosting::Shared => Some(host.clone()),
            },
            ..Options::default()
        })
        .await?;
        let mut environment = stack.function_environment();
        environment.extend(sink.certificate.clone().map(|pem| ("EXTRA_ROOTS_PEM".into(), pem)));
        if setup.hosting == Hosting::Shared {
            host.start(&environment)?;
        }
        processes.environment.get_or_init(|| environment);
        Ok(Self { api: Client::new(&stack.url, Some("bench")), stack, processes, host, sink, arrived, latencies })
    }

    /// Of the functions, when they run apart from the emulators.
    pub fn function_cpu(&self) -> Duration {
        self.processes.cpu() + self.host.cpu()
    }

    pub fn url(&self, path: &str) -> String {
        self.sink.url(path)
    }

    /// `path` chooses how the subscriber behaves: see [`answer`].
    pub async fn hook(&self, merchant: &str, path: &str, mut settings: Value) -> String {
        (settings["merchant_id"], settings["url"]) = (merchant.into(), self.url(path).into());
        text(&self.api.post("/webhook", settings).await.expect(201)["id"])
    }

    /// One event in each request.
    pub async fn publish_by_http(&self, events: impl Iterator<Item = String>) -> Result<()> {
        self.send_all(events.map(|event| self.api.request("POST", "/event").body(event)), PUBLISHERS).await
    }

    pub async fn publish_in_batches(&self, events: &[String]) -> Result<()> {
        self.send_all(
            events
                .chunks(100)
                .map(|batch| self.api.request("POST", "/event/batch").body(format!("[{}]", batch.join(",")))),
            2,
        )
        .await
    }

    /// In batches as large as SQS takes.
    pub async fn publish_by_queue(&self, events: &[String]) -> Result<()> {
        let request = |batch: &[String]| {
            let entries: Vec<_> =
                batch.iter().enumerate().map(|(at, body)| json!({"Id": at.to_string(), "MessageBody": body})).collect();
            let request =
                self.api.http.post(&self.stack.cloud.endpoint).header("x-amz-target", "AmazonSQS.SendMessageBatch");
            request.json(&json!({"QueueUrl": self.stack.ingest_queue_url(), "Entries": entries}))
        };
        self.send_all(events.chunks((1_000_000 / events[0].len()).clamp(1, 10)).map(request), 4).await
    }

    async fn send_all(&self, requests: impl Iterator<Item = reqwest::RequestBuilder>, at_once: usize) -> Result<()> {
        let send = async |request: reqwest::RequestBuilder| {
            let response = request.send().await?;
            let (status, body) = (response.status(), response.text().await?);
            ensure!(status.is_success(), "{status}: {body}");
            Ok(())
        };
        stream::iter(requests).map(send).buffer_unordered(at_once).try_collect().await
    }

    pub async fn wait_for(&self, count: usize) -> Result<()> {
        let mut arrived = self.arrived.subscribe();
        let waited =
            tokio::time::timeout(Duration::from_secs(300), arrived.wait_for(|arrived| *arrived >= count)).await;
        waited.map(drop).with_context(|| format!("{} of {count} arrived", *self.arrived.borrow()))
    }

    /// Moves the clock from wake-up to wake-up, until none is left.
    pub async fn skip_waits(&self, least: Duration) -> Result<()> {
        loop {
            self.stack.settle().await;
            let Some(next) = self.stack.cloud.next_wake_up() else { return Ok(()) };
            self.stack.jump(next.since(self.stack.cloud.now()) + least).await?;
        }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.stack.stop();
        self.processes.end_idle();
        self.host.stop();
    }
}

async fn answer(
    request: http::Request<Body>,
    arrived: watch::Sender<usize>,
    latencies: Arc<Mutex<Vec<Duration>>>,
) -> std::io::Result<http::Response<Body>> {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.map_err(std::io::Error::other)?;
    let json = || serde_json::from_slice::<Value>(&body).unwrap_or_default();
    let status = match head.uri.path() {
        "/token" => return Ok(http::Response::new(r#"{"access_token":"t"}"#.into())),
        "/hang" => std::future::pending().await,
        "/gone" => 410,
        "/verbose" => {
            let headers = (0..90).map(|_| (hookledger_tests::filler(128), hookledger_tests::filler(128)));
            let response =
                headers.fold(http::Response::builder(), |response, (name, value)| response.header(name, value));
            return Ok(response.status(503).body(hookledger_tests::filler(64 * 1024).into()).expect("it is valid"));
        }
        "/last-moment" => {
            tokio::time::sleep(Duration::from_secs(8)).await;
            200
        }
        "/flaky" if rand::random_bool(0.3) && json()["attempt"] != 5 => 503,
        _ => 200,
    };
    if head.uri.path() == "/timed" {
        latencies.lock().push(BEGAN.elapsed() - Duration::from_micros(json()["data"].as_u64().unwrap_or_default()));
    }
    if status == 200 {
        arrived.send_modify(|count| *count += 1);
    }
    if head.uri.path() == "/slow" {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    Ok(http::Response::builder().status(status).body(Body::empty()).expect("the status is valid"))
}
