//! What a job's counts mean.

use crate::job::Results;
use std::collections::BTreeMap;

/// Whether any of the job's attempts failed, or any recovery that it started stopped early.
pub fn job_has_failures(results: &Results) -> bool {
    results.failed + results.retrying + results.recoveries_stopped > 0
}

/// Each way in which a job fell short of delivering what it was asked to, such as "5 failed".
pub fn job_shortfalls(results: &Results, queued: u64, skipped: &BTreeMap<String, u64>) -> Vec<String> {
    let Results { delivered, retrying, failed, waiting, recoveries_stopped } = *results;
    let counts = [
        (failed, "failed"),
        (retrying, "failed and went back to automatic retries"),
        (waiting, "still queued when it ended, as under a rate limit"),
        (queued.saturating_sub(delivered + retrying + failed + waiting), "queued with no result recorded here"),
        (skipped.iter().filter(|(reason, _)| skip_leaves_undelivered(reason)).map(|(_, count)| count).sum(), "skipped"),
        (skipped.get("retry_already_scheduled").copied().unwrap_or_default(), "left to their automatic retries"),
        (recoveries_stopped, "of the webhooks' recoveries stopped early"),
    ];
    counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}")).collect()
}

/// Why a job left something alone. `reason` is a key of the job's `skipped`.
pub fn skip_explanation(reason: &str) -> &str {
    match reason {
        "already_delivered" => "delivered before",
        "delivery_in_progress" => "already queued or being sent",
        "retry_already_scheduled" => "an automatic retry was already scheduled",
        "event_expired" => "the event was past its retention",
        "webhook_disabled" => "the webhook was disabled",
        "manual_retry_limit" => "replayed three times in the past 24 hours",
        "endpoint_still_failing" => "the last replay failed in the same way; recover with a reason that names the fix",
        "refused_again" => "left alone, after 20 that had failed in the same way were refused again",
        "failed_before_outage" => "failed before the outage began, or its payload was refused",
        "not_wanted" => "excluded by the webhook's filter or event types",
        "unreadable" => "the stored item cannot be read",
        "disabled_earlier" => "the webhook was disabled before the outage began",
        "disabled_later" => "the webhook was disabled after this job began",
        "held_by_staff" => "staff put the webhook on hold",
        "no_longer_disabled" => "the webhook had been activated or deleted meanwhile",
        "undecided" => "the webhook's filter is too costly for this payload, so it is not known whether it is wanted",
        unknown => unknown,
    }
}

/// Whether what was skipped for `reason` is something that the job was asked to deliver, and nothing else will.
fn skip_leaves_undelivered(reason: &str) -> bool {
    let in_hand = ["already_delivered", "delivery_in_progress", "retry_already_scheduled"];
    let not_asked_for =
        ["not_wanted", "failed_before_outage", "disabled_earlier", "disabled_later", "no_longer_disabled"];
    !in_hand.contains(&reason) && !not_asked_for.contains(&reason)
}
