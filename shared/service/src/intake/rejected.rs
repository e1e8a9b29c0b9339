//! Queue messages that can never be routed as they are.

use crate::{Received, Result, Service};
use futures::future::try_join_all;
use hookledger_core::access::{Grant, Operate};
use hookledger_core::audit::{Action, AuditEntry};
use hookledger_core::envelope;
use hookledger_core::id::{RejectedId, Uid};
use hookledger_core::rejected::{self, Rejected, RejectedPart};
use hookledger_store::{Key, Shelf, StoreError, Write};
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::Paging;
use hookledger_wire::requests::Redrive;
use hookledger_wire::views::{List, Published, RejectedView};

/// A page ends early at this size, to stay inside Lambda's 6 MB even when its text is escaped twice.
const MAX_PAGE_BYTES: usize = 700 * 1024;

impl Service {
    pub(super) async fn keep_rejected(&self, message: &Received, problem: &Problem) -> Result<()> {
        let id = RejectedId(Uid::hash(&[message.id.as_bytes()]).at(message.sent_at));
        let expires_at = self.now() + self.retention;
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
            self.store.write_blind(&writes).await.into_iter().try_for_each(|written| written.map(drop))?;
        }
        Ok(())
    }

    pub async fn list_rejected(&self, _: &Grant<Operate>, paging: &Paging) -> Result<List<RejectedView>> {
        let window = self.retained(None, None)?.after(paging.position()?);
        let page = self.store.page(&Shelf::all(Shelf::rejected), window, paging.limit()?).await?;
        let mut heads = self.store.get_all::<Rejected>(page.keys()).await?;
        let mut bytes = 0;
        let fitting = heads.iter().take_while(|head| {
            bytes += head.body_bytes;
            bytes <= MAX_PAGE_BYTES
        });
        let fitting = fitting.count().max(1);
        let cursor = if heads.len() > fitting { Some(heads[fitting - 1].id.0) } else { page.cursor };
        heads.truncate(fitting);
        let data = try_join_all(heads.into_iter().map(|head| self.rejected_view(head.value))).await?;
        Ok(List { data, next_cursor: cursor.map(|cursor| cursor.to_string()) })
    }

    async fn rejected_view(&self, head: Rejected) -> Result<RejectedView> {
        let keys: Vec<_> = (0..head.parts).map(|index| Key::rejected_part(head.id, index)).collect();
        let found = self.store.read(&keys).await?;
        let part = |key| found.item(key).ok_or(StoreError::Unreadable(format!("{} lacks a part", head.id)))?.payload();
        let body = keys.into_iter().map(part).collect::<std::result::Result<_, _>>()?;
        let Rejected { id, message_id, code, reason, .. } = head;
        Ok(RejectedView { id, message_id, code, reason, body, created_at: id.0.time() })
    }

    /// Publishes the message, or a correction of it. If that is refused too, the message stays.
    pub async fn redrive(&self, by: &Grant<Operate>, id: RejectedId, request: Redrive) -> Result<Published> {
        let head = self.store.get::<Rejected>(id).await?.ok_or(Problem::not_found("rejected message"))?;
        let body = match &request.body {
            Some(json) => serde_json::from_str(json.get()).unwrap_or_else(|_| json.get().to_owned()),
            None => self.rejected_view(head.value.clone()).await?.body,
        };
        let envelope = envelope::parse(&body)?;
        let merchant_id = Some(envelope.merchant_id.clone());
        let arrival = envelope.in_message(&head.message_id);
        let published = self.publish_all(vec![Ok(arrival)], 0).await.remove(0)?;

        let how = if request.body.is_some() { "with a corrected body" } else { "unchanged" };
        let entry = AuditEntry { merchant_id, ..AuditEntry::new(Action::RejectedRedriven, by, self.now()) };
        let entry = entry.with_detail(format!("{id} was published {how}, as the event {}", published.id));
        if !self.store.transact(&[Write::delete(&head), Write::insert(&entry)]).await? {
            return Err(StoreError::Contended.into());
        }
        Ok(published)
    }
}
