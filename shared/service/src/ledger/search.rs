//! Finds whatever a ticket quotes.

mod absence;

use super::Ledger;
use super::deliveries::Selection;
use crate::Result;
use crate::error::reported;
use crate::lists::scan::FULL_DEPTH;
use absence::Absence;
use hookledger_core::access::{Grant, View};
use hookledger_core::advice::WebhookLookup;
use hookledger_core::delivery::Delivery;
use hookledger_core::event::{Event, EventKey, Route, SearchEntry};
use hookledger_core::id::{DeliveryId, Uid, WebhookId};
use hookledger_core::time::Time;
use hookledger_store::{Key, Partition, Window};
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::{DeliveryFilter, Paging, SearchQuery, WebhookFilter};
use hookledger_wire::views::{EventSummary, List, SearchHit, SearchOutcome, SearchResult, WebhookView};

/// How many expired events with the term are looked through for one of the merchant's.
const EXPIRED_ENTRIES: usize = 20;

/// What one reading of the term led to.
struct Finding {
    deliveries: List<Delivery>,
    events: Vec<EventSummary>,
    webhooks: Vec<WebhookView>,
    /// What to say if `deliveries` holds no delivery.
    otherwise: Absence,
}

impl Finding {
    fn nothing(otherwise: Absence) -> Self {
        Self { deliveries: List::whole(Vec::new()), events: Vec::new(), webhooks: Vec::new(), otherwise }
    }
}

impl Ledger<'_> {
    /// Finds deliveries by any id that a ticket may quote, or says why there are none.
    pub async fn search(&self, by: &Grant<View>, query: &SearchQuery, paging: &Paging) -> Result<SearchResult> {
        if query.q.trim().is_empty() {
            return Err(Problem::invalid("q", "must not be empty").into());
        }
        paging.limit()?;
        let merchant_id = query.merchant_id.as_deref().map(str::trim);
        let Finding { mut deliveries, events, webhooks, otherwise } =
            self.find(by, &query.q, merchant_id, paging).await?;
        let now = self.clock.now();
        deliveries.data.retain(|delivery| !delivery.is_marker() && !delivery.is_expired(now));
        let is_whole = paging.cursor.is_none() && deliveries.next_cursor.is_none();
        let absence = deliveries.data.is_empty().then_some(if is_whole { otherwise } else { Absence::NoneOnThisPage });
        let hits = self.views(deliveries, |delivery, webhook| SearchHit::of(delivery, webhook, now)).await?;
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
        // Tickets put quotes and full stops around ids.
        let bare = trimmed.trim_matches(|c: char| !c.is_alphanumeric());
        if let Some(found) = self.find_delivery(bare, merchant_id).await? {
            return Ok(found);
        }
        if let Some(found) = self.find_webhook(by, bare, merchant_id, paging).await? {
            return Ok(found);
        }
        let is_merchant = merchant_id.is_none_or(|id| id == trimmed) && self.exists(Key::merchant(trimmed)).await?;
        // The two kinds of cursor differ, so a later page knows which list it continues.
        if is_merchant && matches!(paging.position(), Ok(Some(_))) {
            return self.find_merchant(by, trimmed, paging).await;
        }
        let of_events = self.deliveries_of_events(term, merchant_id, paging).await?;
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
        let of_attempt = || term.to_lowercase().strip_prefix("att_")?.split('_').next()?.parse().ok().map(DeliveryId);
        let Some(id) = term.parse().ok().or_else(of_attempt) else { return Ok(None) };
        let Some(delivery) = self.lists.readable::<Delivery>(vec![id]).await?.pop() else {
            let absence = self.exists(id).await?.then_some(Absence::Unreadable);
            return Ok(absence.or(self.is_past_retention(id).then_some(Absence::Expired)).map(Finding::nothing));
        };
        if merchant_id.is_some_and(|id| id != delivery.event.merchant_id) {
            return Ok(Some(Finding::nothing(Absence::OtherMerchant)));
        }
        if delivery.is_expired(self.clock.now()) {
            return Ok(Some(Finding::nothing(Absence::Expired)));
        }
        let mut found = Finding::nothing(Absence::EventWithoutDelivery);
        if delivery.is_marker() {
            found.events =
                self.lists.readable(vec![delivery.event.key()]).await?.iter().map(EventSummary::of).collect();
        }
        found.deliveries.data.push(delivery);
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
        let webhooks = self.registry.look_up_webhooks([id].into()).await?;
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
        let filter = DeliveryFilter {
            webhook_id: Some(id),
            merchant_id: merchant_id.map(Into::into),
            ..DeliveryFilter::default()
        };
        found.deliveries = self.page_of_deliveries(by, &Selection::deliveries(&filter), paging, FULL_DEPTH).await?;
        Ok(Some(found))
    }

    async fn find_merchant(&self, by: &Grant<View>, id: &str, paging: &Paging) -> Result<Finding> {
        let owned = WebhookFilter { merchant_id: Some(id.into()), ..WebhookFilter::default() };
        let webhooks = reported(self.list_webhooks(&by.grant()?, &owned, &Paging::default()).await);
        let filter = DeliveryFilter { merchant_id: Some(id.into()), ..DeliveryFilter::default() };
        Ok(Finding {
            deliveries: self.page_of_deliveries(by, &Selection::deliveries(&filter), paging, FULL_DEPTH).await?,
            webhooks: webhooks.map(|webhooks| webhooks.data).unwrap_or_default(),
            ..Finding::nothing(Absence::IdleMerchant)
        })
    }

    /// The cursor is the last event looked at, and how many of its deliveries were shown if some are left.
    async fn deliveries_of_events(&self, term: &str, merchant_id: Option<&str>, paging: &Paging) -> Result<Finding> {
        let (limit, resume) = (paging.limit()?, paging.position_within()?);
        let after = resume.map(|(order, shown_before)| if shown_before > 0 { order.next() } else { order });
        let window = self.lists.retained(None, None)?.after(after);
        let page = self.store.page(&Partition::search_entries(SearchEntry::term(term)), window, limit).await?;
        let search_entries = self.store.get_all::<SearchEntry>(page.keys()).await?;
        let keys: Vec<_> = search_entries.iter().map(|search_entry| search_entry.event).collect();
        let mut events = self.lists.readable::<Event>(keys).await?;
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
            let skipped = resume.filter(|(resumed, _)| *resumed == order).map_or(0, |(_, shown_before)| shown_before);
            let targets = event.targets.iter().filter(|target| target.route != Route::Filtered).skip(skipped);
            let (room, before) = (limit - ids.len(), ids.len());
            ids.extend(targets.map(|target| event.delivery_id(target.webhook)));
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
        let mut deliveries = List::page(self.lists.readable(ids).await?, limit, cursor.map(|(order, _)| order));
        deliveries.next_cursor = cursor.map(|(order, shown_before)| format!("{order}.{shown_before}"));
        let otherwise = match shown.is_empty() {
            true if some_unreadable => Absence::Unreadable,
            true => self.trace_of(term, merchant_id).await?,
            false => Absence::EventWithoutDelivery,
        };
        Ok(Finding { deliveries, events: shown, ..Finding::nothing(otherwise) })
    }

    /// Items outlast their retention by a week, which tells an event that expired from one that never came.
    async fn trace_of(&self, term: &str, merchant_id: Option<&str>) -> Result<Absence> {
        let expired = Window::during(Time::default(), self.clock.now() - self.retention);
        let page =
            self.store.page(&Partition::search_entries(SearchEntry::term(term)), expired, EXPIRED_ENTRIES).await?;
        let keys: Vec<_> = self
            .lists
            .readable::<SearchEntry>(page.keys())
            .await?
            .iter()
            .map(|search_entry| search_entry.event)
            .collect();
        let mut events = self.lists.readable::<Event>(keys).await?;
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
