//! Finds whatever a ticket quotes.

mod absence;

use super::rows::Selection;
use super::scan::FULL_DEPTH;
use crate::error::reported;
use crate::{Result, Service};
use absence::Absence;
use hookledger_core::access::{Grant, View};
use hookledger_core::advice::WebhookLookup;
use hookledger_core::delivery::Dispatch;
use hookledger_core::event::{Event, EventKey, Mention, Route};
use hookledger_core::id::{DispatchId, Uid, WebhookId};
use hookledger_core::time::Time;
use hookledger_store::{Key, Shelf, Window};
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::{Paging, RowFilter, SearchQuery, WebhookFilter};
use hookledger_wire::views::{EventSummary, List, SearchHit, SearchOutcome, SearchResult, WebhookView};

/// How many expired events with the term are looked through for one of the merchant's.
const EXPIRED_MENTIONS: usize = 20;

/// What one reading of the term led to.
struct Finding {
    rows: List<Dispatch>,
    events: Vec<EventSummary>,
    webhooks: Vec<WebhookView>,
    /// What to say if `rows` holds no delivery.
    otherwise: Absence,
}

impl Finding {
    fn nothing(otherwise: Absence) -> Self {
        Self { rows: List::whole(Vec::new()), events: Vec::new(), webhooks: Vec::new(), otherwise }
    }
}

impl Service {
    pub async fn search(&self, by: &Grant<View>, query: &SearchQuery, paging: &Paging) -> Result<SearchResult> {
        if query.q.trim().is_empty() {
            return Err(Problem::invalid("q", "must not be empty").into());
        }
        paging.limit()?;
        let merchant_id = query.merchant_id.as_deref().map(str::trim);
        let Finding { mut rows, events, webhooks, otherwise } = self.find(by, &query.q, merchant_id, paging).await?;
        let now = self.now();
        rows.data.retain(|row| !row.is_marker() && !row.is_expired(now));
        let is_whole = paging.cursor.is_none() && rows.next_cursor.is_none();
        let absence = rows.data.is_empty().then_some(if is_whole { otherwise } else { Absence::NoneOnThisPage });
        let hits = self.views(rows, |row, webhook| SearchHit::of(row, webhook, now)).await?;
        Ok(SearchResult {
            data: hits.data,
            next_cursor: hits.next_cursor,
            searched_back_to: hits.searched_back_to,
            events,
            webhooks,
            outcome: absence.map_or(SearchOutcome::Found, Absence::outcome),
            explanation: absence.map(|absence| absence.explanation(self.retention, merchant_id.is_some())),
        })
    }

    /// Reads the term as one of our ids, then as a publisher's id, then as a merchant's.
    async fn find(&self, by: &Grant<View>, term: &str, merchant_id: Option<&str>, paging: &Paging) -> Result<Finding> {
        let trimmed = term.trim();
        if let Some(found) = self.find_delivery(trimmed, merchant_id).await? {
            return Ok(found);
        }
        if let Some(found) = self.find_webhook(by, trimmed, merchant_id, paging).await? {
            return Ok(found);
        }
        let is_merchant = merchant_id.is_none_or(|id| id == trimmed) && self.exists(Key::merchant(trimmed)).await?;
        // The two kinds of cursor differ, so a later page knows which list it continues.
        if is_merchant && matches!(paging.position(), Ok(Some(_))) {
            return self.find_merchant(by, trimmed, paging).await;
        }
        let of_events = self.rows_of_events(term, merchant_id, paging).await?;
        if !is_merchant || paging.cursor.is_some() {
            return Ok(of_events);
        }
        let of_merchant = self.find_merchant(by, trimmed, paging).await?;
        Ok(if of_events.events.is_empty() {
            of_merchant
        } else {
            Finding { webhooks: of_merchant.webhooks, ..of_events }
        })
    }

    /// By a delivery's id, or the id of one of its attempts.
    async fn find_delivery(&self, term: &str, merchant_id: Option<&str>) -> Result<Option<Finding>> {
        let of_attempt = || term.to_lowercase().strip_prefix("att_")?.split('_').next()?.parse().ok().map(DispatchId);
        let Some(id) = term.parse().ok().or_else(of_attempt) else { return Ok(None) };
        let Some(row) = self.readable::<Dispatch>(vec![id]).await?.pop() else {
            let absence = self.exists(id).await?.then_some(Absence::Unreadable);
            return Ok(absence.or(self.is_past_retention(id).then_some(Absence::Expired)).map(Finding::nothing));
        };
        if merchant_id.is_some_and(|id| id != row.event.merchant_id) {
            return Ok(Some(Finding::nothing(Absence::OtherMerchant)));
        }
        if row.is_expired(self.now()) {
            return Ok(Some(Finding::nothing(Absence::Expired)));
        }
        let mut found = Finding::nothing(Absence::EventWithoutDelivery);
        if row.is_marker() {
            found.events = self.readable(vec![row.event.key()]).await?.iter().map(EventSummary::of).collect();
        }
        found.rows.data.push(row);
        Ok(Some(found))
    }

    async fn find_webhook(
        &self,
        by: &Grant<View>,
        term: &str,
        merchant_id: Option<&str>,
        paging: &Paging,
    ) -> Result<Option<Finding>> {
        let Ok(id) = term.parse::<WebhookId>() else { return Ok(None) };
        let webhooks = self.look_up_webhooks([id].into()).await?;
        let mut found = match webhooks.get(id) {
            WebhookLookup::Gone => return Ok(None),
            WebhookLookup::Unreadable => Finding::nothing(Absence::Unreadable),
            WebhookLookup::Found(webhook) if merchant_id.is_some_and(|id| id != webhook.merchant_id) => {
                return Ok(Some(Finding::nothing(Absence::OtherMerchant)));
            }
            WebhookLookup::Found(webhook) if webhook.is_deleted() => Finding::nothing(Absence::DeletedWebhook),
            WebhookLookup::Found(webhook) => {
                Finding { webhooks: vec![WebhookView::of(webhook, by)], ..Finding::nothing(Absence::IdleWebhook) }
            }
        };
        let filter =
            RowFilter { webhook_id: Some(id), merchant_id: merchant_id.map(Into::into), ..RowFilter::default() };
        found.rows = self.rows(by, &Selection::deliveries(&filter), paging, FULL_DEPTH).await?;
        Ok(Some(found))
    }

    async fn find_merchant(&self, by: &Grant<View>, id: &str, paging: &Paging) -> Result<Finding> {
        let owned = WebhookFilter { merchant_id: Some(id.into()), ..WebhookFilter::default() };
        let webhooks = reported(self.list_webhooks(&by.grant()?, &owned, &Paging::default()).await);
        let filter = RowFilter { merchant_id: Some(id.into()), ..RowFilter::default() };
        Ok(Finding {
            rows: self.rows(by, &Selection::deliveries(&filter), paging, FULL_DEPTH).await?,
            webhooks: webhooks.map(|webhooks| webhooks.data).unwrap_or_default(),
            ..Finding::nothing(Absence::IdleMerchant)
        })
    }

    /// The cursor is the last event looked at, and how many of its rows were shown if some are left.
    async fn rows_of_events(&self, term: &str, merchant_id: Option<&str>, paging: &Paging) -> Result<Finding> {
        let (limit, resume) = (paging.limit()?, paging.position_within()?);
        let after = resume.map(|(order, rows_shown)| if rows_shown > 0 { order.next() } else { order });
        let window = self.retained(None, None)?.after(after);
        let page = self.store.page(&Shelf::mentions(Mention::term(term)), window, limit).await?;
        let mentions = self.store.get_all::<Mention>(page.keys()).await?;
        let keys: Vec<_> = mentions.iter().map(|mention| mention.event).collect();
        let mut events = self.readable::<Event>(keys).await?;
        let some_unreadable = events.len() < page.entries.len();
        if let Some(merchant_id) = merchant_id {
            let on_this_page = |order: Uid| window.contains(order) && page.cursor.is_none_or(|last| order >= last);
            events.extend(
                self.events_named(merchant_id, term).await?.into_iter().filter(|event| on_this_page(event.order())),
            );
            events.retain(|event| event.header.merchant_id == merchant_id);
        }
        events.sort_by_cached_key(|event| std::cmp::Reverse(event.order()));
        events.dedup_by_key(|event| event.order());

        let (mut ids, mut shown, mut cursor) = (Vec::new(), Vec::new(), page.cursor.map(|order| (order, 0)));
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
        let mut rows = List::page(self.readable(ids).await?, limit, cursor.map(|(order, _)| order));
        rows.next_cursor = cursor.map(|(order, rows_shown)| format!("{order}.{rows_shown}"));
        let otherwise = match shown.is_empty() {
            true if some_unreadable => Absence::Unreadable,
            true => self.trace_of(term, merchant_id).await?,
            false => Absence::EventWithoutDelivery,
        };
        Ok(Finding { rows, events: shown, ..Finding::nothing(otherwise) })
    }

    /// Items outlast their retention by a week, which tells an event that expired from one that never came.
    async fn trace_of(&self, term: &str, merchant_id: Option<&str>) -> Result<Absence> {
        let expired = Window::during(Time::default(), self.now() - self.retention);
        let page = self.store.page(&Shelf::mentions(Mention::term(term)), expired, EXPIRED_MENTIONS).await?;
        let keys: Vec<_> = self.readable::<Mention>(page.keys()).await?.iter().map(|mention| mention.event).collect();
        let mut events = self.readable::<Event>(keys).await?;
        if let Some(merchant_id) = merchant_id {
            events.retain(|event| event.header.merchant_id == merchant_id);
            events.extend(self.events_named(merchant_id, term).await?);
            if events.is_empty() && self.exists(EventKey::new(merchant_id, term.trim(), None)).await? {
                return Ok(Absence::Unreadable);
            }
        }
        Ok(if events.is_empty() { Absence::NotReceived } else { Absence::Expired })
    }

    async fn exists(&self, key: impl Into<Key>) -> Result<bool> {
        let key = key.into();
        Ok(self.store.documents(std::slice::from_ref(&key)).await?.item(key).is_some())
    }
}
