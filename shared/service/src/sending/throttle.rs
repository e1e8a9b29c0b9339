//! Permits under webhooks' rate limits.

use super::Webhooks;
use crate::error::reported;
use crate::{Result, Service};
use futures::future::join_all;
use hookledger_core::dispatch::Dispatch;
use hookledger_core::id::{DispatchId, WebhookId};
use hookledger_core::rate_limit::{Limiter, Permit, RateLimit};
use hookledger_store::{Key, MAX_ROUNDS, StoreError, Write, Written, pause};
use std::collections::HashMap;

impl Service {
    /// Rows of a webhook without a limit cost nothing here. A row whose limiter failed gets no permit.
    pub(super) async fn permits(&self, rows: &[&Dispatch], webhooks: &Webhooks) -> HashMap<DispatchId, Permit> {
        let (mut permits, mut limited) = (HashMap::new(), HashMap::<_, (RateLimit, Vec<_>)>::new());
        for row in rows {
            match webhooks[&row.webhook].controls.rate_limit {
                Some(limit) => limited.entry(row.webhook).or_insert((limit, Vec::new())).1.push(*row),
                None => drop(permits.insert(row.id, Permit::SendAt(row.updated_at))),
            }
        }
        let asked: Vec<_> = limited.iter().map(|(webhook, (limit, rows))| self.admit(*webhook, *limit, rows)).collect();
        permits.extend(join_all(asked).await.into_iter().filter_map(reported).flatten());
        permits
    }

    async fn admit(
        &self,
        webhook: WebhookId,
        limit: RateLimit,
        rows: &[&Dispatch],
    ) -> Result<Vec<(DispatchId, Permit)>> {
        for round in 0..MAX_ROUNDS {
            pause(round).await;
            let stored = self.store.get::<Limiter>(Key::limiter(webhook)).await?;
            let mut limiter =
                stored.as_ref().map_or_else(|| Limiter::new(webhook, limit), |stored| stored.value.clone());
            let now = self.now();
            let permits = rows.iter().map(|row| (row.id, limiter.admit(limit, row.turn, now))).collect();
            if let Written::Done = self.store.write(&[Write::save(stored.as_ref(), &limiter)]).await.remove(0)? {
                return Ok(permits);
            }
        }
        Err(StoreError::Contended.into())
    }
}
