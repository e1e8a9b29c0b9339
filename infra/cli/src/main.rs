//! The `hookledger` command.

mod api;
mod commands;
mod cost;
mod deployed;
mod dev;
mod exit;
mod input;
mod listen;
mod output;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Outbound webhook delivery on AWS Lambda, with a ledger that explains and replays every delivery.
#[derive(Parser)]
#[command(version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the API's JSON, for scripts
    #[arg(long, global = true, help_heading = api::HEADING)]
    json: bool,
    #[command(flatten)]
    connection: api::Connection,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Api(Box<commands::Command>),
    /// Be a subscriber on 127.0.0.1: verify signatures and print what arrives
    Listen(listen::Args),
    /// Run the whole service on this machine, with no AWS account
    Dev(dev::Args),
    /// Create a deployed stack's first admin key, with your AWS credentials
    Bootstrap(deployed::BootstrapArgs),
    /// Wake every unfinished delivery, after a purged queue or a restored table
    Repair(deployed::StackArgs),
    /// Estimate the monthly AWS bill
    Cost(cost::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[tokio::main]
async fn main() -> ExitCode {
    exit::report(run(Cli::parse()).await)
}

async fn run(cli: Cli) -> Result<()> {
    let out = output::Output { json: cli.json };
    match cli.command {
        Command::Api(command) => command.run(&api::Api::new(cli.connection)?, out).await,
        Command::Listen(args) => listen::run(args, out).await,
        Command::Dev(args) => dev::run(args).await,
        Command::Bootstrap(args) => deployed::bootstrap(args).await,
        Command::Repair(args) => deployed::repair(args).await,
        Command::Cost(args) => cost::run(&args, out),
        Command::Completions { shell } => {
            // Written straight to stdout, it would panic on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "hookledger", &mut script);
            output::print(String::from_utf8(script)?.trim_end())
        }
    }
}
