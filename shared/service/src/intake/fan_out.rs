//! From stored events to deliveries and their first wake-ups. Every part can be repeated.

use super::{Accepted, Intake};
use crate::batch::{Batch, Calls, Position};
use crate::error::reported;
use hookledger_core::delivery::Delivery;
use hookledger_core::event::Route;
use hookledger_queue::Wake;
use hookledger_store::{Journal, StoreError, Write};
use std::collections::BTreeSet;

/// Which of an event's targets to create.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Targets {
    /// The caller must hold a message that comes back if this fails.
    All,
    /// Markers, which need no wake-up and so no message behind them.
    HeldBack,
}

/// A delivery or a marker, and the item of the batch that it is made for.
struct Made {
    owner: Position,
    delivery: Delivery,
    payload_bytes: usize,
}

/// What a write is for.
enum Purpose<'a> {
    Target(&'a Made),
    SearchEntry(Position),
    Journal,
}

impl Intake<'_> {
    pub(crate) async fn fan_out<S, T: AsRef<[Accepted]>>(&self, batch: &mut Batch<S, T>, which: Targets) {
        let now = self.clock.now();
        let (mut made, mut writes) = (Vec::new(), Calls::default());
        for (owner, item) in batch.live() {
            for Accepted { event, payload_hash, payload_bytes, .. } in item.as_ref() {
                if event.header.expires_at <= now {
                    continue;
                }
                for target in event.targets.iter().filter(|target| which.include(target.route)) {
                    let delivery = Delivery::new(event, target, payload_hash);
                    made.push(Made { owner, delivery, payload_bytes: *payload_bytes });
                }
                for entry in event.search_entries().iter().filter(|_| which == Targets::All) {
                    writes.push(Purpose::SearchEntry(owner), Write::insert(entry));
                }
            }
        }
        let sends = || made.iter().filter(|made| !made.delivery.is_marker());
        for made in &made {
            writes.push(Purpose::Target(made), Write::insert(&made.delivery));
        }
        for journal in Journal::of(sends().map(|made| &made.delivery)) {
            writes.push(Purpose::Journal, Write::insert(&journal));
        }

        let results = self.store.write_each(&writes.calls).await;
        let (mut wakes, mut markers, mut throttled) = (Calls::default(), Vec::new(), BTreeSet::new());
        for (purpose, result) in writes.answered(results) {
            match (purpose, &result) {
                (Purpose::Target(made), Ok(_)) if made.delivery.is_marker() => markers.push(made),
                // One that was already there is queued too: whoever created it may have died before doing so.
                (Purpose::Target(made), Ok(_)) => {
                    wakes.push(made.owner, Wake::first_send(&made.delivery, made.payload_bytes, now));
                }
                (Purpose::Target(made), Err(error)) => {
                    throttled.extend(matches!(error, StoreError::Throttled(_)).then_some(made.delivery.webhook));
                    batch.record(made.owner, result);
                }
                (Purpose::SearchEntry(owner), _) => batch.record(owner, result),
                (Purpose::Journal, _) => sends().for_each(|made| batch.record(made.owner, result.clone())),
            }
        }

        let results = self.chain.wake(&wakes.calls, now).await;
        for (owner, result) in wakes.answered(results) {
            batch.record(owner, result);
        }
        let caught_up = self.catch_up(markers.iter().map(|made| &made.delivery).collect()).await;
        for made in markers {
            batch.record(made.owner, caught_up.clone());
        }
        for webhook in throttled {
            reported(self.registry.widen(webhook).await);
        }
    }
}

impl Targets {
    fn include(self, route: Route) -> bool {
        route.is_held_back() || self == Self::All && route == Route::Send
    }
}
