//! Reading the audit and the forensics.

use super::scan::{FULL_DEPTH, Scan};
use super::span;
use crate::{Result, Service};
use hookledger_core::access::{Grant, Operate};
use hookledger_core::audit::{AuditEntry, Forensics};
use hookledger_core::delivery::Dispatch;
use hookledger_core::id::DispatchId;
use hookledger_store::{Shelf, Window};
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::{AuditFilter, Paging};
use hookledger_wire::views::{Approval, ForensicsView, List};
use std::collections::BTreeMap;

/// A month of replays at the cap is 180 entries.
const MAX_FORENSIC_ENTRIES: usize = 400;

impl Service {
    pub async fn list_audit(
        &self,
        _: &Grant<Operate>,
        filter: &AuditFilter,
        paging: &Paging,
    ) -> Result<List<AuditEntry>> {
        let (limit, (from, to)) = (paging.limit()?, span(filter.from, filter.to, ["from", "to"])?);
        let shelves = match (filter.delivery_id, filter.webhook_id) {
            (Some(row), _) => vec![Shelf::audit_of_row(row)],
            (None, Some(webhook)) => Shelf::all(|shard| Shelf::audit_of_webhook(webhook, shard)),
            (None, None) => Shelf::all(Shelf::audit),
        };
        let wanted = |entry: &AuditEntry| {
            filter.action.is_none_or(|action| entry.action == action)
                && filter.webhook_id.is_none_or(|id| entry.webhook_id == Some(id))
                && filter
                    .operator_id
                    .as_deref()
                    .is_none_or(|name| entry.operator_id.to_lowercase() == name.trim().to_lowercase())
                && filter.merchant_id.as_deref().is_none_or(|id| entry.merchant_id.as_deref() == Some(id.trim()))
        };
        let mut scan = Scan::new(Window::during(from, to).after(paging.position()?), limit, FULL_DEPTH);
        while let Some(stretch) = scan.next_stretch() {
            let page = self.store.page(&shelves, stretch.window, stretch.length).await?;
            let mut entries = self.readable(page.keys()).await?;
            entries.retain(wanted);
            scan.add(entries, page.cursor, |entry| entry.id.0);
        }
        Ok(scan.into_list().within_size(|entry| entry.id.0))
    }

    /// The audit outlives the row, so an unknown row is an error only when the audit does not know it either.
    pub async fn audit_of_row(&self, by: &Grant<Operate>, id: DispatchId, paging: &Paging) -> Result<List<AuditEntry>> {
        let entries =
            self.list_audit(by, &AuditFilter { delivery_id: Some(id), ..AuditFilter::default() }, paging).await?;
        if entries.data.is_empty() && paging.cursor.is_none() {
            self.visible_row(by, id).await?;
        }
        Ok(entries)
    }

    pub async fn forensics(&self, _: &Grant<Operate>, id: DispatchId) -> Result<ForensicsView> {
        let row = self.readable::<Dispatch>(vec![id]).await?.pop().filter(|row| !row.is_marker());
        let page = self.store.page(&[Shelf::audit_of_row(id)], Window::ALL, MAX_FORENSIC_ENTRIES).await?;
        let audit = self.readable::<AuditEntry>(page.keys()).await?;
        if row.is_none() && audit.is_empty() {
            return Err(Problem::not_found("delivery").into());
        }
        let inline = row.iter().flat_map(|row| row.history.iter().filter_map(|attempt| Forensics::of(row, attempt)));
        let audited = audit.iter().filter_map(|entry| entry.forensics.clone());
        let attempts: BTreeMap<_, _> = inline.chain(audited).map(|attempt| (attempt.attempt_number, attempt)).collect();
        let approvals = audit.iter().rev().filter_map(|entry| Approval::of(entry, &audit)).collect();
        Ok(ForensicsView { delivery_id: id, attempts: attempts.into_values().collect(), approvals })
    }
}
