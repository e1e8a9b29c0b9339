//! From a wake-up to a recorded result: claim, POST, finish, settle.

mod claim;
mod deactivate;
mod finish;
mod oauth;
mod post;
mod settle;
mod throttle;

pub(crate) use oauth::Tokens;
pub(crate) use post::Destination;

use crate::error::reported;
use crate::{Invocation, Received, Service};
use futures::future::join;
use hookledger_core::id::{DispatchId, WebhookId};
use hookledger_core::webhook::Webhook;
use hookledger_queue::{Subject, Wake};
use hookledger_store::Stored;
use std::collections::{BTreeMap, HashMap, HashSet};

type Webhooks = HashMap<WebhookId, Stored<Webhook>>;

/// All the messages of a batch that name one row.
#[derive(Clone, Copy)]
struct Call {
    wake: Wake,
    again: bool,
}

/// What the steps of one invocation share.
struct Batch<'a> {
    invocation: &'a Invocation,
    hops: u8,
}

impl Service {
    /// Handles a batch from the delivery queue, and says of each message whether it may be deleted.
    pub async fn deliver(&self, messages: &[Received], invocation: &Invocation) -> Vec<bool> {
        let mut calls = BTreeMap::<DispatchId, Call>::new();
        let mut hops = 0;
        let mut named = Vec::with_capacity(messages.len());
        for message in messages {
            let mut ids = Vec::new();
            for wake in Wake::all_in(&message.body) {
                let Subject::Row { id, .. } = wake.subject else { continue };
                let call = calls.entry(id).or_insert(Call { wake, again: false });
                call.again |= message.again;
                if wake.generation > call.wake.generation {
                    call.wake = wake;
                }
                hops = hops.max(wake.hops);
                ids.push(id);
            }
            if ids.is_empty() {
                tracing::warn!(message_id = message.id, "dropped a message that is not a wake-up");
            }
            named.push(ids);
        }

        let batch = Batch { invocation, hops };
        let mut undone: HashSet<DispatchId> = HashSet::new();
        match reported(self.claim(&calls, &batch).await) {
            None => undone.extend(calls.keys()),
            Some(claimed) => {
                let passed_over = self.follow_up(claimed.passed_over, &claimed.webhooks, &batch);
                let (unsettled, unfinished) =
                    join(passed_over, self.send(claimed.sends, &claimed.webhooks, &batch)).await;
                undone.extend([claimed.undone, unsettled, unfinished].concat());
            }
        }
        named.iter().map(|ids| !ids.iter().any(|id| undone.contains(id))).collect()
    }
}
