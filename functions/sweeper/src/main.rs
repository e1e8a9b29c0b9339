//! The sweeper Lambda's entry point: builds the service once, then handles invocations.

use lambda_runtime::{Error, Runtime, service_fn};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let service = hookledger_runtime::start(&|name| std::env::var(name).ok())?;
    Runtime::new(service_fn(|event| hookledger_sweeper::handle(&service, event))).run().await
}
