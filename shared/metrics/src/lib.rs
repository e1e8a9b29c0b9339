//! Counters for CloudWatch. The log layer writes them as embedded metrics.

/// The target of the log events that carry counters.
pub const TARGET: &str = "hookledger::metrics";

/// Counts of zero are left out.
pub fn count(counters: &[(&str, u64)]) {
    let counters: std::collections::BTreeMap<_, _> = counters.iter().copied().filter(|(_, count)| *count > 0).collect();
    if !counters.is_empty() {
        tracing::info!(target: TARGET, counters = serde_json::to_string(&counters).unwrap_or_default());
    }
}
