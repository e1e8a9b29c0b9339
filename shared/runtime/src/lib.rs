//! From a Lambda environment to a service: settings, AWS clients, the data key and logs.
//!
//! It reads the environment, calls Secrets Manager and writes to standard output. It holds no rules.
//! [`Settings`] say which deployment this is, and the [`Wiring`] is what the local stack replaces.

pub mod aws;
pub mod lambda;
pub mod logs;
mod settings;

pub use settings::Settings;

use aws_sdk_secretsmanager::error::DisplayErrorContext;
use aws_types::SdkConfig;
use hookledger_queue::Queues;
use hookledger_service::{Clock, Dependencies, KeySource, Service, SystemClock};
use hookledger_store::Store;
use hookledger_transport::{HttpTransport, SystemLookup, Transport, tls_config};
use std::sync::Arc;

/// Reads one environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What differs between AWS and the local stack.
pub struct Wiring {
    pub sdk: SdkConfig,
    pub clock: Arc<dyn Clock>,
    pub transport: Arc<dyn Transport>,
}

impl Wiring {
    /// The real network and the real clock. `sdk` gets the process's one TLS configuration.
    pub fn real(
        settings: &Settings,
        sdk: impl FnOnce(&rustls::ClientConfig) -> anyhow::Result<SdkConfig>,
    ) -> anyhow::Result<Self> {
        let tls = tls_config(settings.extra_roots.as_deref().map(str::as_bytes)).map_err(anyhow::Error::msg)?;
        let transport = HttpTransport::new(&tls, settings.allowed_networks.clone(), Arc::new(SystemLookup))?;
        Ok(Self { sdk: sdk(&tls)?, clock: Arc::new(SystemClock), transport: Arc::new(transport) })
    }
}

/// Assembles a service, without any call to AWS. The data key is fetched when it is first needed.
pub fn service(settings: Settings, wiring: Wiring) -> Service {
    let Wiring { sdk, clock, transport } = wiring;
    Service::new(Dependencies {
        store: Store::new(&sdk, settings.ledger_table, settings.audit_table),
        queues: Queues::new(&sdk, settings.queues),
        key_source: Box::new(StoredSecret { sdk, id: settings.data_key_arn }),
        transport,
        clock,
        retention: settings.retention,
        allowed_networks: settings.allowed_networks,
    })
}

/// All that a function's `main` does before it takes invocations.
pub fn start(environment: Environment) -> anyhow::Result<Service> {
    let settings = Settings::read(environment)?;
    logs::install(logs::JsonLines::new(&settings.stack, logs::to_stdout));
    let wiring = Wiring::real(&settings, |tls| aws::lambda_config(environment, tls))?;
    Ok(service(settings, wiring))
}

struct StoredSecret {
    sdk: SdkConfig,
    id: String,
}

#[async_trait::async_trait]
impl KeySource for StoredSecret {
    async fn secret(&self) -> Result<String, String> {
        let output = aws_sdk_secretsmanager::Client::new(&self.sdk).get_secret_value().secret_id(&self.id).send().await;
        let secret = output.map_err(|error| DisplayErrorContext(error).to_string())?.secret_string;
        secret.filter(|secret| secret.len() >= 32).ok_or("the secret is shorter than 32 characters".into())
    }
}
