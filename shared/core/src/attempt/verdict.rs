//! The result matrix: what one POST means.

use serde::{Deserialize, Serialize};

crate::named_enum! {
    /// Why an attempt failed, or why a delivery ended without one.
    pub enum ErrorClass {
        Timeout = "timeout",
        Dns = "dns_error",
        Tls = "tls_error",
        Connection = "connection_error",
        ServerError = "5xx",
        RateLimited = "rate_limited",
        Auth = "auth",
        StaleUrl = "stale_url",
        PayloadRejected = "payload_rejected",
        Redirect = "redirect",
        BlockedAddress = "blocked_address",
        Interrupted = "interrupted",
        WebhookDisabled = "webhook_disabled",
        EventExpired = "event_expired",
    }
}

crate::named_enum! {
    /// The short class that merchants see.
    pub enum FailureClass {
        Timeout = "timeout",
        Network = "network",
        ServerError = "5xx",
        RateLimited = "rate_limited",
        Auth = "auth",
        Configuration = "configuration",
    }
}

impl ErrorClass {
    /// The coarser failure class that this belongs to.
    pub fn short(self) -> FailureClass {
        match self {
            Self::Timeout => FailureClass::Timeout,
            Self::Dns | Self::Tls | Self::Connection | Self::Interrupted => FailureClass::Network,
            Self::ServerError => FailureClass::ServerError,
            Self::RateLimited => FailureClass::RateLimited,
            Self::Auth => FailureClass::Auth,
            Self::StaleUrl
            | Self::PayloadRejected
            | Self::Redirect
            | Self::BlockedAddress
            | Self::WebhookDisabled
            | Self::EventExpired => FailureClass::Configuration,
        }
    }
}

/// How a POST ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Status(u16),
    /// The subscriber sent no status line.
    NoAnswer(ErrorClass),
}

/// What an outcome means for its delivery: done, worth a retry, or failed for good.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Delivered,
    Retry(ErrorClass),
    /// Retried only while the webhook's `client_error_retries` last.
    RetryOnBudget(ErrorClass),
    Terminal(ErrorClass),
}

impl Outcome {
    /// Whether to retry, judged by the outcome alone. The delivery then applies its schedule and settings.
    pub fn verdict(self) -> Verdict {
        use ErrorClass::*;
        match self {
            Self::Status(200..=299) => Verdict::Delivered,
            Self::Status(300..=399) => Verdict::Terminal(Redirect),
            Self::Status(401 | 403) => Verdict::Terminal(Auth),
            Self::Status(404 | 410) => Verdict::Terminal(StaleUrl),
            Self::Status(408) => Verdict::Retry(Timeout),
            Self::Status(429) => Verdict::Retry(RateLimited),
            Self::Status(400..=499) => Verdict::RetryOnBudget(PayloadRejected),
            // 5xx, and the codes that HTTP does not define as a final answer.
            Self::Status(_) => Verdict::Retry(ServerError),
            Self::NoAnswer(class @ (Timeout | Dns | Tls | Connection | ServerError | RateLimited | Interrupted)) => {
                Verdict::Retry(class)
            }
            Self::NoAnswer(class) => Verdict::Terminal(class),
        }
    }

    /// Why the attempt failed, or `None` if it succeeded.
    pub fn class(self) -> Option<ErrorClass> {
        match self.verdict() {
            Verdict::Delivered => None,
            Verdict::Retry(class) | Verdict::RetryOnBudget(class) | Verdict::Terminal(class) => Some(class),
        }
    }

    /// The HTTP status, or `None` if no answer came.
    pub fn status(self) -> Option<u16> {
        match self {
            Self::Status(status) => Some(status),
            Self::NoAnswer(_) => None,
        }
    }

    /// Whether no answer came because of a timeout, or a DNS, TLS or connection error.
    pub fn is_transport_failure(self) -> bool {
        use ErrorClass::*;
        matches!(self, Self::NoAnswer(Timeout | Dns | Tls | Connection))
    }
}

/// The HTTP status, or the class of failure when none came.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(untagged)]
pub enum ResponseCode {
    Status(u16),
    Class(ErrorClass),
}

impl From<Outcome> for ResponseCode {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Status(status) => Self::Status(status),
            Outcome::NoAnswer(class) => Self::Class(class),
        }
    }
}

impl std::fmt::Display for ResponseCode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Status(status) => status.fmt(f),
            Self::Class(class) => class.fmt(f),
        }
    }
}
