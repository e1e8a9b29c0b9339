//! What all lists share: their window of time, whose they are, and how a page is filled. It only reads.

pub(crate) mod scan;

use crate::{Clock, Result, Service};
use hookledger_core::access::Actor;
use hookledger_core::time::{Moment, Time};
use hookledger_store::{Document, Key, Page, Store, Window};
use hookledger_wire::problem::Problem;
use hookledger_wire::views::List;
use scan::USUAL_DEPTH;
use std::time::Duration;

const MIN_CHUNK: usize = 50;

pub(crate) fn scan_limit(limit: usize, filtered: bool) -> usize {
    if filtered { USUAL_DEPTH } else { limit }
}

/// The merchant that a list is confined to, by its filter or by the caller's role.
pub(crate) fn merchant_in_view<'a>(actor: &'a Actor, asked: Option<&'a str>) -> Result<Option<&'a str>> {
    match asked.map(str::trim) {
        Some(asked) if !actor.sees(asked) => Err(Problem::not_found("merchant").into()),
        asked => Ok(asked.or(actor.merchant_id.as_deref())),
    }
}

/// `fields` names the two ends in the request.
pub(crate) fn span(from: Option<Moment>, to: Option<Moment>, fields: [&str; 2]) -> Result<(Time, Time)> {
    let (from, to) = (from.map_or(Time::default(), |from| from.first), to.map_or(Time::MAX, |to| to.last));
    if from > to {
        return Err(Problem::invalid(fields[0], format_args!("is later than `{}`; swap them", fields[1])).into());
    }
    Ok((from, to))
}

/// Reads the documents behind a page of an index.
#[derive(Clone, Copy)]
pub(crate) struct Lists<'a> {
    store: &'a Store,
    clock: &'a dyn Clock,
    retention: Duration,
}

impl<'a> Lists<'a> {
    pub(crate) fn new(service: &'a Service) -> Self {
        Self { store: &service.store, clock: &*service.clock, retention: service.retention }
    }

    /// The asked stretch of time, without what is past its retention.
    pub(crate) fn retained(&self, from: Option<Moment>, to: Option<Moment>) -> Result<Window> {
        let (from, to) = span(from, to, ["from", "to"])?;
        Ok(Window::during(from.max(self.clock.now() - self.retention), to))
    }

    /// Those that exist and can be read, in the order of their keys.
    pub(crate) async fn readable<T: Document>(&self, keys: Vec<impl Into<Key>>) -> Result<Vec<T>> {
        Ok(self.store.get_all(keys).await?.into_iter().map(|stored| stored.value).collect())
    }

    /// Reads a page's documents until `limit` of them are wanted.
    pub(crate) async fn fill<T: Document>(
        &self,
        page: Page,
        limit: usize,
        wanted: impl Fn(&T) -> bool,
    ) -> Result<List<T>> {
        let (mut data, mut cursor) = (Vec::new(), page.cursor);
        'chunks: for chunk in page.entries.chunks(limit.max(MIN_CHUNK)) {
            let found = self.store.read(&chunk.iter().map(|entry| entry.key.clone()).collect::<Vec<_>>()).await?;
            for entry in chunk {
                data.extend(found.readable::<T>(entry.key.clone()).map(|stored| stored.value).filter(&wanted));
                if data.len() == limit {
                    if page.entries.last().is_some_and(|last| last.order != entry.order) {
                        cursor = Some(entry.order);
                    }
                    break 'chunks;
                }
            }
        }
        Ok(List::page(data, limit, cursor))
    }
}
