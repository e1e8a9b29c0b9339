//! What went wrong in an attempt, and how to fix it.

use crate::attempt::{Attempt, Cause, ErrorClass};

/// A failure's class, and its cause where that says more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Failure {
    pub class: ErrorClass,
    pub cause: Option<Cause>,
}

impl Failure {
    /// `None` when the attempt succeeded.
    pub fn of(attempt: &Attempt) -> Option<Self> {
        Some(Self { class: attempt.outcome.class()?, cause: attempt.cause })
    }

    /// What went wrong, in words that continue a sentence.
    pub fn explanation(self) -> &'static str {
        self.cause.map_or(explanation_and_fix(self.class).0, Cause::explanation)
    }

    /// What to do about it, as a sentence.
    pub fn fix(self) -> &'static str {
        self.cause.map_or(explanation_and_fix(self.class).1, Cause::fix)
    }

    /// Such as "Failed (timeout): the endpoint did not answer in time."
    pub(super) fn after(self, lead: &str) -> String {
        format!("{lead} ({}): {}.", self.class.short(), self.explanation())
    }
}

impl From<ErrorClass> for Failure {
    fn from(class: ErrorClass) -> Self {
        Self { class, cause: None }
    }
}

fn explanation_and_fix(class: ErrorClass) -> (&'static str, &'static str) {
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
        WebhookDisabled => (
            "the webhook was disabled or deleted before the next attempt",
            "Fix the endpoint, send a test and activate the webhook.",
        ),
        EventExpired => ("the event expired before it could be sent", "Ask for the event to be published again."),
    }
}
