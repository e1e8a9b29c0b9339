//! Starts the stack, runs its invocations, and moves its clock.

use crate::cloud::usage::BILLED_TO;
use crate::cloud::{Cloud, queue::new_message_id};
use crate::control;
use crate::functions::{Function, InProcess, Runner};
use crate::network::{Faultless, Network, RUNNING, Running, sdk_config};
use crate::poller::Mapping;
use crate::prices::PLATFORM_LOG_BYTES;
use crate::template::{REGION, Template, number};
use anyhow::{Context as _, Result, anyhow};
use aws_types::SdkConfig;
use axum::serve::ListenerExt;
use hookledger_core::access::{Actor, ApiKey, LastAdmin, Role};
use hookledger_core::id::Uid;
use hookledger_core::time::{DAY, MINUTE};
use hookledger_runtime::{Settings, Wiring};
use hookledger_service::Service;
use hookledger_transport::{HttpTransport, Lookup, SystemLookup, Transport, tls_config};
use hookledger_wire::requests::NewKey;
use std::net::Ipv4Addr;
use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{Notify, OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock, watch};
use tokio::time::{sleep, timeout};

const TICK: Duration = Duration::from_millis(50);
/// How long moving the clock waits for queued work, which under steady load never ends.
const PATIENCE: Duration = Duration::from_secs(3);
const ADMIN_NAME: &str = "admin";

/// How to start a [`Stack`]. By default it takes a free port and keeps everything in memory.
#[derive(Default)]
pub struct Options {
    /// 0 takes any free port.
    pub port: u16,
    /// `None` keeps everything in memory.
    pub data: Option<PathBuf>,
    pub admin_key: Option<String>,
    /// In place of a generated one.
    pub data_key: Option<String>,
    /// Values for the template's parameters.
    pub parameters: BTreeMap<String, String>,
    pub extra_roots: Option<Vec<u8>>,
    pub lookup: Option<Arc<dyn Lookup>>,
    pub network: Option<Arc<dyn Network>>,
    pub runner: Option<Arc<dyn Runner>>,
    /// Stands in for all subscribers. The stack then opens no socket, runs on tokio's time, and waits to be advanced.
    pub simulated: Option<Arc<dyn Transport>>,
}

/// A running local stack: the four functions, the cloud that they call, and the listeners.
pub struct Stack {
    pub url: String,
    pub admin_key: String,
    pub dynamodb_endpoint: String,
    pub template: Template,
    pub cloud: Arc<Cloud>,
    /// The service as `hookledger bootstrap` and `repair` use it, outside any function's role.
    pub deployer: Service,
    /// For SDK clients that act as the deployer.
    pub sdk: SdkConfig,
    runner: Arc<dyn Runner>,
    mappings: Vec<Arc<Mapping>>,
    /// Held for reading by each invocation from a queue or the schedule.
    work: Arc<RwLock<()>>,
    stopped: watch::Sender<bool>,
}

impl Stack {
    /// Builds the template's resources, installs the admin key, and polls and listens until [`Self::stop`].
    pub async fn start(options: Options) -> Result<Arc<Self>> {
        let simulated = options.simulated.is_some();
        let listeners = if simulated { None } else { Some([listen(options.port)?, listen(0)?, listen(0)?]) };
        let address = |at: usize| -> Result<String> {
            Ok(format!(
                "http://{}",
                listeners.as_ref().map_or(Ok(([127, 0, 0, 1], 0).into()), |all| all[at].local_addr())?
            ))
        };
        let template = Template::resolve(&options.parameters, &address(1)?)?;
        let settings = Settings::read(&|name| template.environment.get(name).cloned())?;
        let cloud =
            Arc::new(Cloud::open(&template, address(1)?, options.data.as_deref(), options.data_key, simulated)?);

        let transport = match options.simulated {
            Some(transport) => transport,
            None => {
                let tls = tls_config(options.extra_roots.as_deref())
                    .map_err(|why| anyhow!("the extra roots cannot be used: {why}"))?;
                Arc::new(HttpTransport::new(
                    &tls,
                    settings.allowed_networks.clone(),
                    options.lookup.unwrap_or(Arc::new(SystemLookup)),
                )?)
            }
        };
        let network = options.network.unwrap_or(Arc::new(Faultless));
        let service = |caller| {
            let sdk = sdk_config(caller, network.clone(), cloud.clone());
            hookledger_runtime::service(
                settings.clone(),
                Wiring { sdk, clock: cloud.clock.clone(), transport: transport.clone() },
            )
        };
        let stack = Arc::new(Self {
            url: address(0)?,
            dynamodb_endpoint: address(2)?,
            // Derived, so that it stays the same across restarts without being stored.
            admin_key: options
                .admin_key
                .unwrap_or_else(|| format!("hlk_{}", Uid::hash(&[b"admin", cloud.data_key.as_bytes()]))),
            deployer: service(None),
            sdk: sdk_config(None, network.clone(), cloud.clone()),
            runner: options.runner.unwrap_or_else(|| Arc::new(InProcess::new(|function| service(Some(function))))),
            mappings: Mapping::all(&template)?,
            work: Arc::default(),
            stopped: watch::Sender::new(false),
            template,
            cloud,
        });
        stack.cloud.delete_expired_items().await?;
        stack.install_admin_key().await?;
        for mapping in &stack.mappings {
            stack.spawn(mapping.clone().poll(stack.clone()));
        }
        if let Some(listeners) = listeners {
            stack.serve(listeners);
        }
        Ok(stack)
    }

    fn serve(self: &Arc<Self>, listeners: [TcpListener; 3]) {
        let routers = [control::api, control::cloud, control::tables].map(|router| router(self.clone()));
        for (listener, router) in listeners.into_iter().zip(routers) {
            let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
            self.spawn(async { Ok(axum::serve(listener, router).await?) });
        }
        let (ticking, sweeping, expiring) = (self.clone(), self.clone(), self.clone());
        self.repeat(TICK, async move || ticking.cloud.tick());
        self.repeat(MINUTE, async move || sweeping.sweep().await);
        self.repeat(DAY, async move || expiring.cloud.delete_expired_items().await);
    }

    fn repeat<F: Future<Output = Result<()>> + Send>(
        &self,
        every: Duration,
        task: impl FnOnce() -> F + Clone + Send + 'static,
    ) {
        self.spawn(async move {
            loop {
                sleep(every).await;
                report(task.clone()().await);
            }
        });
    }

    async fn install_admin_key(&self) -> Result<()> {
        let (service, by) = (&self.deployer, Actor::system().grant()?);
        if service.access().authenticate(&self.admin_key).await.is_ok() {
            return Ok(());
        }
        if let Some(earlier) =
            service.access().key_named(&by, ADMIN_NAME).await?.filter(|id| *id != ApiKey::id_of(&self.admin_key))
        {
            service.access().revoke_key(&by, earlier, LastAdmin::Revoke).await?;
        }
        service
            .access()
            .install_key(
                &by,
                NewKey { name: ADMIN_NAME.into(), role: Role::Admin, merchant_id: None },
                self.admin_key.clone(),
            )
            .await?;
        Ok(())
    }

    /// Where an SQS client publishes events to this stack.
    pub fn ingest_queue_url(&self) -> &str {
        &self.template.environment["INGEST_QUEUE_URL"]
    }

    /// The template's variables, and those that Lambda adds to reach AWS.
    pub fn function_environment(&self) -> BTreeMap<String, String> {
        let aws = [
            ("AWS_ENDPOINT_URL", self.cloud.endpoint.as_str()),
            ("AWS_REGION", REGION),
            ("AWS_ACCESS_KEY_ID", "local"),
            ("AWS_SECRET_ACCESS_KEY", "local"),
        ];
        self.template
            .environment
            .clone()
            .into_iter()
            .chain(aws.map(|(name, value)| (name.into(), value.into())))
            .collect()
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = Result<()>> + Send + 'static) {
        let mut stopped = self.stopped.subscribe();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = stopped.wait_for(|stopped| *stopped) => {}
                result = task => report(result),
            }
        });
    }

    /// Ends every task at once, as a crash would.
    pub fn stop(&self) {
        self.stopped.send_replace(true);
    }

    /// Invokes a function with a JSON event, under Lambda's timeout and size limit. `hops` is the length of the chain
    /// of invocations that led here.
    pub async fn invoke(&self, function: Function, event: Vec<u8>, hops: u8) -> Result<Vec<u8>> {
        let limit = Duration::from_secs(number(&self.template.function(function)["Timeout"])?);
        let mut context = lambda_runtime::Context::default();
        (context.request_id, context.deadline) = (new_message_id(), (self.cloud.now() + limit).millis());
        context.xray_trace_id =
            Some(format!("Root=1-{:08x}-{:024x}", self.cloud.now().seconds(), Uid::random().number() >> 32));
        {
            let mut usage = self.cloud.meter.usage();
            usage.invocations += 1;
            usage.log_bytes += PLATFORM_LOG_BYTES;
        }
        let killed = Arc::new(Notify::new());
        let running = RUNNING
            .scope(Running { hops: hops + 1, killed: killed.clone() }, self.runner.invoke(function, event, context));
        let answer = tokio::select! {
            biased;
            () = killed.notified() => Err(anyhow!("the {function} function was killed")),
            result = timeout(limit, BILLED_TO.scope(self.cloud.clone(), running)) => result.with_context(|| format!("the {function} function timed out"))?,
        }?;
        anyhow::ensure!(
            answer.len() <= hookledger_api::MAX_BODY_BYTES,
            "the {function} function's answer is larger than Lambda's 6 MB"
        );
        Ok(answer)
    }

    /// Invokes the sweeper as its schedule would, and waits for it to return.
    pub async fn sweep(&self) -> Result<()> {
        let _working = self.begin_work().await;
        let event = br#"{"source":"aws.events","detail-type":"Scheduled Event","detail":{}}"#;
        self.invoke(Function::Sweeper, event.into(), 0).await.map(drop)
    }

    pub(crate) async fn begin_work(&self) -> OwnedRwLockReadGuard<()> {
        self.work.clone().read_owned().await
    }

    /// Waits for running invocations, and starts no more until the guard is dropped. The API still answers.
    pub async fn pause(&self) -> OwnedRwLockWriteGuard<()> {
        self.work.clone().write_owned().await
    }

    /// Waits until nothing is running and no message is ready.
    pub async fn settle(&self) {
        let ready = |mapping: &Arc<Mapping>| {
            self.cloud.queues.get(&mapping.queue).is_some_and(|queue| queue.counts().ready > 0)
        };
        while !self.work.try_write().is_ok_and(|_idle| !self.mappings.iter().any(ready)) {
            sleep(Duration::from_millis(2)).await;
        }
    }

    /// Moves the clock once the work at hand is done. What falls due starts, and is not waited for.
    pub async fn advance(&self, by: Duration) -> Result<()> {
        let _still_busy = timeout(PATIENCE, self.settle()).await;
        self.jump(by).await?;
        self.sweep().await?;
        self.cloud.delete_expired_items().await
    }

    /// As [`Self::advance`], with no sweep and no TTL.
    pub async fn jump(&self, by: Duration) -> Result<()> {
        let _paused = self.pause().await;
        self.cloud.advance(by)
    }
}

fn listen(port: u16) -> Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket
        .bind((Ipv4Addr::LOCALHOST, port).into())
        .with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
    Ok(socket.listen(4096)?)
}

fn report(result: Result<()>) {
    if let Err(error) = result {
        tracing::error!(cause = format!("{error:#}"), "fault");
    }
}
