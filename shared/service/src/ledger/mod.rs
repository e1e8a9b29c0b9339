//! Reading the ledger, and acting on its deliveries.

mod audit;
mod candidates;
mod counts;
mod deliveries;
mod events;
mod health;
mod lookup;
mod paging;
mod replay;
mod scan;
mod search;
mod summary;

pub(crate) use health::RecentHealth;
pub(crate) use paging::{merchant_in_view, scan_limit, span};
