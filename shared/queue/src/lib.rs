//! Wake-ups and notices, through SQS, EventBridge Scheduler and SNS.
//!
//! A **wake-up** names a delivery or a job and its generation, and carries nothing else. The store is the truth,
//! so a stale, early or repeated one is harmless. Its **hops** count the invocations in a row that led to it, so
//! that a chain ends before Lambda takes it for a loop.
//!
//! This crate calls only those three services. It never reads the store.

mod dead_letters;
mod packer;
mod send;
mod wake;

pub use dead_letters::Receipt;
pub use wake::{MAX_HOPS, Subject, Wake};

use aws_sdk_sqs::error::{DisplayErrorContext, ProvideErrorMetadata};
use aws_sdk_sqs::types::QueueAttributeName;
use aws_types::SdkConfig;
use hookledger_core::time::Time;
use std::{sync::OnceLock, time::Duration};

/// A call to SQS, Scheduler or SNS failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{service} failed: {cause}")]
pub struct QueueError {
    service: &'static str,
    cause: String,
}

impl QueueError {
    fn new(service: &'static str, error: impl std::error::Error + ProvideErrorMetadata) -> Self {
        let answered = error.code().map(|code| format!("{code}: {}", error.message().unwrap_or_default()));
        Self { service, cause: answered.unwrap_or_else(|| DisplayErrorContext(&error).to_string()) }
    }
}

/// The result of a call to SQS, Scheduler or SNS.
pub type Result<T> = std::result::Result<T, QueueError>;

/// A message as SQS hands it over.
#[derive(Clone, Debug)]
pub struct Received {
    pub id: String,
    pub body: String,
    pub sent_at: Time,
    /// It was handed over before, so its work may be half done.
    pub again: bool,
}

/// One of the stack's SQS queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Ingest,
    Delivery,
    Jobs,
    IngestDeadLetters,
    WakeDeadLetters,
}

/// Where the stack's queues, schedule group and alerts topic are.
#[derive(Clone, Debug)]
pub struct QueueSettings {
    pub ingest_url: String,
    pub delivery_url: String,
    pub delivery_arn: String,
    pub jobs_url: String,
    pub ingest_dead_letters_url: String,
    pub wake_dead_letters_url: String,
    pub wake_dead_letters_arn: String,
    pub schedule_group: String,
    pub scheduler_role_arn: String,
    pub alerts_topic_arn: String,
    /// Longer waits go through Scheduler.
    pub max_delay: Duration,
}

/// The client for the stack's queues, schedules and alerts topic.
pub struct Queues {
    config: SdkConfig,
    settings: QueueSettings,
    sqs: aws_sdk_sqs::Client,
    /// Built on first use, which keeps it out of a cold start.
    scheduler: OnceLock<aws_sdk_scheduler::Client>,
}

/// Messages that are ready, and those that a function is working on.
#[derive(Clone, Copy, Debug)]
pub struct Depth {
    pub waiting: u64,
    pub in_flight: u64,
}

impl Queues {
    /// Builds the client. It makes no call.
    pub fn new(config: &SdkConfig, settings: QueueSettings) -> Self {
        Self { config: config.clone(), settings, sqs: aws_sdk_sqs::Client::new(config), scheduler: OnceLock::new() }
    }

    fn url(&self, queue: Queue) -> &str {
        match queue {
            Queue::Ingest => &self.settings.ingest_url,
            Queue::Delivery => &self.settings.delivery_url,
            Queue::Jobs => &self.settings.jobs_url,
            Queue::IngestDeadLetters => &self.settings.ingest_dead_letters_url,
            Queue::WakeDeadLetters => &self.settings.wake_dead_letters_url,
        }
    }

    /// SQS's estimate of the queue's size. Delayed messages are not counted.
    pub async fn depth(&self, queue: Queue) -> Result<Depth> {
        use QueueAttributeName::{
            ApproximateNumberOfMessages as Waiting, ApproximateNumberOfMessagesNotVisible as Hidden,
        };
        let request = self.sqs.get_queue_attributes().queue_url(self.url(queue));
        let output = request.attribute_names(Waiting).attribute_names(Hidden).send().await;
        let attributes = output.map_err(|error| QueueError::new("SQS", error))?.attributes.unwrap_or_default();
        let count = |name| attributes.get(&name).and_then(|count| count.parse().ok()).unwrap_or_default();
        Ok(Depth { waiting: count(Waiting), in_flight: count(Hidden) })
    }

    /// Publishes to the stack's SNS topic.
    pub async fn alert(&self, subject: &str, message: &str) -> Result<()> {
        let request = aws_sdk_sns::Client::new(&self.config).publish().topic_arn(&self.settings.alerts_topic_arn);
        request.subject(subject).message(message).send().await.map(drop).map_err(|error| QueueError::new("SNS", error))
    }
}
