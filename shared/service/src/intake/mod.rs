//! Events coming in: stored once, then turned into deliveries. It writes to the store and to the queues, and never POSTs.
//!
//! - To **accept** an event is to store it with its targets. To **fan out** is to make a delivery for each.
//! - A **handover** is the sealed message in which the API leaves an accepted event for ingest to fan out.
//! - A **rejected** message is one from the queue that can never be routed. It is kept for an operator.

mod accept;
mod fan_out;
mod http;
mod missed;
mod queue;
mod rejected;
mod route;

pub(crate) use accept::Accepted;
pub(crate) use fan_out::Targets;

use crate::chain::Chain;
use crate::key::LazyKey;
use crate::lists::Lists;
use crate::registry::Registry;
use crate::requeue::Requeue;
use crate::{Clock, Service};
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
