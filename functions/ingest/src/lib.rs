//! The ingest function: stores published events, and makes a delivery for each webhook that wants them.
//!
//! It only translates between Lambda's events and the service's `intake`. It never POSTs.

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use hookledger_runtime::lambda;
use hookledger_service::Service;
use lambda_runtime::{Error, LambdaEvent};
use tracing::Instrument;

/// Handles a batch from the ingest queue, and names the messages that SQS should deliver again.
pub async fn handle(service: &Service, event: LambdaEvent<SqsEvent>) -> Result<SqsBatchResponse, Error> {
    let messages = lambda::messages(event.payload);
    let redeliver = service.intake().ingest(&messages).instrument(lambda::span(&event.context)).await;
    Ok(lambda::batch_response(redeliver))
}
