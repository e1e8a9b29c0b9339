//! The SDK's configuration, built by hand: a function has one source of credentials, and no time to look for others.

use crate::Environment;
use anyhow::{Context, Result};
use aws_credential_types::{Credentials, provider::SharedCredentialsProvider};
use aws_smithy_async::{rt::sleep::TokioSleep, time::SystemTimeSource};
use aws_smithy_runtime_api::client::behavior_version::BehaviorVersion;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_smithy_types::{body::SdkBody, retry::RetryConfig, timeout::TimeoutConfig};
use aws_types::{SdkConfig, region::Region, sdk_config::Builder};
use http_body_util::BodyExt;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client, connect};
use hyper_util::rt::TokioExecutor;
use std::time::Duration;

/// Short enough that a function can retry a write within its own timeout.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_IDLE: Duration = Duration::from_secs(20);

/// The retries, timeouts and other SDK settings that Lambda and the local stack share.
pub fn config(region: String, credentials: Credentials, client: SharedHttpClient) -> Builder {
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(region))
        .credentials_provider(SharedCredentialsProvider::new(credentials))
        .identity_cache(aws_sdk_secretsmanager::config::IdentityCache::no_cache())
        .retry_config(RetryConfig::standard().with_initial_backoff(Duration::from_millis(50)))
        .timeout_config(TimeoutConfig::builder().operation_attempt_timeout(ATTEMPT_TIMEOUT).build())
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .sleep_impl(TokioSleep::new())
        .time_source(SystemTimeSource::new())
        .http_client(client)
}

pub(crate) fn lambda_config(environment: Environment, tls: &rustls::ClientConfig) -> Result<SdkConfig> {
    let text = |name: &str| environment(name).with_context(|| format!("{name} is not set"));
    let credentials = Credentials::new(
        text("AWS_ACCESS_KEY_ID")?,
        text("AWS_SECRET_ACCESS_KEY")?,
        environment("AWS_SESSION_TOKEN"),
        None,
        "Lambda",
    );
    let mut builder = config(text("AWS_REGION")?, credentials, http_client(tls));
    builder.set_endpoint_url(environment("AWS_ENDPOINT_URL"));
    Ok(builder.build())
}

/// One connection pool for every AWS client of the process.
pub fn http_client(tls: &rustls::ClientConfig) -> SharedHttpClient {
    let mut tcp = connect::HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let https =
        HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http().enable_http1().wrap_connector(tcp);
    client_of(Pool(Client::builder(TokioExecutor::new()).pool_idle_timeout(MAX_IDLE).build(https)))
}

/// An SDK HTTP client that sends every request through `connector`.
pub fn client_of(connector: impl HttpConnector + 'static) -> SharedHttpClient {
    let connector = SharedHttpConnector::new(connector);
    http_client_fn(move |_, _| connector.clone())
}

#[derive(Clone, Debug)]
struct Pool(Client<HttpsConnector<connect::HttpConnector>, SdkBody>);

impl HttpConnector for Pool {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let client = self.0.clone();
        HttpConnectorFuture::new(async move {
            let request = request.try_into_http1x().map_err(|error| ConnectorError::user(error.into()))?;
            let (head, body) =
                client.request(request).await.map_err(|error| ConnectorError::io(error.into()))?.into_parts();
            let body = body.collect().await.map_err(|error| ConnectorError::io(error.into()))?.to_bytes();
            HttpResponse::try_from(http::Response::from_parts(head, SdkBody::from(body)))
                .map_err(|error| ConnectorError::other(error.into(), None))
        })
    }
}
