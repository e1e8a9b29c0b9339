//! What people do to a webhook: create, change, switch, rotate, test, import and delete it.
//!
//! Each change is saved through the registry, with its audit entry. A **draft** is a webhook with its credentials open.

mod allowance;
mod import;
mod manage;
mod rotate;
mod send_test;
mod settings;
mod switch;

pub(crate) use settings::{note, text};

use crate::announce::Announcer;
use crate::chain::Chain;
use crate::jobs::Jobs;
use crate::key::LazyKey;
use crate::posting::Poster;
use crate::registry::Registry;
use crate::{Clock, Error, Result, Service};
use hookledger_core::seal::DataKey;
use hookledger_core::webhook::Webhook;
use hookledger_core::webhook::address::AddressPolicy;
use hookledger_core::webhook::credentials::Credentials;
use hookledger_store::Store;
use hookledger_transport::Transport;
use std::time::Duration;

/// Creates, changes, tests and deletes webhooks.
pub struct Webhooks<'a> {
    store: &'a Store,
    clock: &'a dyn Clock,
    key: &'a LazyKey,
    transport: &'a dyn Transport,
    retention: Duration,
    allowed_networks: &'a AddressPolicy,
    announcer: Announcer<'a>,
    jobs: Jobs<'a>,
    poster: Poster<'a>,
    registry: Registry<'a>,
}

impl<'a> Webhooks<'a> {
    pub(crate) fn new(service: &'a Service, chain: Chain<'a>) -> Self {
        Self {
            store: &service.store,
            clock: &*service.clock,
            key: &service.key,
            transport: &*service.transport,
            retention: service.retention,
            allowed_networks: &service.allowed_networks,
            announcer: Announcer::new(service, chain),
            jobs: Jobs::new(service, chain),
            poster: Poster::new(service),
            registry: Registry::new(service),
        }
    }
}

pub(crate) fn credentials(webhook: &Webhook, key: &DataKey) -> Result<Credentials> {
    webhook
        .credentials(key)
        .ok_or_else(|| Error::Fault(format!("the data key does not open the credentials of {}", webhook.id)))
}
