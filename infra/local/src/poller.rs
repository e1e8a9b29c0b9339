//! Lambda's event source mapping: takes batches from a queue, invokes, and deletes what was handled.

use crate::Stack;
use crate::cloud::queue::{Message, Queue};
use crate::functions::Function;
use crate::template::{REGION, Template, number, text};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::Value;
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use tokio::{sync::Semaphore, time::sleep};

/// A real poller needs a round trip to SQS for each batch, and messages gather meanwhile.
const RECEIVE_TIME: Duration = Duration::from_millis(4);
const NOISY_RECEIVE_TIME: Duration = Duration::from_millis(20);

/// Lambda adds concurrency gradually, and only while invocations are slow. To mimic that, at most this many running
/// invocations may be younger than [`YOUTH`].
const MAX_YOUNG: usize = 8;
const YOUTH: Duration = Duration::from_millis(40);
/// An invocation makes five calls to the tables, and each waits for up to two commits.
const COMMITS_AWAITED: u32 = 10;

pub(crate) struct Mapping {
    pub function: Function,
    pub queue: String,
    batch_size: usize,
    reports_failures: bool,
    slots: Arc<Semaphore>,
}

impl Mapping {
    /// One for each SQS event of a function in the template.
    pub fn all(template: &Template) -> Result<Vec<Arc<Self>>> {
        let mut mappings = Vec::new();
        for function in Function::ALL {
            let events =
                template.function(*function)["Events"].as_object().into_iter().flat_map(|events| events.values());
            for mapping in events.filter(|event| event["Type"] == "SQS").map(|event| &event["Properties"]) {
                mappings.push(Arc::new(Self {
                    function: *function,
                    queue: text(&mapping["Queue"]),
                    batch_size: number(&mapping["BatchSize"])? as usize,
                    reports_failures: mapping["FunctionResponseTypes"][0] == "ReportBatchItemFailures",
                    slots: Semaphore::new(number(&mapping["ScalingConfig"]["MaximumConcurrency"])? as usize).into(),
                }));
            }
        }
        Ok(mappings)
    }

    /// Feeds the function from its queue until the stack stops.
    pub async fn poll(self: Arc<Self>, stack: Arc<Stack>) -> Result<()> {
        let queue = stack.cloud.queues.get(&self.queue).context("a mapping names no queue")?;
        let (mut waited_for_more, young) = (0, Arc::new(Semaphore::new(MAX_YOUNG)));
        loop {
            let arrived = queue.arrived.notified();
            let ready = queue.counts().ready;
            if ready == 0 {
                arrived.await;
                continue;
            }
            if ready < self.batch_size
                && waited_for_more < NOISY_RECEIVE_TIME.as_millis()
                && queue.only_noisy_are_ready()
            {
                waited_for_more += RECEIVE_TIME.as_millis();
                let _more = tokio::time::timeout(RECEIVE_TIME, arrived).await;
                continue;
            }
            waited_for_more = 0;
            let slot = self.slots.clone().acquire_owned().await?;
            let youth = young.clone().acquire_owned().await?;
            let working = stack.begin_work().await;
            let batch = stack.cloud.queues.receive(queue, self.batch_size, None)?;
            let full = batch.len() == self.batch_size;
            if !batch.is_empty() {
                let (this, stack) = (self.clone(), stack.clone());
                stack.clone().spawn(async move {
                    let _held = (slot, working);
                    let age = async {
                        sleep(YOUTH).await;
                        // Waiting for the emulator does not count: more invocations would only wait longer.
                        sleep(stack.cloud.tables.lag() * COMMITS_AWAITED).await;
                        drop(youth);
                        std::future::pending().await
                    };
                    tokio::select! {
                        biased;
                        result = this.invoke(&stack, batch) => result,
                        never = age => never,
                    }
                });
            }
            if full { tokio::task::yield_now().await } else { sleep(RECEIVE_TIME).await }
        }
    }

    async fn invoke(&self, stack: &Stack, batch: Vec<Message>) -> Result<()> {
        let queue = stack.cloud.queues.get(&self.queue).context("a mapping names no queue")?;
        let grouped = batch.iter().any(|message| !message.group.is_empty());
        stack.cloud.meter.sqs_request(batch.iter().map(|message| message.body.len()).sum(), grouped);
        let hops = batch.iter().map(|message| message.hops).max().unwrap_or_default();
        let response: Value = serde_json::from_slice(&stack.invoke(self.function, event(queue, &batch)?, hops).await?)?;

        let failures = response["batchItemFailures"].as_array().filter(|_| self.reports_failures).into_iter().flatten();
        let failed: Vec<_> = failures.map(|failure| text(&failure["itemIdentifier"])).collect();
        ensure!(
            failed.iter().all(|id| batch.iter().any(|message| message.id == *id)),
            "an unknown id fails the whole batch"
        );
        stack.cloud.meter.sqs_request(0, grouped);
        let handled = batch.iter().filter(|message| !failed.contains(&message.id));
        stack.cloud.queues.delete(queue, handled.map(|message| (message.serial, message.receives)))
    }
}

fn event(queue: &Queue, batch: &[Message]) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Record<'a> {
        message_id: &'a str,
        receipt_handle: String,
        body: &'a str,
        attributes: BTreeMap<&'a str, String>,
        message_attributes: BTreeMap<&'a str, ()>,
        event_source: &'a str,
        #[serde(rename = "eventSourceARN")]
        event_source_arn: &'a str,
        aws_region: &'a str,
    }
    let arn = queue.arn();
    let records = batch.iter().map(|message| Record {
        message_id: &message.id,
        receipt_handle: message.receipt(),
        body: &message.body,
        attributes: message.attributes(),
        message_attributes: BTreeMap::new(),
        event_source: "aws:sqs",
        event_source_arn: &arn,
        aws_region: REGION,
    });
    Ok(serde_json::to_vec(&BTreeMap::from([("Records", records.collect::<Vec<_>>())]))?)
}
