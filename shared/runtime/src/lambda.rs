//! Lambda's event shapes, to the service's and back.

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use hookledger_core::time::Time;
use hookledger_service::{Clock, Invocation, Received, Redeliver, SystemClock};
use lambda_runtime::Context;
use tokio::time::Instant;

/// The invocation's ids and deadline. `now` must come from the clock that the context's deadline was set by.
pub fn invocation(context: &Context, now: Time) -> Invocation {
    let left = Time::from_millis(context.deadline).since(now);
    Invocation {
        request_id: context.request_id.clone(),
        trace_id: context.xray_trace_id.clone(),
        deadline: Instant::now() + left,
    }
}

/// Puts the invocation's id on every line logged within it.
pub fn span(context: &Context) -> tracing::Span {
    tracing::info_span!("invocation", request_id = context.request_id)
}

/// The batch's messages, in order. One whose receive count is missing counts as received before.
pub fn messages(event: SqsEvent) -> Vec<Received> {
    let messages = event.records.into_iter().map(|record| {
        let number = |name: &str| record.attributes.get(name).and_then(|value| value.parse::<u64>().ok());
        Received {
            sent_at: number("SentTimestamp").map_or_else(|| SystemClock.now(), Time::from_millis),
            again: number("ApproximateReceiveCount") != Some(1),
            id: record.message_id.unwrap_or_default(),
            body: record.body.unwrap_or_default(),
        }
    });
    messages.collect()
}

/// Tells Lambda which messages to leave on the queue. It deletes the others.
pub fn batch_response(redeliver: Redeliver) -> SqsBatchResponse {
    let mut response = SqsBatchResponse::default();
    response.set_failures(redeliver.message_ids);
    response
}
