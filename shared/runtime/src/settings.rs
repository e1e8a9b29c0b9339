//! The environment that `template.yaml` gives every function.

use crate::Environment;
use anyhow::{Context, Result, ensure};
use hookledger_core::time::DAY;
use hookledger_core::webhook::address::{AddressPolicy, Networks};
use hookledger_queue::QueueSettings;
use std::time::Duration;

/// A deployment's resources and options, which are the same for all four functions.
#[derive(Clone, Debug)]
pub struct Settings {
    pub stack: String,
    pub ledger_table: String,
    pub audit_table: String,
    pub data_key_arn: String,
    pub retention: Duration,
    pub allowed_networks: AddressPolicy,
    /// PEM certificates to trust beside the public roots.
    pub extra_roots: Option<String>,
    pub queues: QueueSettings,
}

impl Settings {
    /// Reads and checks the variables. An error names the one that is missing or wrong.
    pub fn read(environment: Environment) -> Result<Self> {
        let text = |name: &str| environment(name).with_context(|| format!("{name} is not set"));
        let number =
            |name: &str| text(name)?.trim().parse::<u32>().with_context(|| format!("{name} is not a whole number"));
        let max_delay = number("QUEUE_DELAY_MAX_SECONDS")?;
        ensure!(max_delay <= 900, "QUEUE_DELAY_MAX_SECONDS is above 900, the longest delay that SQS allows");
        let networks = |name: &'static str| {
            environment(name).unwrap_or_default().parse::<Networks>().map_err(anyhow::Error::msg).context(name)
        };
        Ok(Self {
            stack: text("STACK_NAME")?,
            ledger_table: text("LEDGER_TABLE")?,
            audit_table: text("AUDIT_TABLE")?,
            data_key_arn: text("DATA_KEY_ARN")?,
            retention: DAY * number("RETENTION_DAYS")?,
            allowed_networks: AddressPolicy::new(networks("ALLOWED_NETWORKS")?, networks("MERCHANT_NETWORKS")?),
            extra_roots: environment("EXTRA_ROOTS_PEM").filter(|pem| !pem.trim().is_empty()),
            queues: QueueSettings {
                ingest_url: text("INGEST_QUEUE_URL")?,
                delivery_url: text("DELIVERY_QUEUE_URL")?,
                delivery_arn: text("DELIVERY_QUEUE_ARN")?,
                jobs_url: text("JOB_QUEUE_URL")?,
                ingest_dead_letters_url: text("INGEST_DLQ_URL")?,
                wake_dead_letters_url: text("WAKE_DLQ_URL")?,
                wake_dead_letters_arn: text("WAKE_DLQ_ARN")?,
                schedule_group: text("SCHEDULE_GROUP")?,
                scheduler_role_arn: text("SCHEDULER_ROLE_ARN")?,
                alerts_topic_arn: text("ALERTS_TOPIC_ARN")?,
                max_delay: Duration::from_secs(max_delay.into()),
            },
        })
    }
}
