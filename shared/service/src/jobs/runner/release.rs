//! Wakes the deliveries that wait under a rate limit that has since changed.

use super::{JobRunner, Next};
use crate::Result;
use hookledger_core::job::{Job, MAX_PAGE};
use hookledger_core::webhook::Webhook;
use hookledger_core::webhook::rate_limit::Limiter;
use hookledger_queue::Wake;
use hookledger_store::{Key, Partition};

impl JobRunner<'_> {
    pub(super) async fn next_to_release(&self, job: &Job, webhook: &Webhook) -> Result<Next> {
        if self.clock.now() < job.next_send_at() {
            return Ok(Next::Pause);
        }
        if job.cursor.is_none()
            && let Some(limiter) = self.store.get_all([Key::limiter(webhook.id)]).await?.pop()
        {
            self.store.update(limiter, Limiter::clear_queue).await?;
        }
        let shards = |partition| Partition::shards(webhook.id, webhook.shards, partition);
        self.next_in_index(
            job,
            &shards(Partition::waiting).chain(shards(Partition::failing)).collect::<Vec<_>>(),
            MAX_PAGE,
        )
        .await
    }

    /// A sender gives each delivery a new slot, or sends it, since its old slot was under another limit.
    pub(super) async fn release_page(&self, job: &Job) -> Result<()> {
        let (deliveries, now) = (self.load_deliveries(&job.page).await?, self.clock.now());
        let wakes: Vec<_> = deliveries
            .iter()
            .filter(|delivery| delivery.slot.is_some())
            .map(|delivery| Wake::delivery(delivery, now))
            .collect();
        Ok(self.chain.wake_all(&wakes, now).await?)
    }
}
