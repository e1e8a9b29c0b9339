//! Carries SDK calls from a function to the cloud, in process. Tests stand here to watch calls and break them.

use crate::cloud::{Call, Cloud, Reply};
use crate::functions::Function;
use crate::template::REGION;
use aws_credential_types::Credentials;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use aws_types::SdkConfig;
use bytes::Bytes;
use hookledger_runtime::aws;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tokio::sync::Notify;

/// A call that brought no reply.
pub enum Lost {
    Connection,
    /// The function dies where it stands.
    Function,
}

/// What lies between the SDK clients and the cloud. A test's own can record, delay or lose calls.
#[async_trait::async_trait]
pub trait Network: Send + Sync {
    /// `caller` is `None` for the deployer.
    async fn carry(&self, caller: Option<Function>, call: Call, cloud: &Cloud) -> Result<Reply, Lost>;
}

pub(crate) struct Faultless;

#[async_trait::async_trait]
impl Network for Faultless {
    async fn carry(&self, _: Option<Function>, call: Call, cloud: &Cloud) -> Result<Reply, Lost> {
        Ok(cloud.handle(&call).await)
    }
}

/// The invocation that a task belongs to.
pub(crate) struct Running {
    pub hops: u8,
    pub killed: Arc<Notify>,
}

tokio::task_local! {
    pub(crate) static RUNNING: Running;
}

#[derive(Clone)]
struct Connector {
    caller: Option<Function>,
    network: Arc<dyn Network>,
    cloud: Arc<Cloud>,
}

impl std::fmt::Debug for Connector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.caller.fmt(f)
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let this = self.clone();
        HttpConnectorFuture::new(async move {
            let path = request.uri().strip_prefix(&this.cloud.endpoint).unwrap_or_default();
            let body = Bytes::copy_from_slice(request.body().bytes().unwrap_or_default());
            let call = Call::new(
                request.headers().get("x-amz-target"),
                path,
                body,
                RUNNING.try_with(|running| running.hops).unwrap_or(0),
            );
            match this.network.carry(this.caller, call, &this.cloud).await {
                Ok(reply) => HttpResponse::try_from(reply.into_http::<SdkBody>())
                    .map_err(|error| ConnectorError::other(error.into(), None)),
                Err(Lost::Function) if RUNNING.try_with(|running| running.killed.notify_one()).is_ok() => {
                    std::future::pending().await
                }
                Err(_) => Err(ConnectorError::io("the connection was lost".into())),
            }
        })
    }
}

/// With made-up credentials: the user's own AWS configuration is never read.
pub(crate) fn sdk_config(caller: Option<Function>, network: Arc<dyn Network>, cloud: Arc<Cloud>) -> SdkConfig {
    let endpoint = cloud.endpoint.clone();
    let client = aws::client_of(Connector { caller, network, cloud });
    // The SDK keeps one budget of retries for each region in a process. On Lambda, no two functions share one.
    static CLIENTS: AtomicUsize = AtomicUsize::new(0);
    let region = caller.map_or(REGION.into(), |_| format!("local-{}", CLIENTS.fetch_add(1, Relaxed)));
    aws::config(region, Credentials::new("local", "local", None, None, "local"), client).endpoint_url(endpoint).build()
}
