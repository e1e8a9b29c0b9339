//! Webhooks as the other parts need them: looked up, listed by merchant, and saved with all that depends on them.
//!
//! A merchant's **roster** is the list of its webhooks, in the merchant's item.

mod commit;
mod directory;
mod lookup;

pub(crate) use commit::{EXTERNAL_ID_TAKEN, refusal};
pub(crate) use directory::{Directory, Roster};
pub(crate) use lookup::check_visible;

use crate::{Clock, Service};
use hookledger_store::Store;

/// Reads and saves webhooks for the other parts. It checks no role.
#[derive(Clone, Copy)]
pub(crate) struct Registry<'a> {
    store: &'a Store,
    clock: &'a dyn Clock,
    directory: &'a Directory,
}

impl<'a> Registry<'a> {
    pub(crate) fn new(service: &'a Service) -> Self {
        Self { store: &service.store, clock: &*service.clock, directory: &service.directory }
    }
}
