//! Keys, sessions, portal links, and the tokens of forms.

mod authenticate;
mod forms;
mod keys;
mod sessions;

pub(crate) use authenticate::RecentKeys;
pub use forms::{EditableWebhook, FormKey, Forms, Submission};
pub use sessions::Session;

use crate::Clock;
use crate::Service;
use crate::key::LazyKey;
use crate::lists::Lists;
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
