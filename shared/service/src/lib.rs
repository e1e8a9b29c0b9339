//! The use cases. Those that people call take a [`hookledger_core::access::Grant`], and return views.
//!
//! [`Service`] owns the clients and caches, and lends them to **parts**. A part holds only what it uses, lives for one
//! call, and may use only those below it:
//!
//! | Parts | What they do |
//! |---|---|
//! | [`Webhooks`], [`Sweeper`], `Sender`, `JobRunner` | Change webhooks, and move deliveries and jobs along |
//! | `Announcer`, [`Jobs`], [`Ledger`] | Tell operations, start jobs, and show what is stored |
//! | [`Intake`], [`Access`], [`Forms`] | Take in events, callers and forms |
//! | `Registry`, `Lists`, `Requeue`, `Poster`, `Chain` | Steps that several others share |
//!
//! To follow an event, read [`Intake::ingest`], then `Sender::deliver`.

mod access;
mod announce;
mod batch;
mod chain;
mod error;
mod intake;
mod jobs;
mod key;
mod ledger;
mod lists;
mod posting;
mod registry;
mod requeue;
mod sending;
mod sweeping;
mod webhooks;

pub use access::{Access, EditableWebhook, FormKey, Forms, Session, Submission};
pub use batch::Redeliver;
pub use error::{Error, Result};
pub use hookledger_metrics as metrics;
pub use hookledger_queue::Received;
pub use intake::Intake;
pub use jobs::Jobs;
pub use key::KeySource;
pub use ledger::Ledger;
pub use sweeping::{Repaired, Sweeper};
pub use webhooks::Webhooks;

use chain::Chain;
use hookledger_core::time::Time;
use hookledger_core::webhook::address::AddressPolicy;
use hookledger_queue::{Queues, Wake};
use hookledger_store::Store;
use hookledger_transport::Transport;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};
use tokio::time::Instant;

/// Tests and `hookledger dev` have clocks that can be moved.
pub trait Clock: Send + Sync {
    fn now(&self) -> Time;
}

/// The real time.
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Time {
        Time::default() + UNIX_EPOCH.elapsed().unwrap_or_default()
    }
}

/// What the service is built from.
pub struct Dependencies {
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

/// What lasts between the invocations of one process.
pub struct Service {
    store: Store,
    queues: Queues,
    transport: Arc<dyn Transport>,
    clock: Arc<dyn Clock>,
    key: key::LazyKey,
    retention: Duration,
    allowed_networks: AddressPolicy,
    directory: registry::Directory,
    publishers: access::RecentKeys,
    tokens: posting::Tokens,
    public_health: ledger::RecentHealth,
}

impl Service {
    /// Makes no call to AWS.
    pub fn new(dependencies: Dependencies) -> Self {
        let Dependencies { store, queues, transport, clock, key_source, retention, allowed_networks } = dependencies;
        Self {
            store,
            queues,
            transport,
            clock,
            key: key::LazyKey::new(key_source),
            retention,
            allowed_networks,
            directory: Default::default(),
            publishers: Default::default(),
            tokens: Default::default(),
            public_health: Default::default(),
        }
    }

    /// The time on its clock.
    pub fn now(&self) -> Time {
        self.clock.now()
    }

    /// Tells who is calling, and manages keys, sessions and portal links.
    pub fn access(&self) -> Access<'_> {
        Access::new(self)
    }

    /// Lets a posted form act once, on what its user saw.
    pub fn forms(&self) -> Forms<'_> {
        Forms::new(self)
    }

    /// Accepts events and creates their deliveries.
    pub fn intake(&self) -> Intake<'_> {
        Intake::new(self, Chain::start(&self.queues))
    }

    /// Starts, shows and cancels jobs.
    pub fn jobs(&self) -> Jobs<'_> {
        Jobs::new(self, Chain::start(&self.queues))
    }

    /// Shows webhooks, events, deliveries and the audit, and replays deliveries.
    pub fn ledger(&self) -> Ledger<'_> {
        Ledger::new(self, Chain::start(&self.queues))
    }

    /// Finds and wakes what has been forgotten.
    pub fn sweeper(&self) -> Sweeper<'_> {
        Sweeper::new(self, Chain::start(&self.queues))
    }

    /// Creates, changes, tests and deletes webhooks.
    pub fn webhooks(&self) -> Webhooks<'_> {
        Webhooks::new(self, Chain::start(&self.queues))
    }

    /// Handles a batch from the delivery queue.
    pub async fn deliver(&self, messages: &[Received], invocation: &Invocation) -> Redeliver {
        let wake_ups = sending::WakeUps::of(messages);
        let chain = Chain::start(&self.queues).at(wake_ups.hops);
        sending::Sender::new(self, chain, invocation).deliver(messages, wake_ups).await
    }

    /// Handles a batch from the jobs queue.
    pub async fn run_jobs(&self, messages: &[Received], invocation: &Invocation) -> Redeliver {
        let wakes: Vec<_> = messages.iter().map(|message| (message, Wake::all_in(&message.body).next())).collect();
        let hops = wakes.iter().filter_map(|(_, wake)| Some(wake.as_ref()?.hops)).max().unwrap_or_default();
        jobs::JobRunner::new(self, Chain::start(&self.queues).at(hops), invocation).run(wakes).await
    }
}
