//! All that people read, and the replay of one delivery. It reads through indexes, and never scans the table.
//!
//! A delivery has two views: the **ledger view**, which the API calls a dispatch, and the **merchant view**.

mod audit;
mod candidates;
mod counts;
mod deliveries;
mod events;
mod health;
mod replay;
mod search;
mod summary;
mod webhooks;

pub(crate) use health::RecentHealth;

use crate::chain::Chain;
use crate::lists::Lists;
use crate::registry::Registry;
use crate::requeue::Requeue;
use crate::{Clock, Service};
use hookledger_queue::Queues;
use hookledger_store::Store;
use std::time::Duration;

/// Shows webhooks, events, deliveries and the audit, and replays deliveries.
pub struct Ledger<'a> {
    store: &'a Store,
    queues: &'a Queues,
    chain: Chain<'a>,
    clock: &'a dyn Clock,
    retention: Duration,
    public_health: &'a RecentHealth,
    lists: Lists<'a>,
    registry: Registry<'a>,
    requeue: Requeue<'a>,
}

impl<'a> Ledger<'a> {
    pub(crate) fn new(service: &'a Service, chain: Chain<'a>) -> Self {
        Self {
            store: &service.store,
            queues: &service.queues,
            chain,
            clock: &*service.clock,
            retention: service.retention,
            public_health: &service.public_health,
            lists: Lists::new(service),
            registry: Registry::new(service),
            requeue: Requeue::new(service),
        }
    }
}
