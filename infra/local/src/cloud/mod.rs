//! AWS, as far as hookledger uses it, and as strict as AWS where that matters.
//!
//! A **call** is one request from an SDK, and the **meter** counts what AWS would have billed for it. State is kept in
//! memory or in the data directory. Nothing here reaches AWS.

mod dynamodb;
pub mod queue;
mod scheduler;
mod sqs;
mod tables;
pub(crate) mod usage;

pub use usage::{Meter, Usage};

use crate::clock::MovableClock;
use crate::disk::Disk;
use crate::template::Template;
use anyhow::Result;
use bytes::Bytes;
use hookledger_core::id::Uid;
use hookledger_service::Clock;
use parking_lot::Mutex;
use serde_json::json;
use std::{collections::VecDeque, path::Path, sync::Arc, time::Duration};

/// One request from an SDK.
#[derive(Clone, Debug)]
pub struct Call {
    /// The service's prefix in IAM, such as `dynamodb`.
    pub service: &'static str,
    pub operation: String,
    pub path: String,
    pub body: Bytes,
    /// How many invocations in a row led to it.
    pub hops: u8,
}

impl Call {
    /// Tells the service and the operation from `target`, the `x-amz-target` header, or else from the path or body.
    pub fn new(target: Option<&str>, path: &str, body: Bytes, hops: u8) -> Self {
        let (service, operation) = match target.and_then(|target| target.split_once('.')) {
            Some(("DynamoDB_20120810", operation)) => ("dynamodb", operation),
            Some(("AmazonSQS", operation)) => ("sqs", operation),
            Some(("secretsmanager", operation)) => ("secretsmanager", operation),
            None if path.starts_with("/schedules/") => ("scheduler", "CreateSchedule"),
            None if body.starts_with(b"Action=Publish&") => ("sns", "Publish"),
            _ => ("unknown", "an operation in this protocol"),
        };
        Self { service, operation: operation.into(), path: path.into(), body, hops }
    }
}

/// The HTTP answer to a [`Call`].
#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
}

impl Reply {
    /// A `200` with a JSON body.
    pub fn json(value: &impl serde::Serialize) -> Self {
        Self { status: 200, body: serde_json::to_vec(value).expect("replies are plain data") }
    }

    /// An error in AWS's JSON format. The SDK tells errors apart by `code`.
    pub fn error(status: u16, code: &str, message: impl std::fmt::Display) -> Self {
        Self { status, ..Self::json(&json!({"__type": code, "message": message.to_string()})) }
    }

    /// The HTTP response, with the content type of AWS's JSON protocol.
    pub fn into_http<B: From<Vec<u8>>>(self) -> http::Response<B> {
        let response =
            http::Response::builder().status(self.status).header("content-type", "application/x-amz-json-1.0");
        response.body(self.body.into()).expect("the status and the header are valid")
    }
}

impl From<anyhow::Error> for Reply {
    fn from(error: anyhow::Error) -> Self {
        Self::error(500, "InternalFailure", format_args!("{error:#}"))
    }
}

impl From<serde_json::Error> for Reply {
    fn from(error: serde_json::Error) -> Self {
        Self::error(400, "ValidationException", error)
    }
}

type Answer = Result<Reply, Reply>;

/// The stand-in for one stack's DynamoDB, SQS, Scheduler, SNS and Secrets Manager.
pub struct Cloud {
    /// Where SDKs reach it.
    pub endpoint: String,
    pub queues: queue::Queues,
    pub meter: Meter,
    /// What was published to the alerts topic, newest last.
    pub alerts: Mutex<Vec<String>>,
    pub(crate) tables: tables::Tables,
    /// The requests of the latest transactions that were applied, each with its token.
    transactions: Mutex<VecDeque<Bytes>>,
    schedules: Mutex<scheduler::Schedules>,
    pub(crate) data_key: String,
    pub(crate) clock: Arc<MovableClock>,
    disk: Arc<Disk>,
}

impl Cloud {
    pub(crate) fn open(
        template: &Template,
        endpoint: String,
        directory: Option<&Path>,
        data_key: Option<String>,
        simulated: bool,
    ) -> Result<Self> {
        let disk = Arc::new(directory.map(Disk::open).transpose()?.unwrap_or_default());
        let data_key =
            data_key.or(disk.load("data key")?.pop()).unwrap_or_else(|| format!("{}{}", Uid::random(), Uid::random()));
        disk.keep("data key", &data_key)?;
        let clock = Arc::new(MovableClock::new(disk.load("clock")?.pop().unwrap_or_default(), simulated));
        Ok(Self {
            tables: tables::Tables::open(template, directory, clock.clone())?,
            transactions: Mutex::default(),
            queues: queue::Queues::open(template, disk.clone(), clock.clone())?,
            endpoint,
            meter: Meter::default(),
            alerts: Mutex::default(),
            schedules: scheduler::Schedules::open(template, &disk)?.into(),
            data_key,
            clock,
            disk,
        })
    }

    /// Answers a call as its AWS service would, and meters it. An operation that is not implemented gets a `400`.
    pub async fn handle(&self, call: &Call) -> Reply {
        let answer = match (call.service, call.operation.as_str()) {
            ("dynamodb", _) => self.dynamodb(call).await,
            ("sqs", _) => self.sqs(call).await,
            ("scheduler", _) => self.create_schedule(call),
            ("secretsmanager", "GetSecretValue") => Ok(Reply::json(&json!({"SecretString": self.data_key}))),
            ("sns", _) => Ok(self.publish(call)),
            _ => Err(unsupported(call)),
        };
        answer.unwrap_or_else(|refusal| refusal)
    }

    fn publish(&self, call: &Call) -> Reply {
        let message = form_urlencoded::parse(&call.body).filter(|(name, _)| name == "Message");
        self.alerts.lock().extend(message.map(|(_, message)| message.into_owned()));
        Reply { status: 200, body: b"<PublishResponse><PublishResult></PublishResult></PublishResponse>".into() }
    }

    /// Releases the messages and fires the schedules whose time has come.
    pub(crate) fn tick(&self) -> Result<()> {
        self.queues.release_due();
        self.fire_schedules()
    }

    /// Moves the clock at once, even under running invocations.
    pub fn advance(&self, by: Duration) -> Result<()> {
        self.disk.keep("clock", &self.clock.advance(by))?;
        self.tick()
    }

    /// The time on the service's clock, which is ahead of real time once it has been advanced.
    pub fn now(&self) -> hookledger_core::time::Time {
        self.clock.now()
    }
}

fn unsupported(call: &Call) -> Reply {
    Reply::error(400, "UnsupportedOperation", format_args!("the local stack does not implement {}", call.operation))
}
