//! Decides what each woken row needs, and takes the lease of those that are to be sent.

use super::settle::FollowUp;
use super::{Batch, Call, Destination, Webhooks};
use crate::error::reported;
use crate::{Result, Service};
use hookledger_core::dispatch::Dispatch;
use hookledger_core::id::{DispatchId, Uid};
use hookledger_core::rate_limit::Permit;
use hookledger_core::time::Time;
use hookledger_core::transition::Step;
use hookledger_core::verdict::ErrorClass;
use hookledger_queue::{MAX_HOPS, Subject, Wake};
use hookledger_store::{Found, Key, Stored};
use std::collections::{BTreeMap, HashMap};
use std::{sync::Arc, time::Duration};

/// A rate limit's nap, an OAuth token, the POST itself, and the writes after it.
const TIME_TO_SEND: Duration = Duration::from_secs(22);

pub(super) struct Claimed {
    pub webhooks: Webhooks,
    pub sends: Vec<Send>,
    pub passed_over: Vec<FollowUp>,
    /// Rows whose messages must come back.
    pub undone: Vec<DispatchId>,
}

/// A row whose lease we hold.
pub(super) struct Send {
    pub row: Stored<Dispatch>,
    pub token: Uid,
    pub not_before: Time,
    pub supplies: Supplies,
}

/// Gathered before the claim, so that a fault of ours spends no attempt.
#[derive(Clone)]
pub(super) struct Supplies {
    pub destination: Arc<Destination>,
    pub payload: Arc<String>,
}

/// What to do with a row that is due.
enum Intent {
    Send(Supplies, Time),
    Wait(hookledger_core::rate_limit::Turn),
    /// Its event is gone.
    Expire,
    /// Send it through the queue again, inside its webhook's group.
    Regroup,
}

impl Service {
    pub(super) async fn claim(&self, calls: &BTreeMap<DispatchId, Call>, batch: &Batch<'_>) -> Result<Claimed> {
        let found = self.read_batch(calls).await?;
        let (rows, webhooks, mut undone) = open_rows(calls, &found);
        let now = self.now();
        let webhook_of = |row: &Dispatch| webhooks.get(&row.webhook).map(|webhook| &webhook.value);
        let step = |row: &Dispatch| row.step(calls[&row.id].wake.generation, webhook_of(row), now);

        let due: Vec<_> = rows.iter().map(|row| &row.value).filter(|row| step(row) == Step::Send).collect();
        let mut intents = self.intents(due, calls, &found, &webhooks, batch).await;
        drop(found);

        let ids: Vec<_> = rows.iter().map(|row| row.id).collect();
        let (token, mut moved) = (Uid::random(), vec![false; rows.len()]);
        let advance = |at: usize, row: &mut Dispatch| {
            match (step(row), intents.get(&row.id), webhook_of(row)) {
                (Step::RecordInterruption, _, webhook) => row.interrupt(webhook, now),
                (Step::Close(class), ..) => row.close(class, now),
                (Step::Send, Some(Intent::Expire), _) => row.close(ErrorClass::EventExpired, now),
                (Step::Send, Some(Intent::Wait(turn)), _) => row.wait_for(*turn, now),
                (Step::Send, Some(Intent::Send(..)), Some(webhook)) => row.claim(token, webhook, self.now()),
                _ => return false,
            }
            moved[at] = true;
            true
        };
        let results = self.store.update_all(rows, advance).await;

        let (mut sends, mut passed_over) = (Vec::new(), Vec::new());
        for ((id, result), moved) in ids.into_iter().zip(results).zip(moved) {
            let Some(row) = reported(result) else {
                undone.push(id);
                continue;
            };
            let wake = match (intents.remove(&id), step(&row)) {
                (Some(Intent::Send(supplies, not_before)), _) if row.holds(token) => {
                    sends.push(Send { row, token, not_before, supplies });
                    continue;
                }
                (Some(Intent::Regroup), Step::Send) => Some(Wake::row(&row, now)),
                (_, Step::ComeBackAt(at)) if row.sweep_at.is_some() || batch.hops < MAX_HOPS => {
                    Some(Wake::row(&row, at).again())
                }
                // A message that comes again may have been handled up to the write, but not the wake-up.
                (_, Step::Nothing) => row.wake_at().filter(|_| moved || calls[&id].again).map(|at| Wake::row(&row, at)),
                _ => {
                    undone.push(id);
                    None
                }
            };
            if moved && !row.is_unfinished() {
                tracing::info!(delivery_id = %id, status = %row.delivery_status(), result = row.last_error.map(ErrorClass::as_str), "closed");
            }
            passed_over.push(FollowUp { row, wake });
        }
        Ok(Claimed { webhooks, sends, passed_over, undone })
    }

    /// One read for the rows, their webhooks and their payloads.
    async fn read_batch(&self, calls: &BTreeMap<DispatchId, Call>) -> Result<Found> {
        let keys = calls.values().flat_map(|call| match call.wake.subject {
            Subject::Row { id, webhook, event } => vec![Key::from(id), webhook.into(), event.into()],
            Subject::Job(_) => Vec::new(),
        });
        Ok(self.store.read(&keys.collect::<Vec<_>>()).await?)
    }

    /// A row that gets no intent is left as it is, and its message comes back.
    async fn intents(
        &self,
        due: Vec<&Dispatch>,
        calls: &BTreeMap<DispatchId, Call>,
        found: &Found,
        webhooks: &Webhooks,
        batch: &Batch<'_>,
    ) -> HashMap<DispatchId, Intent> {
        let mut intents = HashMap::new();
        let key = if due.is_empty() { None } else { reported(self.data_key().await) };
        let Some(key) = key else { return intents };
        let (mut destinations, mut payloads, mut ready) = (HashMap::new(), HashMap::new(), Vec::new());
        for row in due {
            // Retries of an endpoint that hangs would otherwise all count as quiet neighbours.
            if calls[&row.id].wake.scheduled && row.last_error == Some(ErrorClass::Timeout) && batch.hops < MAX_HOPS {
                intents.insert(row.id, Intent::Regroup);
                continue;
            }
            let event_key = row.event.key();
            let Some(event) = found.item(event_key) else {
                intents.insert(row.id, Intent::Expire);
                continue;
            };
            let open = || reported(Destination::of(&webhooks[&row.webhook], key)).map(Arc::new);
            let destination = destinations.entry(row.webhook).or_insert_with(open).clone();
            let payload = payloads.entry(event_key).or_insert_with(|| reported(event.payload()).map(Arc::new)).clone();
            ready.extend(
                destination.zip(payload).map(|(destination, payload)| (row, Supplies { destination, payload })),
            );
        }

        let rows: Vec<_> = ready.iter().map(|(row, _)| *row).collect();
        let permits = self.permits(&rows, webhooks).await;
        for (row, supplies) in ready {
            intents.extend(match permits.get(&row.id) {
                Some(Permit::SendAt(at)) if batch.invocation.has(TIME_TO_SEND) => {
                    Some((row.id, Intent::Send(supplies, *at)))
                }
                Some(Permit::Wait(turn)) => Some((row.id, Intent::Wait(*turn))),
                _ => None,
            });
        }
        intents
    }
}

/// The rows, their webhooks, and the ids of rows that cannot be read or whose webhook cannot. Those hold up no others.
fn open_rows(calls: &BTreeMap<DispatchId, Call>, found: &Found) -> (Vec<Stored<Dispatch>>, Webhooks, Vec<DispatchId>) {
    let (mut rows, mut webhooks) = (Vec::new(), Webhooks::new());
    let mut open = |id| -> Result<()> {
        let Some(row) = found.open::<Dispatch>(id)? else { return Ok(()) };
        if !webhooks.contains_key(&row.webhook) {
            webhooks.extend(found.open(row.webhook)?.map(|webhook| (row.webhook, webhook)));
        }
        rows.push(row);
        Ok(())
    };
    let unreadable = calls.keys().copied().filter(|id| reported(open(*id)).is_none()).collect();
    (rows, webhooks, unreadable)
}
