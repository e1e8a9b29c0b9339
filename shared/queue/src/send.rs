//! Sending to SQS within its limits.

use crate::{Queue, QueueError, Queues, Result};
use aws_sdk_sqs::types::SendMessageBatchRequestEntry;
use futures::{StreamExt, future::BoxFuture, stream};

const MAX_ENTRIES: usize = 10;
const MAX_BATCH_BYTES: usize = 1 << 20;
const PARALLEL_BATCHES: usize = 8;
const TRIES: usize = 3;

pub(crate) struct Message {
    pub body: String,
    pub delay_seconds: i32,
    /// Turns on fair queues: a noisy group waits behind the quiet ones.
    pub group: Option<String>,
}

impl Queues {
    /// Puts bodies on the ingest queue.
    pub async fn ingest(&self, bodies: Vec<String>) -> Vec<Result<()>> {
        let messages: Vec<_> = bodies.into_iter().map(|body| Message { body, delay_seconds: 0, group: None }).collect();
        self.send(Queue::Ingest, &messages).await
    }

    pub(crate) async fn send(&self, queue: Queue, mut messages: &[Message]) -> Vec<Result<()>> {
        let mut batches = Vec::new();
        while !messages.is_empty() {
            let mut bytes = 0;
            let fitting = messages.iter().take(MAX_ENTRIES).take_while(|message| {
                bytes += message.body.len();
                bytes <= MAX_BATCH_BYTES
            });
            let (batch, rest) = messages.split_at(fitting.count().max(1));
            batches.push(self.send_batch(queue, batch));
            messages = rest;
        }
        stream::iter(batches).buffered(PARALLEL_BATCHES).concat().await
    }

    /// SQS reports failed entries inside a successful call, so only those it confirms count as sent.
    fn send_batch<'a>(&'a self, queue: Queue, messages: &'a [Message]) -> BoxFuture<'a, Vec<Result<()>>> {
        Box::pin(async move {
            let refused = |cause: &str| Err(QueueError { service: "SQS", cause: cause.into() });
            let mut results = vec![refused("an entry got no answer"); messages.len()];
            for _ in 0..TRIES {
                let open = messages.iter().enumerate().filter(|(at, _)| results[*at].is_err());
                let entries = open.map(|(at, message)| {
                    let entry = SendMessageBatchRequestEntry::builder().id(at.to_string()).message_body(&message.body);
                    let entry = entry.set_delay_seconds(Some(message.delay_seconds).filter(|seconds| *seconds > 0));
                    entry.set_message_group_id(message.group.clone()).build().expect("it has an id and a body")
                });
                let entries: Vec<_> = entries.collect();
                if entries.is_empty() {
                    break;
                }
                let output = match self
                    .sqs
                    .send_message_batch()
                    .queue_url(self.url(queue))
                    .set_entries(Some(entries))
                    .send()
                    .await
                {
                    Ok(output) => output,
                    Err(error) => {
                        let error = QueueError::new("SQS", error);
                        return results.into_iter().map(|result| result.map_err(|_| error.clone())).collect();
                    }
                };
                let sent = output.successful.iter().map(|entry| (&entry.id, Ok(())));
                for (id, result) in sent.chain(output.failed.iter().map(|entry| (&entry.id, refused(&entry.code)))) {
                    if let Some(slot) = id.parse().ok().and_then(|at: usize| results.get_mut(at)) {
                        *slot = result;
                    }
                }
            }
            results
        })
    }
}
