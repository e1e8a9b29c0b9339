//! Reads a batch's deliveries, and gathers what those that are due need. A fault here spends no attempt.

use super::{Sender, Webhooks};
use crate::error::reported;
use crate::posting::{Authorization, Destination};
use crate::{Received, Redeliver, Result};
use hookledger_core::attempt::ErrorClass;
use hookledger_core::delivery::Delivery;
use hookledger_core::delivery::transition::Step;
use hookledger_core::id::DeliveryId;
use hookledger_core::webhook::rate_limit::{Slot, Window};
use hookledger_queue::{Subject, Wake};
use hookledger_store::{Found, Key, Stored};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

/// A batch's messages, by the deliveries that they name.
pub(crate) struct WakeUps<'a> {
    pub hops: u8,
    latest: BTreeMap<DeliveryId, WakeUp>,
    messages: Vec<(&'a Received, Vec<DeliveryId>)>,
}

/// All the messages of a batch that name one delivery.
#[derive(Clone, Copy)]
pub(super) struct WakeUp {
    pub wake: Wake,
    /// One of them was handed over before, so its work may be half done.
    pub redelivered: bool,
}

impl<'a> WakeUps<'a> {
    pub fn of(messages: &'a [Received]) -> Self {
        let mut all = Self { hops: 0, latest: BTreeMap::new(), messages: Vec::new() };
        for message in messages {
            let mut named = Vec::new();
            for wake in Wake::all_in(&message.body) {
                let Some(id) = wake.delivery_id() else { continue };
                let known = all.latest.entry(id).or_insert(WakeUp { wake, redelivered: false });
                known.redelivered |= message.again;
                if wake.generation > known.wake.generation {
                    known.wake = wake;
                }
                all.hops = all.hops.max(wake.hops);
                named.push(id);
            }
            if named.is_empty() {
                tracing::warn!(message_id = message.id, "dropped a message that is not a wake-up");
            }
            all.messages.push((message, named));
        }
        all
    }

    pub fn messages_naming(&self, deliveries: &HashSet<DeliveryId>) -> Redeliver {
        let naming = self.messages.iter().filter(|(_, named)| named.iter().any(|id| deliveries.contains(id)));
        Redeliver::of(naming.map(|(message, _)| *message))
    }

    /// The deliveries, their webhooks and their payloads.
    fn keys(&self) -> Vec<Key> {
        let keys = self.latest.values().flat_map(|wake_up| match wake_up.wake.subject {
            Subject::Delivery { id, webhook, event } => vec![Key::from(id), webhook.into(), event.into()],
            Subject::Job(_) => Vec::new(),
        });
        keys.collect()
    }
}

/// A delivery as it was read, and what to do with it if it is due.
pub(super) struct Woken {
    pub delivery: Stored<Delivery>,
    pub wake_up: WakeUp,
    pub intent: Intent,
}

pub(super) enum Intent {
    /// It is not due, or what it needs could not be had. If it is due, its message comes back.
    Leave,
    Send(Outgoing),
    Wait(Slot),
    /// Its event is gone.
    Expire,
    /// Send it through the queue again, inside its webhook's group.
    Regroup,
}

/// All that a POST is made from.
pub(super) struct Outgoing {
    pub destination: Arc<Destination>,
    pub payload: Arc<String>,
    /// These two are set under a rate limit.
    pub authorization: Option<Authorization>,
    pub window: Option<Window>,
}

impl Sender<'_> {
    pub(super) async fn load(&self, wake_ups: &WakeUps<'_>) -> Result<(Vec<Woken>, Webhooks)> {
        let found = self.store.read(&wake_ups.keys()).await?;
        let (mut woken, mut webhooks) = (Vec::new(), Webhooks::new());
        for (id, wake_up) in &wake_ups.latest {
            match open_with_webhook(*id, &found, &mut webhooks) {
                Ok(delivery) => {
                    woken.extend(delivery.map(|delivery| Woken { delivery, wake_up: *wake_up, intent: Intent::Leave }))
                }
                Err(_unreadable) => self.bring_back([*id]),
            }
        }

        let now = self.clock.now();
        let is_due = |Woken { delivery, wake_up, .. }: &&mut Woken| {
            let webhook = webhooks.get(&delivery.webhook).map(|webhook| &webhook.value);
            delivery.step(wake_up.wake.generation, webhook, now) == Step::Send
        };
        let due = woken.iter_mut().filter(is_due).collect();
        self.gather(due, &found, &webhooks).await;
        Ok((woken, webhooks))
    }

    /// Opens each webhook's credentials and each event's payload once.
    async fn gather(&self, due: Vec<&mut Woken>, found: &Found, webhooks: &Webhooks) {
        let key = if due.is_empty() { None } else { reported(self.key.get().await) };
        let Some(key) = key else { return };

        let (mut destinations, mut payloads) = (HashMap::new(), HashMap::new());
        for Woken { delivery, wake_up, intent } in due {
            // Retries of an endpoint that hangs would otherwise all count as quiet neighbours.
            if wake_up.wake.scheduled && delivery.last_error == Some(ErrorClass::Timeout) && self.chain.has_room() {
                *intent = Intent::Regroup;
                continue;
            }
            let event_key = delivery.event.key();
            let Some(event) = found.item(event_key) else {
                *intent = Intent::Expire;
                continue;
            };
            let open = || reported(Destination::of(&webhooks[&delivery.webhook], key)).map(Arc::new);
            let destination = destinations.entry(delivery.webhook).or_insert_with(open).clone();
            let payload = payloads.entry(event_key).or_insert_with(|| event.payload().ok().map(Arc::new)).clone();
            if let (Some(destination), Some(payload)) = (destination, payload) {
                *intent = Intent::Send(Outgoing { destination, payload, authorization: None, window: None });
            }
        }
    }
}

/// Fails if the delivery or its webhook cannot be read.
fn open_with_webhook(id: DeliveryId, found: &Found, webhooks: &mut Webhooks) -> Result<Option<Stored<Delivery>>> {
    let Some(delivery) = found.open::<Delivery>(id)? else { return Ok(None) };
    if !webhooks.contains_key(&delivery.webhook) {
        webhooks.extend(found.open(delivery.webhook)?.map(|webhook| (delivery.webhook, webhook)));
    }
    Ok(Some(delivery))
}
