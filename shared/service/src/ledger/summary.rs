//! The dashboard's figures, from counters.

use super::Ledger;
use crate::Result;
use hookledger_core::access::{Grant, View};
use hookledger_core::attempt::counters::{AttemptCounters, LATENCY_BOUNDS_MS};
use hookledger_core::attempt::{DeliveryStatus, ErrorClass};
use hookledger_core::time::{HOUR, Time};
use hookledger_core::webhook::merchant::CountShard;
use hookledger_store::Key;
use hookledger_wire::overview::{ClassCount, LatencyBucket, Outcomes, Summary, WebhookCounts};
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::SummaryQuery;

impl Ledger<'_> {
    /// Counts of webhooks, and of attempts by hour.
    pub async fn summary(&self, _: &Grant<View>, query: &SummaryQuery) -> Result<Summary> {
        let hours = Some(query.hours.unwrap_or(24)).filter(|hours| (1..=168).contains(hours));
        let hours = hours.ok_or(Problem::invalid("hours", "must be from 1 to 168"))?;
        let from = self.clock.now().floor(HOUR) - HOUR * (hours - 1);
        let (hourly, webhooks) =
            futures::join!(self.store.counters_by_hour(from, self.clock.now()), self.webhook_counts());
        let (hourly, mut total) = (hourly?, AttemptCounters::default());
        hourly.values().for_each(|counters| total.merge(counters));

        let classes =
            ErrorClass::ALL.iter().map(|class| ClassCount { error_class: *class, count: total.failed_with(*class) });
        let mut top_failure_classes: Vec<_> = classes.filter(|class| class.count > 0).collect();
        top_failure_classes.sort_by_key(|class| std::cmp::Reverse(class.count));
        let hour = |at: Time| outcomes(at, hourly.get(&at).unwrap_or(&AttemptCounters::default()));
        Ok(Summary {
            webhooks: webhooks?,
            totals: outcomes(from, &total),
            outcomes: (0..hours).map(|offset| hour(from + HOUR * offset)).collect(),
            top_failure_classes,
            latency: LATENCY_BOUNDS_MS
                .map(|up_to_ms| LatencyBucket { up_to_ms, count: total.took_up_to(up_to_ms) })
                .into(),
        })
    }

    pub(super) async fn webhook_counts(&self) -> Result<WebhookCounts> {
        let shards =
            self.store.get_all::<CountShard>((0..CountShard::SHARDS).map(Key::counts).collect::<Vec<_>>()).await?;
        let sum = |count: fn(&CountShard) -> u64| shards.iter().map(|shard| count(shard)).sum();
        Ok(WebhookCounts {
            total: sum(|shard| shard.active + shard.disabled_auto + shard.disabled_manual + shard.rotation_required),
            active: sum(|shard| shard.active),
            disabled_auto: sum(|shard| shard.disabled_auto),
            disabled_manual: sum(|shard| shard.disabled_manual),
            rotation_required: sum(|shard| shard.rotation_required),
        })
    }
}

fn outcomes(from: Time, counters: &AttemptCounters) -> Outcomes {
    Outcomes {
        from,
        delivered: counters.ended_as(DeliveryStatus::Delivered),
        retry_scheduled: counters.ended_as(DeliveryStatus::RetryScheduled),
        failed: counters.ended_as(DeliveryStatus::Failed),
        undeliverable: counters.ended_as(DeliveryStatus::Undeliverable),
    }
}
