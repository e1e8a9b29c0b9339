//! Reading the audit and the forensics.

use super::Ledger;
use crate::Result;
use crate::lists::scan::{FULL_DEPTH, Scan};
use crate::lists::span;
use hookledger_core::access::{Grant, Operate};
use hookledger_core::audit::{AuditEntry, Forensics};
use hookledger_core::delivery::Delivery;
use hookledger_core::id::DeliveryId;
use hookledger_store::{Partition, Window};
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::{AuditFilter, Paging};
use hookledger_wire::views::{Approval, ForensicsView, List};
use std::collections::BTreeMap;

/// A month of replays at the cap is 180 entries.
const MAX_FORENSIC_ENTRIES: usize = 400;

impl Ledger<'_> {
    /// Newest first.
    pub async fn list_audit(
        &self,
        _: &Grant<Operate>,
        filter: &AuditFilter,
        paging: &Paging,
    ) -> Result<List<AuditEntry>> {
        let (limit, (from, to)) = (paging.limit()?, span(filter.from, filter.to, ["from", "to"])?);
        let partitions = match (filter.delivery_id, filter.webhook_id) {
            (Some(delivery), _) => vec![Partition::audit_of_delivery(delivery)],
            (None, Some(webhook)) => Partition::all(|shard| Partition::audit_of_webhook(webhook, shard)),
            (None, None) => Partition::all(Partition::audit),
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
            let page = self.store.page(&partitions, stretch.window, stretch.length).await?;
            let mut entries = self.lists.readable(page.keys()).await?;
            entries.retain(wanted);
            scan.add(entries, page.cursor, |entry| entry.id.0);
        }
        Ok(scan.into_list().within_size(|entry| entry.id.0))
    }

    /// The audit outlives the delivery, so an unknown delivery is an error only when the audit does not know it either.
    pub async fn audit_of_delivery(
        &self,
        by: &Grant<Operate>,
        id: DeliveryId,
        paging: &Paging,
    ) -> Result<List<AuditEntry>> {
        let entries =
            self.list_audit(by, &AuditFilter { delivery_id: Some(id), ..AuditFilter::default() }, paging).await?;
        if entries.data.is_empty() && paging.cursor.is_none() {
            self.visible_delivery(by, id).await?;
        }
        Ok(entries)
    }

    /// The evidence of the delivery's failed and manual attempts.
    pub async fn forensics(&self, _: &Grant<Operate>, id: DeliveryId) -> Result<ForensicsView> {
        let delivery = self.lists.readable::<Delivery>(vec![id]).await?.pop().filter(|delivery| !delivery.is_marker());
        let page = self.store.page(&[Partition::audit_of_delivery(id)], Window::ALL, MAX_FORENSIC_ENTRIES).await?;
        let audit = self.lists.readable::<AuditEntry>(page.keys()).await?;
        if delivery.is_none() && audit.is_empty() {
            return Err(Problem::not_found("delivery").into());
        }
        let inline = delivery
            .iter()
            .flat_map(|delivery| delivery.history.iter().filter_map(|attempt| Forensics::of(delivery, attempt)));
        let audited = audit.iter().filter_map(|entry| entry.forensics.clone());
        let attempts: BTreeMap<_, _> = inline.chain(audited).map(|attempt| (attempt.attempt_number, attempt)).collect();
        let approvals = audit.iter().rev().filter_map(|entry| Approval::of(entry, &audit)).collect();
        Ok(ForensicsView { delivery_id: id, attempts: attempts.into_values().collect(), approvals })
    }
}
