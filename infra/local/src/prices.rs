//! AWS's list prices in us-east-1 in 2026, in dollars, before any free tier.

use serde::{Deserialize, Serialize};

const MILLION: f64 = 1e6;
/// The bytes in a gigabyte, as AWS bills them.
pub const GIGABYTE: f64 = 1024.0 * 1024.0 * 1024.0;
/// One gigabyte in DynamoDB for a month, with point-in-time recovery.
pub const TABLE_GB_MONTH: f64 = 0.25 + 0.20;
/// One second of a Lambda function with 1 GB of memory, on Arm.
pub const LAMBDA_ARM_GB_SECOND: f64 = 0.000_013_333_4;
/// One gigabyte sent to the internet.
pub const EGRESS_GB: f64 = 0.09;
/// One CloudWatch alarm for a month.
pub const ALARM_MONTH: f64 = 0.10;
/// One custom CloudWatch metric for a month.
pub const METRIC_MONTH: f64 = 0.30;
/// One CloudWatch dashboard for a month.
pub const DASHBOARD_MONTH: f64 = 3.00;
/// One secret in Secrets Manager for a month.
pub const SECRET_MONTH: f64 = 0.40;
/// Lambda's own START, END and REPORT lines, as CloudWatch bills them.
pub const PLATFORM_LOG_BYTES: u64 = 350;

/// Billed units, as averages or estimates.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Units {
    pub write_units: f64,
    pub read_units: f64,
    pub sqs_requests: f64,
    pub fair_queue_requests: f64,
    pub schedules: f64,
    pub invocations: f64,
    pub api_requests: f64,
    pub log_bytes: f64,
}

impl Units {
    /// What these units cost, in dollars, with a label for each charge.
    pub fn charges(&self) -> [(&'static str, f64); 7] {
        [
            ("DynamoDB writes", self.write_units * 0.625 / MILLION),
            ("DynamoDB reads", self.read_units * 0.125 / MILLION),
            ("SQS", (self.sqs_requests * 0.40 + self.fair_queue_requests * 0.10) / MILLION),
            ("EventBridge Scheduler", self.schedules / MILLION),
            ("API Gateway", self.api_requests / MILLION),
            ("Lambda requests", self.invocations * 0.20 / MILLION),
            ("CloudWatch Logs", self.log_bytes * 0.50 / GIGABYTE),
        ]
    }

    /// The request charges for a million times these units.
    pub fn per_million(&self) -> f64 {
        self.charges().iter().map(|(_, dollars)| dollars * MILLION).sum()
    }
}
