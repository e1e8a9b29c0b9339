//! Queue messages that can never be routed as they are.

use super::Intake;
use crate::error::reported;
use crate::{Received, Result};
use futures::future::try_join_all;
use hookledger_core::access::{Grant, Operate};
use hookledger_core::audit::{Action, AuditEntry};
use hookledger_core::event::envelope;
use hookledger_core::event::rejected::{self, Rejected, RejectedPart};
use hookledger_core::id::{RejectedId, Uid};
use hookledger_store::{Key, Partition, StoreError, Stored, Write};
use hookledger_wire::overview::Count;
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::Paging;
use hookledger_wire::requests::Redrive;
use hookledger_wire::views::{List, Published, RejectedView};

/// A page ends early at this size, to stay inside Lambda's 6 MB even when its text is escaped twice.
const MAX_PAGE_BYTES: usize = 700 * 1024;

impl Intake<'_> {
    pub(super) async fn keep_rejected(&self, message: &Received, problem: &Problem) -> Result<()> {
        let id = RejectedId(Uid::hash(&[message.id.as_bytes()]).at(message.sent_at));
        let expires_at = self.clock.now() + self.retention;
        let parts = rejected::split(&message.body);
        let head = Rejected {
            id,
            message_id: message.id.clone(),
            code: problem.code.clone(),
            reason: problem.detail.clone(),
            body_bytes: message.body.len(),
            parts: parts.len(),
            expires_at,
        };
        let part = |(index, text)| Write::insert_with(&RejectedPart { of: id, index, expires_at }, text);
        // The head is what lists show, so it goes last.
        for writes in [parts.into_iter().enumerate().map(part).collect(), vec![Write::insert(&head)]] {
            self.store.write_each(&writes).await.into_iter().try_for_each(|written| written.map(drop))?;
        }
        Ok(())
    }

    /// The queue messages that could not be routed, newest first.
    pub async fn list_rejected(&self, _: &Grant<Operate>, paging: &Paging) -> Result<List<RejectedView>> {
        let (limit, window) = (paging.limit()?, self.lists.retained(None, None)?.after(paging.position()?));
        let page = self.store.page(&Partition::all(Partition::rejected), window, limit).await?;
        let mut heads = self.lists.readable::<Rejected>(page.keys()).await?;
        let mut bytes = 0;
        let fitting = heads.iter().take_while(|head| {
            bytes += head.body_bytes;
            bytes <= MAX_PAGE_BYTES
        });
        let fitting = fitting.count().max(1);
        let cursor = if heads.len() > fitting { Some(heads[fitting - 1].id.0) } else { page.cursor };
        heads.truncate(fitting);
        let data = try_join_all(heads.into_iter().map(|head| self.rejected_view(head))).await?;
        Ok(List::page(data, limit, cursor))
    }

    /// The length of [`Self::list_rejected`].
    pub async fn count_rejected(&self, _: &Grant<Operate>) -> Result<Count> {
        let page =
            self.store.page(&Partition::all(Partition::rejected), self.lists.retained(None, None)?, Count::MAX).await?;
        Ok(Count { count: self.lists.readable::<Rejected>(page.keys()).await?.len(), more: page.cursor.is_some() })
    }

    async fn rejected_view(&self, head: Rejected) -> Result<RejectedView> {
        let body = self.rejected_body(&head).await?;
        let Rejected { id, message_id, code, reason, .. } = head;
        let (body_unreadable, body) = (body.is_none(), body.unwrap_or_default());
        Ok(RejectedView { id, message_id, code, reason, body, body_unreadable, created_at: id.0.time() })
    }

    /// `None` when a part is missing or damaged.
    async fn rejected_body(&self, head: &Rejected) -> Result<Option<String>> {
        let keys = part_keys(head);
        let found = self.store.read(&keys).await?;
        Ok(keys.into_iter().map(|key| reported(found.item(key)?.payload())).collect())
    }

    /// Publishes the message, or a correction of it. If that is refused too, the message stays.
    pub async fn redrive(&self, by: &Grant<Operate>, id: RejectedId, request: Redrive) -> Result<Published> {
        let head = self.stored_rejected(id).await?;
        let body = match &request.body {
            Some(json) => serde_json::from_str(json.get()).unwrap_or_else(|_| json.get().to_owned()),
            None => {
                let damaged = || Problem::invalid("body", "is needed, because the stored message cannot be read");
                self.rejected_body(&head).await?.ok_or_else(damaged)?
            }
        };
        let envelope = envelope::parse(&body)?;
        let merchant_id = Some(envelope.merchant_id.clone());
        let arrival = envelope.in_message(&head.message_id);
        let published = self.publish_all(vec![Ok(arrival)]).await.remove(0)?;

        let how = if request.body.is_some() { "with a corrected body" } else { "unchanged" };
        let entry = AuditEntry { merchant_id, ..AuditEntry::new(Action::RejectedRedriven, by, self.clock.now()) };
        let entry = entry.with_detail(format!("{id} was published {how}, as the event {}", published.id));
        self.remove_rejected(&head, &entry).await?;
        Ok(published)
    }

    /// Deletes the message for good, without publishing it.
    pub async fn discard_rejected(&self, by: &Grant<Operate>, id: RejectedId) -> Result<()> {
        let head = self.stored_rejected(id).await?;
        let detail = format!("{id}, which was rejected as {}, was discarded", head.code);
        self.remove_rejected(
            &head,
            &AuditEntry::new(Action::RejectedDiscarded, by, self.clock.now()).with_detail(detail),
        )
        .await
    }

    async fn stored_rejected(&self, id: RejectedId) -> Result<Stored<Rejected>> {
        Ok(self.store.get(id).await?.ok_or(Problem::not_found("rejected message"))?)
    }

    async fn remove_rejected(&self, head: &Stored<Rejected>, entry: &AuditEntry) -> Result<()> {
        let parts = self.store.get_all::<RejectedPart>(part_keys(head)).await?;
        let writes = [Write::insert(entry), Write::delete(head)].into_iter().chain(parts.iter().map(Write::delete));
        if !self.store.transact(&writes.collect::<Vec<_>>()).await? {
            // If someone else removed it meanwhile, say so.
            self.stored_rejected(head.id).await?;
            return Err(StoreError::Contended.into());
        }
        Ok(())
    }
}

fn part_keys(head: &Rejected) -> Vec<Key> {
    (0..head.parts).map(|index| Key::rejected_part(head.id, index)).collect()
}
