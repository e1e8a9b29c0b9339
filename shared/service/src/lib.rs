//! The use cases. Those that people call take a [`hookledger_core::access::Grant`], and return views.

mod access;
mod announce;
mod batch;
mod error;
mod intake;
mod jobs;
mod ledger;
mod repair;
mod sending;
mod sweep;
mod webhooks;

pub use access::{EditableWebhook, FormKey, Session, Submission};
pub use batch::Redeliver;
pub use error::{Error, Result};
pub use hookledger_metrics as metrics;
pub use hookledger_queue::Received;
pub use repair::Repaired;

use hookledger_core::seal::DataKey;
use hookledger_core::time::Time;
use hookledger_core::webhook::address::AddressPolicy;
use hookledger_queue::Queues;
use hookledger_store::Store;
use hookledger_transport::Transport;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};
use tokio::{sync::OnceCell, time::Instant};

pub trait Clock: Send + Sync {
    fn now(&self) -> Time;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Time {
        Time::default() + UNIX_EPOCH.elapsed().unwrap_or_default()
    }
}

/// Fetches the secret from which the data key is derived.
#[async_trait::async_trait]
pub trait KeySource: Send + Sync {
    async fn secret(&self) -> std::result::Result<String, String>;
}

/// What the service is built from.
pub struct Parts {
    pub store: Store,
    pub queues: Queues,
    pub transport: Arc<dyn Transport>,
    pub clock: Arc<dyn Clock>,
    pub key_source: Box<dyn KeySource>,
    pub retention: Duration,
    pub allowed_networks: AddressPolicy,
}

/// One run of a function.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub request_id: String,
    pub trace_id: Option<String>,
    pub deadline: Instant,
}

impl Invocation {
    fn has(&self, time: Duration) -> bool {
        Instant::now() + time <= self.deadline
    }
}

pub struct Service {
    store: Store,
    queues: Queues,
    transport: Arc<dyn Transport>,
    clock: Arc<dyn Clock>,
    key_source: Box<dyn KeySource>,
    retention: Duration,
    allowed_networks: AddressPolicy,
    data_key: OnceCell<DataKey>,
    directory: webhooks::Directory,
    publishers: access::RecentKeys,
    tokens: sending::Tokens,
    public_health: ledger::RecentHealth,
}

impl Service {
    pub fn new(parts: Parts) -> Self {
        let Parts { store, queues, transport, clock, key_source, retention, allowed_networks } = parts;
        Self {
            store,
            queues,
            transport,
            clock,
            key_source,
            retention,
            allowed_networks,
            data_key: OnceCell::new(),
            directory: Default::default(),
            publishers: Default::default(),
            tokens: Default::default(),
            public_health: Default::default(),
        }
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    async fn data_key(&self) -> Result<&DataKey> {
        let fetch = || async { self.key_source.secret().await.map(|secret| DataKey::new(&secret)) };
        self.data_key.get_or_try_init(fetch).await.map_err(|cause| Error::Fault(format!("no data key: {cause}")))
    }
}
