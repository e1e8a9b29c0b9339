//! Words for support and merchants: what happened and what to do. Fixed text only, so nothing can leak through it.

use crate::dispatch::DeliveryStatus;
use crate::verdict::ErrorClass;

/// What went wrong, and the fix.
fn cause_and_fix(class: ErrorClass) -> (&'static str, &'static str) {
    use ErrorClass::*;
    match class {
        Timeout => (
            "the endpoint did not answer in time",
            "Confirm that the endpoint is reachable and answers within 10 seconds.",
        ),
        Dns => (
            "the endpoint's host name did not resolve",
            "Check the host name's DNS records, and confirm that the endpoint is reachable.",
        ),
        Tls => (
            "the secure connection could not be set up",
            "Check the endpoint's TLS certificate, and confirm that it is reachable.",
        ),
        Connection => ("the connection was refused or cut", "Confirm that the endpoint is running and reachable."),
        ServerError => {
            ("the endpoint reported a server error", "Confirm that the service behind the endpoint is healthy again.")
        }
        RateLimited => (
            "the endpoint is limiting the rate of requests",
            "Remove the rate limit on the endpoint, or increase its capacity.",
        ),
        Auth => (
            "the endpoint refused the request as unauthorized",
            "Update the webhook secret or the verification logic before any retry.",
        ),
        StaleUrl => ("the endpoint's URL no longer exists", "Update the endpoint's URL before any retry."),
        PayloadRejected => {
            ("the endpoint rejected the payload", "Fix the payload or the endpoint's handler before any retry.")
        }
        Redirect => (
            "the endpoint answered with a redirect, which is never followed",
            "Update the endpoint's URL to its final address.",
        ),
        BlockedAddress => {
            ("the endpoint's address is not allowed", "Update the endpoint's URL to a public https address.")
        }
        Interrupted => (
            "the send was interrupted on our side",
            "Nothing needs fixing at the endpoint, which may see this event twice.",
        ),
        WebhookDisabled => {
            ("the webhook was disabled, so nothing was sent", "Fix the endpoint, send a test and activate the webhook.")
        }
        EventExpired => ("the event expired before it could be sent", "Ask for the event to be published again."),
    }
}

pub fn cause(class: ErrorClass) -> &'static str {
    cause_and_fix(class).0
}

pub fn summary(status: DeliveryStatus, class: Option<ErrorClass>) -> String {
    let lead = match status {
        DeliveryStatus::Queued => return "Queued for sending.".into(),
        DeliveryStatus::Sending => return "Being sent now.".into(),
        DeliveryStatus::Delivered => return "Delivered.".into(),
        DeliveryStatus::RetryScheduled => "A retry is scheduled",
        DeliveryStatus::Failed => "Failed",
        DeliveryStatus::Undeliverable => "Undeliverable after repeated failures",
    };
    class.map_or_else(|| format!("{lead}."), |class| format!("{lead} ({}): {}.", class.short(), cause(class)))
}

pub fn next_action(status: DeliveryStatus, class: Option<ErrorClass>) -> String {
    match (status, class) {
        (DeliveryStatus::Delivered | DeliveryStatus::Queued | DeliveryStatus::Sending, _) | (_, None) => {
            "No action is needed.".into()
        }
        (DeliveryStatus::RetryScheduled, Some(class)) => {
            format!("{} Retries continue automatically.", cause_and_fix(class).1)
        }
        (_, Some(class @ ErrorClass::EventExpired)) => cause_and_fix(class).1.into(),
        (_, Some(class)) => format!("{} Then support can send it again.", cause_and_fix(class).1),
    }
}
