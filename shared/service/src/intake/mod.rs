//! Events coming in: stored once, then turned into deliveries.

mod accept;
mod fan_out;
mod http;
mod missed;
mod queue;
mod rejected;
mod route;

pub(crate) use accept::Accepted;
pub(crate) use fan_out::Targets;

use crate::Clock;
use crate::Service;
use crate::chain::Chain;
use crate::key::LazyKey;
use crate::lists::Lists;
use crate::registry::Registry;
use crate::requeue::Requeue;
use hookledger_queue::Queues;
use hookledger_store::Store;
use std::time::Duration;

/// Accepts events and creates their deliveries.
#[derive(Clone, Copy)]
pub struct Intake<'a> {
    store: &'a Store,
    queues: &'a Queues,
    chain: Chain<'a>,
    clock: &'a dyn Clock,
    key: &'a LazyKey,
    retention: Duration,
    lists: Lists<'a>,
    registry: Registry<'a>,
    requeue: Requeue<'a>,
}

impl<'a> Intake<'a> {
    pub(crate) fn new(service: &'a Service, chain: Chain<'a>) -> Self {
        Self {
            store: &service.store,
            queues: &service.queues,
            chain,
            clock: &*service.clock,
            key: &service.key,
            retention: service.retention,
            lists: Lists::new(service),
            registry: Registry::new(service),
            requeue: Requeue::new(service),
        }
    }
}
