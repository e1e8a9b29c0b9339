//! Runs every invocation in one other process, as a server would.
//!
//! Beside [`crate::processes`], it tells what the code costs from what switching between many processes costs.

use crate::processes::cpu_of;
use anyhow::{Result, ensure};
use axum::extract::{DefaultBodyLimit, Path};
use axum::{Router, http::StatusCode, routing::post, serve::ListenerExt};
use bytes::Bytes;
use hookledger_local::functions::{Function, InProcess, Runner};
use lambda_runtime::Context;
use parking_lot::Mutex;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::{collections::BTreeMap, net::TcpListener, process::Stdio, time::Duration};
use tokio::process::{Child, Command};

pub struct Host {
    listener: TcpListener,
    http: reqwest::Client,
    child: Mutex<Option<Child>>,
}

impl Host {
    pub fn new() -> Result<Self> {
        let http = hookledger_tests::client::Client::new("", None).http;
        Ok(Self { listener: TcpListener::bind("127.0.0.1:0")?, http, child: Mutex::default() })
    }

    /// The child runs [`serve`], on the listener that it gets as its standard input.
    pub fn start(&self, environment: &BTreeMap<String, String>) -> Result<()> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("--host").env_clear().envs(environment).stdout(Stdio::null()).kill_on_drop(true);
        let child = command.stdin(OwnedFd::from(self.listener.try_clone()?)).spawn()?;
        *self.child.lock() = Some(child);
        Ok(())
    }

    pub fn stop(&self) {
        self.child.lock().take();
    }

    pub fn cpu(&self) -> Duration {
        self.child.lock().as_ref().and_then(Child::id).map(cpu_of).unwrap_or_default()
    }
}

#[async_trait::async_trait]
impl Runner for Host {
    async fn invoke(&self, function: Function, event: Vec<u8>, context: Context) -> Result<Vec<u8>> {
        let url =
            format!("http://{}/{function}/{}/{}", self.listener.local_addr()?, context.request_id, context.deadline);
        let response = self.http.post(url).body(event).send().await?;
        ensure!(response.status().is_success(), "{}", response.text().await?);
        Ok(response.bytes().await?.into())
    }
}

/// On one thread, as each function's own `main` is.
#[tokio::main(flavor = "current_thread")]
pub async fn serve() -> Result<()> {
    let start = |_| hookledger_runtime::start(&|name| std::env::var(name).ok()).expect("the parent set the variables");
    let functions = Arc::new(InProcess::new(start));
    let invoke = async move |Path((function, request_id, deadline)): Path<(Function, String, u64)>, event: Bytes| {
        let mut context = Context::default();
        (context.request_id, context.deadline) = (request_id, deadline);
        let answer = functions.invoke(function, event.into(), context).await;
        answer.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
    };
    let router = Router::new().route("/{function}/{id}/{deadline}", post(invoke)).layer(DefaultBodyLimit::disable());
    let listener = TcpListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|connection| drop(connection.set_nodelay(true)));
    Ok(axum::serve(listener, router).await?)
}
