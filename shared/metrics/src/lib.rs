//! Counters for CloudWatch, which the alarms watch.
//!
//! This crate only emits log events. The runtime's log layer writes them out as embedded metrics.

/// The target of the log events that carry counters.
pub const TARGET: &str = "hookledger::metrics";

/// Adds to each named counter. Counts of zero are left out.
pub fn count(counters: &[(&str, u64)]) {
    let counters: std::collections::BTreeMap<_, _> = counters.iter().copied().filter(|(_, count)| *count > 0).collect();
    if !counters.is_empty() {
        tracing::info!(target: TARGET, counters = serde_json::to_string(&counters).unwrap_or_default());
    }
}
