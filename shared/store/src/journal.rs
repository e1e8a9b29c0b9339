//! The list of all rows, across webhooks.
//!
//! An index would cost every row another write unit. A journal entry names a whole batch of rows for one.

use crate::document::{Document, Key, Placement, Table};
use crate::page::{Entry, Page, Window};
use crate::shelf::{SHARDS, Shelf};
use crate::{Result, Store};
use futures::future::try_join_all;
use hookledger_core::delivery::Dispatch;
use hookledger_core::id::{DispatchId, Uid};
use hookledger_core::time::{SECOND, Time};
use serde::{Deserialize, Serialize};
use std::{cmp::Reverse, collections::BTreeSet};

const MAX_ROWS: usize = 200;
const MAX_ROUNDS: usize = 8;

/// Rows created within one second, filed under the newest of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Journal {
    #[serde(rename = "o")]
    order: Uid,
    rows: Vec<Uid>,
    #[serde(rename = "x")]
    expires_at: Time,
}

impl Journal {
    /// Write these no later than the rows. An entry without its row is passed over, and a repeated one is merged.
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Dispatch>) -> Vec<Self> {
        let mut rows: Vec<_> = rows.into_iter().collect();
        rows.sort_by_key(|row| Reverse(row.id));
        let mut journals: Vec<Self> = Vec::new();
        for row in rows {
            match journals.last_mut() {
                Some(last) if last.rows.len() < MAX_ROWS && last.order.time().since(row.created_at()) < SECOND => {
                    last.rows.push(row.id.0);
                }
                _ => {
                    let order = Uid::random().at(row.created_at());
                    journals.push(Self { order, rows: vec![row.id.0], expires_at: row.event.expires_at });
                }
            }
        }
        journals
    }
}

impl Document for Journal {
    fn key(&self) -> Key {
        Key::ledger(shelf(self.order.shard(SHARDS)).name, self.order)
    }

    fn placement(&self) -> Placement {
        Placement::expiring(self.expires_at)
    }
}

fn shelf(shard: u8) -> Shelf {
    Shelf { table: Table::Ledger, index: None, name: format!("journal#{shard}") }
}

impl Store {
    /// Rows of every webhook, newest first.
    pub async fn all_rows(&self, window: Window, limit: usize) -> Result<Page> {
        // An entry filed up to a second after the window can still name rows inside it.
        let filed = Window::during(window.first.time(), window.last.time() + SECOND);
        let mut unread: Vec<_> = Shelf::all(shelf).into_iter().map(|shelf| (shelf, filed)).collect();
        let mut rows = BTreeSet::new();
        let mut share = 2 + limit / usize::from(SHARDS);
        for _ in 0..MAX_ROUNDS {
            // Only an entry filed at or after the page's last row can still add to the page.
            let needed_from = rows.iter().rev().nth(limit).map_or(Time::default(), |row: &Uid| row.time());
            unread.retain(|(_, window)| window.last.time() >= needed_from);
            let queries: Vec<_> = unread.iter().map(|(shelf, window)| self.query(shelf, *window, share)).collect();
            let mut answers = try_join_all(queries).await?.into_iter();
            for (shelf, filed) in std::mem::take(&mut unread) {
                let items = answers.next().unwrap_or_default();
                let journals = items.iter().filter_map(|item| item.open::<Journal>().ok());
                rows.extend(journals.flat_map(|journal| journal.value.rows).filter(|row| window.contains(*row)));
                let last = items.get(share - 1).and_then(|last| last.text("sk").parse().ok());
                unread.extend(last.map(|last| (shelf, filed.after(Some(last)))));
            }
            share *= 3;
        }
        let entries =
            rows.into_iter().rev().take(limit + 1).map(|order| Entry { order, key: DispatchId(order).into() });
        Ok(Page::cut(entries.collect(), limit))
    }
}
