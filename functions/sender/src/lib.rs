//! The sender function: signs and POSTs deliveries, and records the results.
//!
//! It only translates between Lambda's events and the service's `sending`.

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use hookledger_runtime::lambda;
use hookledger_service::Service;
use lambda_runtime::{Error, LambdaEvent};
use tracing::Instrument;

/// Handles a batch of wake-ups, and names the messages that SQS should deliver again.
pub async fn handle(service: &Service, event: LambdaEvent<SqsEvent>) -> Result<SqsBatchResponse, Error> {
    let messages = lambda::messages(event.payload);
    let redeliver = service
        .deliver(&messages, &lambda::invocation(&event.context, service.now()))
        .instrument(lambda::span(&event.context))
        .await;
    Ok(lambda::batch_response(redeliver))
}
