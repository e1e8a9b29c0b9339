//! Reading the ledger, and acting on its rows.

mod audit;
mod events;
mod health;
mod paging;
mod replay;
mod rows;
mod search;
mod summary;

pub(crate) use health::RecentHealth;
pub(crate) use paging::{merchant_in_view, scan_limit, span};
