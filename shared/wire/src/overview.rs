//! The summary and the health report.

use hookledger_core::attempt::ErrorClass;
use hookledger_core::time::Time;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct WebhookCounts {
    pub total: u64,
    pub active: u64,
    /// Off for `consecutive-failures`.
    pub disabled_auto: u64,
    pub disabled_manual: u64,
    pub rotation_required: u64,
}

/// Attempts, by the status in which they left their delivery.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Outcomes {
    pub from: Time,
    pub delivered: u64,
    pub retry_scheduled: u64,
    pub failed: u64,
    pub undeliverable: u64,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ClassCount {
    pub error_class: ErrorClass,
    pub count: u64,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct LatencyBucket {
    pub up_to_ms: u32,
    pub count: u64,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Summary {
    pub webhooks: WebhookCounts,
    pub totals: Outcomes,
    /// One for each hour, oldest first.
    pub outcomes: Vec<Outcomes>,
    pub top_failure_classes: Vec<ClassCount>,
    pub latency: Vec<LatencyBucket>,
}

/// The length of a list, counted only so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Count {
    /// At most 100.
    pub count: usize,
    /// Counting stopped before the list's end.
    pub more: bool,
}

impl Count {
    pub const MAX: usize = 100;

    pub fn is_zero(self) -> bool {
        self == Self::default()
    }
}

/// Such as "7" or "100+", or "not counted" when counting stopped before it found one.
impl std::fmt::Display for Count {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self { count: 0, more: true } => f.write_str("not counted"),
            Self { count, more } => write!(f, "{count}{}", if *more { "+" } else { "" }),
        }
    }
}

/// What has failed or was missed, and has never reached its webhook. Deleted webhooks are left out.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Unresolved {
    /// The length of `/delivery?status=retry_scheduled&unresolved=true`.
    pub retry_scheduled: Count,
    /// The length of `/delivery?status=failed&unresolved=true`.
    pub failed: Count,
    /// The length of `/delivery?status=undeliverable&unresolved=true`.
    pub undeliverable: Count,
    /// The length of `/missed`.
    pub missed: Count,
}

impl Unresolved {
    fn failures(&self) -> [Count; 3] {
        [self.retry_scheduled, self.failed, self.undeliverable]
    }

    pub fn has_failures(&self) -> bool {
        self.failures().iter().any(|count| !count.is_zero())
    }

    pub fn is_empty(&self) -> bool {
        !self.has_failures() && self.missed.is_zero()
    }
}

hookledger_core::named_enum! {
    pub enum HealthStatus {
        Ok = "ok",
        /// Transport failures dominate across unrelated hosts, so the fault is probably on our side.
        Degraded = "degraded",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Health {
    pub status: HealthStatus,
    /// Only with a viewer's key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub components: Option<Components>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Components {
    #[serde(rename = "webhook-out")]
    pub webhook_out: WebhookOut,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct WebhookOut {
    pub status: HealthStatus,
    pub disabled_auto: u64,
    /// Messages waiting in the ingest and delivery queues.
    pub backlog: u64,
    pub in_flight: u64,
    pub dead_letters: u64,
    /// Hosts among the recent deliveries, and those of them that could not be reached.
    pub hosts_seen: usize,
    pub hosts_unreachable: usize,
}
