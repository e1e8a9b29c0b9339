//! Runs the real function binaries as Lambda does: one invocation at a time in each process, over the runtime API.

use crate::cgroup::Confinement;
use anyhow::{Context as _, Result, bail};
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::routing::{get, post};
use axum::{Router, http::Response, serve::ListenerExt};
use bytes::Bytes;
use hookledger_local::functions::{Function, Runner};
use lambda_runtime::Context;
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{path::PathBuf, process::Stdio};
use tokio::process::{Child, Command};
use tokio::sync::{Mutex as AsyncMutex, mpsc};

const API: &str = "/2018-06-01/runtime/invocation";

struct Process {
    child: Child,
    events: mpsc::Sender<Response<Body>>,
    answers: mpsc::Receiver<(String, Bytes)>,
}

#[derive(Default)]
pub struct Processes {
    pub environment: OnceLock<BTreeMap<String, String>>,
    idle: Mutex<HashMap<Function, Vec<Process>>>,
    pids: Mutex<Vec<(Function, u32)>>,
    /// The memory of each function, in MB, while new processes are to be confined to it.
    memory_limits: Mutex<HashMap<Function, u64>>,
    confinements: Mutex<Vec<Confinement>>,
    extremes: Mutex<HashMap<Function, Extremes>>,
}

/// The worst of a function's invocations.
#[derive(Clone, Copy, Default)]
pub struct Extremes {
    pub slowest: Duration,
    pub peak_mib: f64,
    /// Those that failed, were killed or timed out.
    pub unfinished: usize,
}

pub fn binary(name: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(name))
}

pub fn function_binary(function: Function) -> Result<PathBuf> {
    binary(&format!("hookledger-{}", function.as_str().to_lowercase()))
}

/// The most memory that a living process has held.
pub fn peak_mib(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

/// The CPU time of a process's living threads.
pub fn cpu_of(pid: u32) -> Duration {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let nanos =
        |path: PathBuf| std::fs::read_to_string(path.join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok();
    Duration::from_nanos(threads.filter_map(|thread| nanos(thread.path())).sum())
}

impl Processes {
    /// Of every function so far, their starts included.
    pub fn cpu(&self) -> Duration {
        self.pids.lock().iter().map(|(_, pid)| cpu_of(*pid)).sum()
    }

    pub fn peak_mib(&self, function: Function) -> f64 {
        self.pids
            .lock()
            .iter()
            .filter(|(kind, _)| *kind == function)
            .filter_map(|(_, pid)| peak_mib(*pid))
            .fold(0.0, f64::max)
    }

    /// The next invocations are cold.
    pub fn end_idle(&self) {
        self.idle.lock().clear();
    }

    /// The next invocations are cold, and run within `memory_limits`.
    pub async fn restart(&self, memory_limits: HashMap<Function, u64>) -> Result<()> {
        let idle: Vec<_> = self.idle.lock().drain().flat_map(|(_, processes)| processes).collect();
        for mut process in idle {
            process.child.kill().await?;
        }
        self.confinements.lock().clear();
        self.extremes.lock().clear();
        *self.memory_limits.lock() = memory_limits;
        Ok(())
    }

    /// Since the last restart.
    pub fn extremes(&self, function: Function) -> Option<Extremes> {
        self.extremes.lock().get(&function).copied()
    }

    async fn start(&self, function: Function) -> Result<Process> {
        let ((events, next_event), (answer, answers)) = (mpsc::channel(1), mpsc::channel(1));
        let next_event = Arc::new(AsyncMutex::new(next_event));
        let respond =
            async |State(answer): State<mpsc::Sender<_>>, Path((_, kind)): Path<(String, String)>, body: Bytes| {
                let _ended = answer.send((kind, body)).await;
                http::StatusCode::ACCEPTED
            };
        let runtime_api = Router::new()
            .route(&format!("{API}/next"), get(async move || next_event.lock().await.recv().await.unwrap_or_default()))
            .route(&format!("{API}/{{id}}/{{kind}}"), post(respond))
            .layer(DefaultBodyLimit::disable())
            .with_state(answer.clone());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let child = Command::new(function_binary(function)?)
            .env_clear()
            .envs(self.environment.get().context("the stack has not started")?)
            .env("AWS_LAMBDA_RUNTIME_API", listener.local_addr()?.to_string())
            .envs([
                ("AWS_LAMBDA_FUNCTION_NAME", function.as_str()),
                ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "256"),
                ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
            ])
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        self.pids.lock().extend(child.id().map(|pid| (function, pid)));
        if let (Some(pid), Some(memory_mb)) = (child.id(), self.memory_limits.lock().get(&function)) {
            self.confinements.lock().push(Confinement::of(pid, *memory_mb)?);
        }
        let server = axum::serve(listener.tap_io(|connection| drop(connection.set_nodelay(true))), runtime_api);
        tokio::spawn(server.with_graceful_shutdown(async move { answer.closed().await }).into_future());
        Ok(Process { child, events, answers })
    }
}

#[async_trait::async_trait]
impl Runner for Processes {
    async fn invoke(&self, function: Function, event: Vec<u8>, context: Context) -> Result<Vec<u8>> {
        let began = Instant::now();
        self.extremes.lock().entry(function).or_default().unfinished += 1;
        let warm = self.idle.lock().entry(function).or_default().pop();
        let mut process = match warm {
            Some(process) => process,
            None => self.start(function).await?,
        };
        let invocation = Response::builder()
            .header("lambda-runtime-aws-request-id", context.request_id)
            .header("lambda-runtime-deadline-ms", context.deadline)
            .header("lambda-runtime-trace-id", context.xray_trace_id.unwrap_or_default())
            .header("lambda-runtime-invoked-function-arn", "arn:aws:lambda:us-east-1:000000000000:function:local");
        process.events.send(invocation.body(event.into())?).await.ok().context("the runtime API has ended")?;
        let (kind, body) = process.answers.recv().await.context("the runtime API has ended")?;
        if let Some(extremes) = self.extremes.lock().get_mut(&function) {
            extremes.slowest = extremes.slowest.max(began.elapsed());
            extremes.unfinished -= usize::from(kind == "response");
            // Reading it for each invocation would weigh on the other benchmarks.
            if !self.memory_limits.lock().is_empty() {
                extremes.peak_mib = extremes.peak_mib.max(process.child.id().and_then(peak_mib).unwrap_or_default());
            }
        }
        self.idle.lock().entry(function).or_default().push(process);
        if kind != "response" {
            bail!("{}", String::from_utf8_lossy(&body));
        }
        Ok(body.into())
    }
}
