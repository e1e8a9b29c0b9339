//! SQS's JSON protocol, and its limits.

use super::queue::{Message, Queue};
use super::{Answer, Call, Cloud, Reply, unsupported};
use crate::template::{ACCOUNT, REGION};
use base64::{Engine, prelude::BASE64_STANDARD};
use data_encoding::HEXLOWER;
use md5::{Digest, Md5};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashSet};
use std::{sync::Arc, time::Duration};

const MAX_BYTES: usize = 1 << 20;
const MAX_ENTRIES: usize = 10;
const MAX_DELAY_SECONDS: i64 = 900;
/// Lambda's loop detection ends a chain of invocations here.
const MAX_HOPS: u8 = 16;

/// The members of every request and batch entry that is understood here.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Request {
    queue_url: String,
    queue_name: String,
    entries: Vec<Request>,
    id: String,
    message_body: Arc<str>,
    message_attributes: BTreeMap<String, Attribute>,
    message_group_id: Option<String>,
    delay_seconds: i64,
    receipt_handle: String,
    max_number_of_messages: Option<usize>,
    visibility_timeout: Option<u64>,
    wait_time_seconds: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Attribute {
    data_type: String,
    string_value: Option<String>,
    binary_value: Option<String>,
}

type Refusal = (&'static str, &'static str);

fn refused((code, message): Refusal) -> Reply {
    Reply::error(400, &format!("com.amazonaws.sqs#{code}"), message)
}

impl Cloud {
    pub(super) async fn sqs(&self, call: &Call) -> Answer {
        let request: Request = serde_json::from_slice(&call.body)?;
        let queue = self.queues.get(&request.queue_url).or(self.queues.get(&request.queue_name));
        let queue = queue.ok_or_else(|| refused(("QueueDoesNotExist", "The queue does not exist.")))?;
        let messages = || request.entries.iter().chain([&request]);
        self.meter.sqs_request(
            messages().map(|entry| entry.message_body.len()).sum(),
            messages().any(|entry| entry.message_group_id.is_some()),
        );
        if call.operation.starts_with("SendMessage") && call.hops > MAX_HOPS {
            return Err(refused((
                "RecursiveInvocationException",
                "Lambda would drop this chain of more than 16 invocations.",
            )));
        }
        Ok(Reply::json(&match call.operation.as_str() {
            "SendMessage" => {
                let (message, confirmation) = self.prepare(queue, &request, call.hops).map_err(refused)?;
                self.queues.send(vec![message])?;
                confirmation
            }
            "SendMessageBatch" => self.send_batch(queue, check_batch(&request.entries).map_err(refused)?, call.hops)?,
            "ReceiveMessage" => self.receive(queue, &request).await?,
            "DeleteMessage" => self.queues.delete(queue, receipt(&request)).map(|()| json!({}))?,
            "DeleteMessageBatch" => {
                let entries = check_batch(&request.entries).map_err(refused)?;
                self.queues.delete(queue, entries.iter().filter_map(receipt))?;
                json!({"Successful": entries.iter().map(|entry| json!({"Id": entry.id})).collect::<Value>(), "Failed": []})
            }
            "PurgeQueue" => self.queues.purge(queue).map(|()| json!({}))?,
            "GetQueueUrl" => json!({"QueueUrl": format!("{}/{ACCOUNT}/{}", self.endpoint, queue.name)}),
            "GetQueueAttributes" => {
                let counts = queue.counts();
                json!({"Attributes": {
                    "QueueArn": queue.arn(),
                    "ApproximateNumberOfMessages": counts.ready.to_string(),
                    "ApproximateNumberOfMessagesNotVisible": counts.in_flight.to_string(),
                    "ApproximateNumberOfMessagesDelayed": counts.delayed.to_string(),
                }})
            }
            _ => return Err(unsupported(call)),
        }))
    }

    fn prepare(&self, queue: &Queue, entry: &Request, hops: u8) -> Result<(Message, Value), Refusal> {
        let body = &entry.message_body;
        if body.is_empty() || body.len() > MAX_BYTES {
            return Err(("InvalidParameterValue", "A message must have 1 to 1048576 bytes."));
        }
        let has_control =
            body.bytes().fold(false, |found, byte| found | (byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r')));
        if has_control || !body.is_ascii() && body.contains(['\u{fffe}', '\u{ffff}']) {
            return Err(("InvalidMessageContents", "The message holds a character that SQS does not allow."));
        }
        if !(0..=MAX_DELAY_SECONDS).contains(&entry.delay_seconds) {
            return Err(("InvalidParameterValue", "DelaySeconds must be from 0 to 900."));
        }
        if entry
            .message_group_id
            .as_ref()
            .is_some_and(|id| !(1..=128).contains(&id.len()) || !id.bytes().all(|byte| byte.is_ascii_graphic()))
        {
            return Err(("InvalidParameterValue", "MessageGroupId must be 1 to 128 letters, digits or punctuation."));
        }
        let (group, delay) =
            (entry.message_group_id.as_deref().unwrap_or_default(), Duration::from_secs(entry.delay_seconds as u64));
        let message = self.queues.message(queue, body.clone(), group, delay, hops);
        let mut confirmation =
            json!({"Id": entry.id, "MessageId": message.id, "MD5OfMessageBody": md5(body.as_bytes())});
        if !entry.message_attributes.is_empty() {
            confirmation["MD5OfMessageAttributes"] = attributes_md5(&entry.message_attributes).into();
        }
        Ok((message, confirmation))
    }

    fn send_batch(&self, queue: &Queue, entries: &[Request], hops: u8) -> anyhow::Result<Value> {
        let (mut messages, mut successful, mut failed) = (Vec::new(), Vec::new(), Vec::new());
        for entry in entries {
            match self.prepare(queue, entry, hops) {
                Ok((message, confirmation)) => {
                    messages.push(message);
                    successful.push(confirmation);
                }
                Err((code, why)) => {
                    failed.push(json!({"Id": entry.id, "Code": code, "Message": why, "SenderFault": true}))
                }
            }
        }
        self.queues.send(messages)?;
        Ok(json!({"Successful": successful, "Failed": failed}))
    }

    async fn receive(&self, queue: &Queue, request: &Request) -> anyhow::Result<Value> {
        let (most, visibility) = (
            request.max_number_of_messages.unwrap_or(1).min(MAX_ENTRIES),
            request.visibility_timeout.map(Duration::from_secs),
        );
        let arrived = queue.arrived.notified();
        if queue.counts().ready == 0 {
            let _none_came =
                tokio::time::timeout(Duration::from_secs(request.wait_time_seconds.min(20)), arrived).await;
        }
        let view = |message: Message| {
            json!({
                "MessageId": message.id,
                "ReceiptHandle": message.receipt(),
                "Body": message.body,
                "MD5OfBody": md5(message.body.as_bytes()),
                "Attributes": message.attributes(),
            })
        };
        Ok(json!({"Messages": self.queues.receive(queue, most, visibility)?.into_iter().map(view).collect::<Value>()}))
    }
}

impl Queue {
    /// Its ARN, in the local stack's made-up account.
    pub fn arn(&self) -> String {
        format!("arn:aws:sqs:{REGION}:{ACCOUNT}:{}", self.name)
    }
}

impl Message {
    pub(crate) fn receipt(&self) -> String {
        format!("{}-{}", self.serial, self.receives)
    }

    pub(crate) fn attributes(&self) -> BTreeMap<&'static str, String> {
        [("ApproximateReceiveCount", self.receives.to_string()), ("SentTimestamp", self.sent_at.millis().to_string())]
            .into()
    }
}

fn receipt(request: &Request) -> Option<(u64, u32)> {
    let (serial, receives) = request.receipt_handle.split_once('-')?;
    Some((serial.parse().ok()?, receives.parse().ok()?))
}

fn check_batch(entries: &[Request]) -> Result<&[Request], Refusal> {
    if entries.is_empty() {
        Err(("EmptyBatchRequest", "A batch needs at least one entry."))
    } else if entries.len() > MAX_ENTRIES {
        Err(("TooManyEntriesInBatchRequest", "A batch may have 10 entries."))
    } else if entries.iter().map(|entry| &entry.id).collect::<HashSet<_>>().len() < entries.len() {
        Err(("BatchEntryIdsNotDistinct", "Two entries have the same Id."))
    } else if entries.iter().map(|entry| entry.message_body.len()).sum::<usize>() > MAX_BYTES {
        Err(("BatchRequestTooLong", "A batch may have 1048576 bytes."))
    } else {
        Ok(entries)
    }
}

fn md5(bytes: &[u8]) -> String {
    HEXLOWER.encode(&Md5::digest(bytes))
}

/// Some SDKs refuse an answer without it.
fn attributes_md5(attributes: &BTreeMap<String, Attribute>) -> String {
    let sized = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let encoded = attributes.iter().flat_map(|(name, attribute)| {
        let (transport, value) = match &attribute.binary_value {
            Some(binary) => (2, BASE64_STANDARD.decode(binary).unwrap_or_default()),
            None => (1, attribute.string_value.clone().unwrap_or_default().into_bytes()),
        };
        [sized(name.as_bytes()), sized(attribute.data_type.as_bytes()), vec![transport], sized(&value)].concat()
    });
    md5(&encoded.collect::<Vec<_>>())
}
