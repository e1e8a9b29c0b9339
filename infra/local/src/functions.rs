//! The four functions, invoked with JSON as Lambda invokes them.

use anyhow::{Result, anyhow};
use hookledger_service::Service;
use lambda_runtime::{Context, LambdaEvent};
use serde::{Serialize, de::DeserializeOwned};
use std::sync::Arc;

hookledger_core::named_enum! {
    /// Named as in the template, less `Function`.
    pub enum Function {
        Api = "Api",
        Ingest = "Ingest",
        Sender = "Sender",
        Sweeper = "Sweeper",
    }
}

/// Where functions run. The benchmarks run the real binaries, each in its own process.
#[async_trait::async_trait]
pub trait Runner: Send + Sync {
    /// Runs one invocation. The event and the response are JSON.
    async fn invoke(&self, function: Function, event: Vec<u8>, context: Context) -> Result<Vec<u8>>;
}

/// Each function has its own service, and so its own caches and its own role.
pub struct InProcess {
    api: axum::Router,
    ingest: Service,
    sender: Service,
    sweeper: Service,
}

impl InProcess {
    /// Calls `service` once for each function.
    pub fn new(service: impl Fn(Function) -> Service) -> Self {
        Self {
            api: hookledger_api::router(Arc::new(service(Function::Api))),
            ingest: service(Function::Ingest),
            sender: service(Function::Sender),
            sweeper: service(Function::Sweeper),
        }
    }
}

#[async_trait::async_trait]
impl Runner for InProcess {
    async fn invoke(&self, function: Function, event: Vec<u8>, context: Context) -> Result<Vec<u8>> {
        match function {
            Function::Api => encode(hookledger_api::handle(&self.api, decode(event, context)?).await),
            Function::Ingest => {
                encode(Box::pin(hookledger_ingest::handle(&self.ingest, decode(event, context)?)).await)
            }
            Function::Sender => {
                encode(Box::pin(hookledger_sender::handle(&self.sender, decode(event, context)?)).await)
            }
            Function::Sweeper => {
                encode(Box::pin(hookledger_sweeper::handle(&self.sweeper, decode(event, context)?)).await)
            }
        }
    }
}

fn decode<T: DeserializeOwned>(event: Vec<u8>, context: Context) -> Result<LambdaEvent<T>> {
    Ok(LambdaEvent::new(serde_json::from_slice(&event)?, context))
}

fn encode(response: Result<impl Serialize, lambda_runtime::Error>) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&response.map_err(|error| anyhow!(error))?)?)
}
