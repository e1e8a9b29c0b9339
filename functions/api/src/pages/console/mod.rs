//! The pages that only staff see.

mod access;
mod chart;
mod dashboard;
mod events;
mod jobs;
mod ledger;
mod webhooks;

use super::table::Table;

pub fn add(table: &mut Table) {
    table.get("", dashboard::show);
    for add in [webhooks::add, ledger::add, events::add, jobs::add, access::add] {
        add(table);
    }
}
