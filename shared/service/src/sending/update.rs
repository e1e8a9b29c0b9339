//! Writes to deliveries that must not be given up on lightly: a lost claim or result costs an attempt or a second POST.

use super::Sender;
use crate::error::reported;
use hookledger_core::delivery::Delivery;
use hookledger_store::{StoreError, Stored, pause};
use std::time::Duration;

const TIME_TO_WRITE: Duration = Duration::from_secs(1);

/// A delivery to write, with what its change is made from.
pub(super) struct Update<C> {
    pub change: C,
    read: Stored<Delivery>,
    /// `None` if the write failed.
    pub written: Option<Stored<Delivery>>,
}

impl<C> Update<C> {
    pub fn new(read: Stored<Delivery>, change: C) -> Self {
        Self { change, read, written: None }
    }
}

impl Sender<'_> {
    /// As [`hookledger_store::Store::update_all`], but tries the writes that fail again, for as long as there is time.
    pub(super) async fn update_in_time<C>(
        &self,
        updates: &mut [Update<C>],
        apply: impl Fn(&mut C, &mut Delivery) -> bool,
    ) {
        let mut open: Vec<_> = updates.iter_mut().collect();
        for round in 2.. {
            let deliveries = open.iter().map(|update| update.read.clone()).collect();
            let results = self.store.update_all(deliveries, |at, delivery| apply(&mut open[at].change, delivery)).await;
            for (update, result) in std::mem::take(&mut open).into_iter().zip(results) {
                let may_pass = matches!(result, Err(StoreError::Throttled(_) | StoreError::Unavailable(_)));
                update.written = reported(result);
                if may_pass {
                    open.push(update);
                }
            }
            if open.is_empty() || !self.invocation.has(TIME_TO_WRITE) {
                break;
            }
            pause(round).await;
        }
    }
}
