//! The ingest function: stores published events and fans them out.

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use hookledger_runtime::lambda;
use hookledger_service::Service;
use lambda_runtime::{Error, LambdaEvent};
use tracing::Instrument;

pub async fn handle(service: &Service, event: LambdaEvent<SqsEvent>) -> Result<SqsBatchResponse, Error> {
    let messages = lambda::messages(event.payload);
    let redeliver = service.intake().ingest(&messages).instrument(lambda::span(&event.context)).await;
    Ok(lambda::batch_response(redeliver))
}
