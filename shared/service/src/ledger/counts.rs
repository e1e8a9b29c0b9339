//! Counts of the ledger as it stands. Each is made by reading its list, so the two agree.

use super::Ledger;
use super::deliveries::Selection;
use crate::Result;
use hookledger_core::access::{Actor, Grant, ViewSafe};
use hookledger_core::attempt::DeliveryStatus;
use hookledger_wire::overview::{Count, Unresolved};
use hookledger_wire::queries::{AnyStatus, DeliveryFilter, Flag, Owner, Paging};

/// How many entries a count looks through for a first match.
const COUNTING_DEPTH: usize = 2000;

impl Ledger<'_> {
    /// Counts what failed or was missed, and has never arrived.
    pub async fn unresolved(&self, by: &Grant<ViewSafe>, owner: &Owner) -> Result<Unresolved> {
        let count = async |status| {
            let status = Some(AnyStatus::Delivery(status));
            self.count_deliveries(by, &DeliveryFilter { status, unresolved: Some(Flag::True), ..owner.into() }).await
        };
        let (retry_scheduled, failed, undeliverable, missed) = futures::try_join!(
            count(DeliveryStatus::RetryScheduled),
            count(DeliveryStatus::Failed),
            count(DeliveryStatus::Undeliverable),
            self.count_missed(by, owner)
        )?;
        Ok(Unresolved { retry_scheduled, failed, undeliverable, missed })
    }

    /// The length of [`Self::list_deliveries`].
    pub async fn count_deliveries(&self, by: &Grant<ViewSafe>, filter: &DeliveryFilter) -> Result<Count> {
        self.count(by, &Selection::deliveries(filter)).await
    }

    /// The length of [`Self::list_missed`].
    pub async fn count_missed(&self, by: &Grant<ViewSafe>, owner: &Owner) -> Result<Count> {
        self.count(by, &Selection::missed(owner)).await
    }

    async fn count(&self, actor: &Actor, selection: &Selection) -> Result<Count> {
        let deliveries =
            Box::pin(self.page_of_deliveries(actor, selection, &Paging::first(Count::MAX), COUNTING_DEPTH)).await?;
        Ok(Count { count: deliveries.data.len(), more: deliveries.next_cursor.is_some() })
    }
}
