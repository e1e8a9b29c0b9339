//! Starts the binary, and checks how it ended.

use hookledger_tests::world::World;
use serde_json::Value;
use std::{process::Stdio, time::Duration};
use tokio::{io::AsyncWriteExt, process::Command};

#[derive(Clone)]
pub struct Cli {
    pub url: String,
    pub key: String,
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub async fn start() -> (World, Cli) {
    let world = World::start().await;
    let cli = Cli { url: world.stack.url.clone(), key: world.stack.admin_key.clone() };
    (world, cli)
}

pub fn sample(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/cli/samples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

impl Cli {
    pub fn with_key(&self, key: &str) -> Self {
        Self { key: key.into(), ..self.clone() }
    }

    /// `line` is split at spaces, except between single quotes.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hookledger"));
        for (at, part) in line.split('\'').enumerate() {
            command.args(if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() });
        }
        command.env_clear().env("HOOKLEDGER_URL", &self.url).env("HOOKLEDGER_KEY", &self.key).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub async fn run(&self, line: &str) -> Run {
        self.feed(line, "").await
    }

    pub async fn feed(&self, line: &str, input: impl AsRef<[u8]>) -> Run {
        let mut child = self.command(line).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let write = async move { stdin.write_all(input.as_ref()).await };
        let ended = tokio::time::timeout(Duration::from_secs(60), child.wait_with_output());
        let (_may_exit_unread, output) = tokio::join!(write, ended);
        let output = output.expect("the command did not end").unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    pub async fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).await.exits(0).json()
    }

    /// Asserts success, and that the output holds each of `parts`.
    pub async fn shows(&self, line: &str, parts: &[&str]) -> String {
        self.run(line).await.exits(0).prints(parts).stdout
    }

    /// Asserts the exit code, and that the error holds `part`.
    pub async fn fails(&self, line: &str, code: i32, part: &str) {
        self.run(line).await.exits(code).says(&[part]);
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn prints(self, parts: &[&str]) -> Self {
        assert!(parts.iter().all(|part| self.stdout.contains(part)), "{parts:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        assert!(parts.iter().all(|part| self.stderr.contains(part)), "{parts:?} in {self:#?}");
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// Serves `app` on loopback, and returns its URL.
pub async fn serve(app: axum::Router) -> String {
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    tokio::spawn(axum::serve(socket, app).into_future());
    url
}
