//! The `hookledger` command.

mod deployed;
mod dev;

use clap::{Parser, Subcommand};
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Outbound webhook delivery on AWS Lambda, with a ledger that explains and replays every delivery.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the whole service on this machine, with no AWS account
    Dev(dev::Args),
    /// Create a deployed stack's first admin key, with your AWS credentials
    Bootstrap(deployed::BootstrapArgs),
    /// Wake every unfinished delivery, after a purged queue or a restored table
    Repair(deployed::StackArgs),
}

#[tokio::main]
async fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Dev(args) => dev::run(args).await,
        Command::Bootstrap(args) => deployed::bootstrap(args).await,
        Command::Repair(args) => deployed::repair(args).await,
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
