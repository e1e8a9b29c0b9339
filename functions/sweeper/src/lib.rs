//! The sweeper function: every minute it finishes what was left unfinished, and in between it runs jobs.
//!
//! It only translates between Lambda's events and the service's `sweeping` and `jobs`.

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use hookledger_runtime::lambda;
use hookledger_service::Service;
use lambda_runtime::{Error, LambdaEvent};
use tracing::Instrument;

/// A batch from the jobs queue, or the schedule's event, which has no records.
#[derive(serde::Deserialize)]
pub struct Trigger {
    #[serde(rename = "Records")]
    records: Option<Vec<SqsMessage>>,
}

/// Sweeps if the schedule invoked it. Otherwise it runs a step of each job in the batch.
pub async fn handle(service: &Service, event: LambdaEvent<Trigger>) -> Result<SqsBatchResponse, Error> {
    let (invocation, span) = (lambda::invocation(&event.context, service.now()), lambda::span(&event.context));
    let Some(records) = event.payload.records else {
        service.sweeper().sweep(&invocation).instrument(span).await?;
        return Ok(SqsBatchResponse::default());
    };
    let mut batch = SqsEvent::default();
    batch.records = records;
    let messages = lambda::messages(batch);
    let redeliver = service.run_jobs(&messages, &invocation).instrument(span).await;
    Ok(lambda::batch_response(redeliver))
}
