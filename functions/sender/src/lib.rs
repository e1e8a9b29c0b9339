//! The sender function: signs and POSTs deliveries.

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use hookledger_runtime::lambda;
use hookledger_service::Service;
use lambda_runtime::{Error, LambdaEvent};
use tracing::Instrument;

pub async fn handle(service: &Service, event: LambdaEvent<SqsEvent>) -> Result<SqsBatchResponse, Error> {
    let messages = lambda::messages(event.payload);
    let redeliver = service
        .deliver(&messages, &lambda::invocation(&event.context, service.now()))
        .instrument(lambda::span(&event.context))
        .await;
    Ok(lambda::batch_response(redeliver))
}
