//! Who is calling: keys, sessions and portal links. Also the receipts that make a form act once.
//!
//! It touches only its own items in the store, and the audit.

mod authenticate;
mod forms;
mod keys;
mod sessions;

pub(crate) use authenticate::RecentKeys;
pub use forms::{EditableWebhook, FormKey, Forms, Submission};
pub use sessions::Session;

use crate::key::LazyKey;
use crate::lists::Lists;
use crate::{Clock, Service};
use hookledger_store::Store;

/// Tells who is calling, and manages keys, sessions and portal links.
pub struct Access<'a> {
    store: &'a Store,
    clock: &'a dyn Clock,
    key: &'a LazyKey,
    publishers: &'a RecentKeys,
    lists: Lists<'a>,
}

impl<'a> Access<'a> {
    pub(crate) fn new(service: &'a Service) -> Self {
        Self {
            store: &service.store,
            clock: &*service.clock,
            key: &service.key,
            publishers: &service.publishers,
            lists: Lists::new(service),
        }
    }
}
