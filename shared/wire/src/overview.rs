//! The summary and the health report.

use hookledger_core::time::Time;
use hookledger_core::verdict::ErrorClass;
use serde::Serialize;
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

hookledger_core::named_enum! {
    pub enum HealthStatus {
        Ok = "ok",
        /// Transport failures dominate across unrelated hosts, so the fault is probably on our side.
        Degraded = "degraded",
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Health {
    pub status: HealthStatus,
    /// Only with a viewer's key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub components: Option<Components>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Components {
    #[serde(rename = "webhook-out")]
    pub webhook_out: WebhookOut,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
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
