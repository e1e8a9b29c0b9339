//! The local subscriber.

use crate::prelude::*;
use hookledger_core::webhook::signing::Secret;
use hookledger_tests::world::World;
use std::time::{Duration, Instant, UNIX_EPOCH};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

struct Listening {
    url: String,
    lines: Lines<BufReader<ChildStdout>>,
    _killed_on_drop: Child,
}

impl Listening {
    async fn start(cli: &Cli, flags: &str) -> Self {
        let mut child = cli.command(&format!("listen --port 0 {flags}")).spawn().unwrap();
        let first = BufReader::new(child.stderr.as_mut().unwrap()).lines().next_line().await.unwrap().unwrap();
        let url = first.strip_prefix("Listening on ").expect(&first).into();
        Self { url, lines: BufReader::new(child.stdout.take().unwrap()).lines(), _killed_on_drop: child }
    }

    async fn line(&mut self) -> String {
        tokio::time::timeout(Duration::from_secs(30), self.lines.next_line()).await.unwrap().unwrap().unwrap()
    }

    async fn post(&self, w: &World, secret: &Secret, age: u64, body: &'static str) -> u16 {
        let timestamp = UNIX_EPOCH.elapsed().unwrap().as_secs() - age;
        let request = w.http.post(&self.url).header("webhook-id", "one").header("webhook-timestamp", timestamp);
        let request = request.header("webhook-signature", secret.sign("one", timestamp, b"{}"));
        request.body(body).send().await.unwrap().status().as_u16()
    }
}

#[tokio::test]
async fn it_fails_first_then_accepts_then_marks_the_duplicate() {
    let (w, cli) = start().await;
    let secret = Secret::generate().to_string();
    let mut listening = Listening::start(&cli, &format!("--json --secret {secret} --fail-first 1 --status 503")).await;
    let hook = w.hook_with("m", json!({"url": listening.url, "secret": secret})).await;
    // From here on two signatures are sent, and the listener knows only the older.
    w.post(&format!("/webhook/{}/rotate-secret", hook.id), "").await.expect(200);
    let id = w.deliver("m").await;
    w.jump(61).await;
    w.replay(&id, json!({"confirm_duplicate": true})).await;
    for (status, duplicate) in [(503, false), (200, false), (200, true)] {
        let arrival = serde_json::from_str(&listening.line().await).unwrap();
        assert_has(&arrival, json!({"id": id, "signature": "valid", "status": status, "duplicate": duplicate}));
    }
}

#[tokio::test]
async fn it_refuses_a_wrong_secret_a_changed_body_and_an_old_timestamp() {
    let (w, cli) = start().await;
    let (secret, other) = (Secret::generate(), Secret::generate());
    let mut listening = Listening::start(&cli, &format!("--secret {secret}")).await;
    let table = [
        (&other, 0, "{}", 401, "signature invalid  answered 401"),
        (&secret, 0, "[]", 401, "signature invalid  answered 401"),
        (&secret, 400, "{}", 401, "signature stale  answered 401"),
        (&secret, 0, "{}", 200, "signature valid  answered 200"),
        (&secret, 0, "{}", 200, "DUPLICATE"),
    ];
    for (secret, age, body, status, ending) in table {
        assert_eq!(listening.post(&w, secret, age, body).await, status);
        let heading = listening.line().await;
        assert!(heading.ends_with(ending), "{heading}");
        assert_eq!(listening.line().await.trim(), body);
    }

    let (failing, started) = (Listening::start(&cli, "--fail --delay-ms 100").await, Instant::now());
    assert_eq!(failing.post(&w, &other, 0, "{}").await, 500);
    assert!(started.elapsed() >= Duration::from_millis(100));
    cli.fails("listen --port 0 --secret plain", 2, "whsec_").await;
    cli.fails(&format!("listen --port {}", w.receiver.address.port()), 1, "another --port").await;
}
