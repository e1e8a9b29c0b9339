//! Permits under a webhook's rate limit.

use super::Sender;
use super::claim::TIME_TO_SEND;
use super::load::{Intent, Woken};
use crate::Result;
use crate::error::reported;
use hookledger_core::id::WebhookId;
use hookledger_core::webhook::Webhook;
use hookledger_core::webhook::rate_limit::{Limiter, Permit, Window};
use hookledger_store::{Absence, Key, Write};

impl Sender<'_> {
    /// Gives each send of the group a window, or a slot to wait for. If the limiter fails, none is sent.
    pub(super) async fn throttle(&self, group: &mut [Woken], webhook: &Webhook) {
        let Some(limit) = webhook.controls.rate_limit else { return };
        let mut sends = Vec::new();
        for Woken { delivery, intent, .. } in group {
            match std::mem::replace(intent, Intent::Leave) {
                Intent::Send(outgoing) => sends.push((&*delivery, intent, outgoing)),
                other => *intent = other,
            }
        }
        let Some((_, _, first)) = sends.first() else { return };

        // The token comes first, because a slow issuer would make every POST miss its window.
        let authorization = self.poster.authorize(&first.destination).await;
        if !self.invocation.has(TIME_TO_SEND) {
            return;
        }
        let new = |absence| match absence {
            Absence::NeverMade => Limiter::new(webhook.id, limit),
            Absence::Unreadable => Limiter::full(webhook.id, limit, self.clock.now()),
        };
        let admit = |limiter: &mut Limiter| -> Vec<Permit> {
            let now = self.clock.now();
            sends
                .iter()
                .map(|(delivery, ..)| limiter.admit(limit, delivery.slot, delivery.event.expires_at, now))
                .collect()
        };
        let permits = reported(self.store.update_counter(Key::limiter(webhook.id), new, admit).await);

        for ((_, intent, mut outgoing), permit) in sends.into_iter().zip(permits.unwrap_or_default()) {
            *intent = match permit {
                Permit::Wait(slot) => Intent::Wait(slot),
                Permit::Send(window) => {
                    (outgoing.authorization, outgoing.window) = (Some(authorization.clone()), Some(window));
                    Intent::Send(outgoing)
                }
            };
        }
    }

    /// Gives missed windows back. It tries only once, since a refund made twice would let the limit be passed.
    pub(super) async fn refund(&self, webhook: WebhookId, windows: Vec<Window>) -> Result<()> {
        let Some(stored) = self.store.get::<Limiter>(Key::limiter(webhook)).await? else { return Ok(()) };
        let mut limiter = stored.value.clone();
        windows.into_iter().for_each(|window| limiter.refund(window));
        Ok(self.store.ensure_all(&[Write::replace(&stored, &limiter)]).await?)
    }
}
