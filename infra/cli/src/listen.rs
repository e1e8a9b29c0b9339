//! `hookledger listen`: a subscriber on 127.0.0.1, for trying a webhook out.

use crate::api::Reply;
use crate::exit::Failure;
use crate::input;
use crate::output::{self, Output};
use anyhow::{Context, Result};
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use hookledger_core::time::Time;
use hookledger_core::webhook::signing::Secret;
use parking_lot::Mutex;
use serde_json::json;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{collections::HashSet, net::Ipv4Addr, sync::Arc};
use subtle::ConstantTimeEq;
use tokio::sync::mpsc;

/// What the Standard Webhooks verifiers allow.
const TOLERANCE_SECONDS: u64 = 300;
const FAILURE: u16 = 500;

#[derive(clap::Args)]
pub struct Args {
    /// 0 picks a free one
    #[arg(long, default_value_t = 9000)]
    port: u16,
    /// The webhook's secret, or @FILE. Repeatable. Without one, signatures are not checked
    #[arg(long, env = "HOOKLEDGER_SECRET", hide_env_values = true, value_parser = input::text)]
    secret: Vec<String>,
    /// Answer with this status. With --fail-first, only the first requests get it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(200..600))]
    status: Option<u16>,
    /// Answer 500
    #[arg(long, conflicts_with_all = ["status", "fail_first"])]
    fail: bool,
    /// Fail this many requests, then answer 200
    #[arg(long, value_name = "N")]
    fail_first: Option<u64>,
    /// Wait before each answer. More than 10000 times the sender out
    #[arg(long, value_name = "MS", default_value_t = 0)]
    delay_ms: u64,
}

struct Listener {
    args: Args,
    secrets: Vec<Secret>,
    out: Output,
    seen: Mutex<Seen>,
    stop: mpsc::Sender<anyhow::Error>,
}

/// Requests with a bad signature leave no trace here.
#[derive(Default)]
struct Seen {
    requests: u64,
    accepted: HashSet<String>,
}

pub async fn run(args: Args, out: Output) -> Result<()> {
    let secrets: Result<Vec<Secret>, _> = args.secret.iter().map(|secret| secret.parse()).collect();
    let secrets =
        secrets.map_err(|_| Failure::usage("--secret must be the webhook's secret, which starts with whsec_"))?;
    let socket = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, args.port)).await;
    let socket = socket.with_context(|| format!("cannot listen on port {}; choose another --port", args.port))?;
    output::note(format_args!("Listening on http://{}", socket.local_addr()?));
    if secrets.is_empty() {
        output::note("Signatures are not checked; pass --secret to check them.");
    }
    let (stop, mut stopped) = mpsc::channel(1);
    let listener = Arc::new(Listener { args, secrets, out, seen: Mutex::default(), stop });
    let app = axum::Router::new().fallback(axum::routing::post(receive)).with_state(listener);
    tokio::select! {
        served = axum::serve(socket, app) => Ok(served?),
        Some(error) = stopped.recv() => Err(error),
    }
}

async fn receive(State(listener): State<Arc<Listener>>, uri: Uri, headers: HeaderMap, body: Bytes) -> StatusCode {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let id = header(&headers, "webhook-id");
    let signature = match listener.secrets.is_empty() {
        true => Ok("unchecked"),
        false => verify(&listener.secrets, &headers, &body, now.as_secs()).map(|()| "valid"),
    };
    let (status, duplicate) = if signature.is_ok() { listener.answer(id) } else { (401, false) };
    let (Ok(signature) | Err(signature)) = signature;
    let (at, path, body) = (Time::default() + now, uri.path(), String::from_utf8_lossy(&body));
    let value = json!({
        "received_at": at, "path": path, "id": id, "signature": signature,
        "duplicate": duplicate, "status": status, "body": body,
    });
    let shown = listener.out.show(&Reply { text: value.to_string(), value }, |_| {
        let mark = if duplicate { "  DUPLICATE" } else { "" };
        let heading = format!("{at}  POST {path}  {id}  signature {signature}  answered {status}{mark}");
        format!("{}\n  {}", output::plain(&heading), output::plain_json(&body))
    });
    if let Err(error) = shown {
        let _already_stopping = listener.stop.try_send(error);
    }
    tokio::time::sleep(Duration::from_millis(listener.args.delay_ms)).await;
    StatusCode::from_u16(status).expect("--status is checked")
}

impl Listener {
    /// The status, and whether this id was accepted before.
    fn answer(&self, id: &str) -> (u16, bool) {
        let mut seen = self.seen.lock();
        seen.requests += 1;
        let status = match self.args.fail_first {
            Some(count) if seen.requests > count => 200,
            first => self.args.status.unwrap_or(if first.is_some() || self.args.fail { FAILURE } else { 200 }),
        };
        let duplicate = seen.accepted.contains(id);
        if status < 300 && !id.is_empty() {
            seen.accepted.insert(id.into());
        }
        (status, duplicate)
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn verify(secrets: &[Secret], headers: &HeaderMap, body: &[u8], now: u64) -> Result<(), &'static str> {
    let timestamp: u64 = header(headers, "webhook-timestamp").parse().map_err(|_| "missing")?;
    let matches = |secret: &Secret| {
        let expected = secret.sign(header(headers, "webhook-id"), timestamp, body);
        let mut offered = header(headers, "webhook-signature").split(' ');
        offered.any(|signature| signature.as_bytes().ct_eq(expected.as_bytes()).into())
    };
    match (secrets.iter().any(matches), timestamp.abs_diff(now) <= TOLERANCE_SECONDS) {
        (false, _) => Err("invalid"),
        (true, false) => Err("stale"),
        (true, true) => Ok(()),
    }
}
