//! Finds whatever a ticket quotes.

use crate::{Result, Service};
use hookledger_core::access::{Grant, View};
use hookledger_core::dispatch::Dispatch;
use hookledger_core::event::{Event, Mention, Route};
use hookledger_core::id::{DispatchId, Uid, WebhookId};
use hookledger_core::webhook::Webhook;
use hookledger_store::Shelf;
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::{Paging, RowFilter, SearchQuery};
use hookledger_wire::views::{EventSummary, List, SearchHit, SearchResult, WebhookView};

impl Service {
    pub async fn search(&self, by: &Grant<View>, query: &SearchQuery, paging: &Paging) -> Result<SearchResult> {
        let term = query.q.trim();
        if term.is_empty() {
            return Err(Problem::invalid("q", "must not be empty").into());
        }
        paging.limit()?;
        let merchant_id = query.merchant_id.as_deref().map(str::trim);
        let (mut events, mut webhooks) = (Vec::new(), Vec::new());
        let rows = if let Some(row) = self.row_named(term).await? {
            List::whole(vec![row])
        } else if let Some(webhook) = self.webhook_named(term).await? {
            let filter = RowFilter { webhook_id: Some(webhook.id), ..RowFilter::default() };
            webhooks.extend((!webhook.is_deleted()).then(|| WebhookView::of(&webhook, by)));
            self.rows(by, &filter, paging).await?
        } else {
            self.rows_of_events(&query.q, merchant_id, paging, &mut events).await?
        };
        let now = self.now();
        let shown = |row: &&Dispatch| {
            !row.is_marker() && !row.is_expired(now) && merchant_id.is_none_or(|id| row.event.merchant_id == id)
        };
        let data = rows.data.iter().filter(shown).map(SearchHit::of).collect();
        Ok(SearchResult { data, next_cursor: rows.next_cursor, events, webhooks })
    }

    /// A delivery's id, or the id of one of its attempts.
    async fn row_named(&self, term: &str) -> Result<Option<Dispatch>> {
        let of_attempt = || term.to_lowercase().strip_prefix("att_")?.split('_').next()?.parse().ok().map(DispatchId);
        let Some(id) = term.parse().ok().or_else(of_attempt) else { return Ok(None) };
        Ok(self.store.get::<Dispatch>(id).await?.map(|row| row.value))
    }

    async fn webhook_named(&self, term: &str) -> Result<Option<Webhook>> {
        let Ok(id) = term.parse::<WebhookId>() else { return Ok(None) };
        Ok(self.store.get::<Webhook>(id).await?.map(|webhook| webhook.value))
    }

    /// The cursor is the last event looked at, and how many of its rows were shown if some are left.
    async fn rows_of_events(
        &self,
        term: &str,
        merchant_id: Option<&str>,
        paging: &Paging,
        shown: &mut Vec<EventSummary>,
    ) -> Result<List<Dispatch>> {
        let (limit, resume) = (paging.limit()?, paging.position_within()?);
        let after = resume.map(|(order, rows_shown)| if rows_shown > 0 { order.next() } else { order });
        let window = self.retained(None, None)?.after(after);
        let page = self.store.page(&Shelf::mentions(Mention::term(term)), window, limit).await?;
        let mentions = self.store.get_all::<Mention>(page.keys()).await?;
        let keys: Vec<_> = mentions.iter().map(|mention| mention.event).collect();
        let mut events: Vec<_> =
            self.store.get_all::<Event>(keys).await?.into_iter().map(|event| event.value).collect();
        if let Some(merchant_id) = merchant_id {
            let on_this_page = |order: Uid| window.contains(order) && page.cursor.is_none_or(|last| order >= last);
            events.extend(
                self.events_named(merchant_id, term).await?.into_iter().filter(|event| on_this_page(event.order())),
            );
            events.retain(|event| event.header.merchant_id == merchant_id);
        }
        events.sort_by_cached_key(|event| std::cmp::Reverse(event.order()));
        events.dedup_by_key(|event| event.order());

        let (mut ids, mut cursor) = (Vec::new(), page.cursor.map(|order| (order, 0)));
        for (at, event) in events.iter().enumerate() {
            let order = event.order();
            let skipped = resume.filter(|(resumed, _)| *resumed == order).map_or(0, |(_, rows_shown)| rows_shown);
            let targets = event.targets.iter().filter(|target| target.route != Route::Filtered).skip(skipped);
            let (room, before) = (limit - ids.len(), ids.len());
            ids.extend(targets.map(|target| event.dispatch_id(target.webhook)));
            shown.push(EventSummary::of(event));
            if ids.len() - before > room {
                cursor = Some((order, skipped + room));
            } else if ids.len() == limit && at + 1 < events.len() {
                cursor = Some((order, 0));
            }
            if ids.len() >= limit {
                break;
            }
        }
        ids.truncate(limit);
        let data = self.store.get_all::<Dispatch>(ids).await?.into_iter().map(|row| row.value).collect();
        Ok(List { data, next_cursor: cursor.map(|(order, rows_shown)| format!("{order}.{rows_shown}")) })
    }
}
