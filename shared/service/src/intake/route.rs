//! Finds each event's targets, within bounds of memory and time that hold whatever the merchants have configured.

use super::Intake;
use crate::batch::Position;
use crate::registry::Roster;
use crate::{Error, Result, metrics};
use hookledger_core::event::envelope::Envelope;
use hookledger_core::event::{Route, Target, routing};
use hookledger_core::webhook::merchant::MAX_WEBHOOKS;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;
use tokio::time::Instant;

/// Events that are not routed by then fail, and come again. The rest of a function's time is for storing the others.
const TIME_TO_ROUTE: Duration = Duration::from_secs(12);

type Arrival<'a> = (Position, &'a Envelope);

impl Intake<'_> {
    /// Merchants with few webhooks go first, so that a large one can only delay itself.
    pub(super) async fn route(&self, arrivals: Vec<Arrival<'_>>) -> HashMap<Position, Result<Vec<Target>>> {
        let deadline = Instant::now() + TIME_TO_ROUTE;
        let mut waiting = BTreeMap::<&str, Vec<Arrival>>::new();
        for (at, envelope) in arrivals {
            waiting.entry(&envelope.merchant_id).or_default().push((at, envelope));
        }

        let (mut routed, mut rosters) = (HashMap::new(), Vec::new());
        for (merchant_id, roster) in self.registry.rosters(waiting.keys().copied().collect()).await {
            match roster {
                Ok(roster) => rosters.push(roster),
                Err(error) => routed.extend(waiting[merchant_id].iter().map(|(at, _)| (*at, Err(error.clone())))),
            }
        }
        rosters.sort_by_key(Roster::len);

        for group in groups(&rosters) {
            let loaded = match in_time(deadline) {
                Ok(()) => self.registry.subscribers_of(group).await,
                Err(late) => Err(late),
            };
            for roster in group {
                for (at, envelope) in &waiting[roster.merchant_id()] {
                    let subscribers = in_time(deadline).and(loaded.as_ref().map_err(Clone::clone));
                    let targets = subscribers.map(|all| targets_of(envelope, &all[roster.merchant_id()]));
                    routed.insert(*at, targets);
                }
            }
        }
        routed
    }
}

fn targets_of(envelope: &Envelope, subscribers: &[routing::Subscriber]) -> Vec<Target> {
    let targets = routing::targets(subscribers, &envelope.event_type, &envelope.payload);
    for target in targets.iter().filter(|target| target.route == Route::Undecided) {
        tracing::warn!(webhook_id = %target.webhook, merchant_id = envelope.merchant_id, "undecided");
        metrics::count(&[("Undecided", 1)]);
    }
    targets
}

/// Runs of merchants that together have no more webhooks than one merchant may.
fn groups(mut rosters: &[Roster]) -> Vec<&[Roster]> {
    let mut groups = Vec::new();
    while !rosters.is_empty() {
        let mut webhooks = 0;
        let fitting = rosters.iter().take_while(|roster| {
            webhooks += roster.len();
            webhooks <= MAX_WEBHOOKS
        });
        let (group, rest) = rosters.split_at(fitting.count().max(1));
        groups.push(group);
        rosters = rest;
    }
    groups
}

fn in_time(deadline: Instant) -> Result<()> {
    if Instant::now() < deadline {
        Ok(())
    } else {
        Err(Error::Fault("there was no time left to route an event".into()))
    }
}
