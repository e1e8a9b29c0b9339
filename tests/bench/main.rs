//! The benchmarks. `docs/performance.md` has their figures and their method.

mod cgroup;
mod delivery;
mod footprint;
mod heavy;
mod host;
mod ledger;
mod processes;
mod rig;
mod worst;

use clap::{Parser, ValueEnum};
use rig::{Hosting, Rig, Setup};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Delivery,
    Controls,
    Latency,
    Footprint,
    Ledger,
    Backlog,
    Worst,
}

#[derive(Parser)]
struct Args {
    /// Default: all
    parts: Vec<Part>,
    /// Only run the stack, with each function in its own processes, for another load driver. Its key is `bench`
    #[arg(long, value_name = "PORT")]
    serve: Option<u16>,
    /// With --serve: run all invocations in one process, apart from the emulators
    #[arg(long, requires = "serve")]
    shared: bool,
    #[arg(long, hide = true)]
    host: bool,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    rlimit::increase_nofile_limit(65_536)?;
    if args.host { host::serve() } else { run(args) }
}

#[tokio::main]
async fn run(args: Args) -> anyhow::Result<()> {
    if let Some(port) = args.serve {
        let hosting = if args.shared { Hosting::Shared } else { Hosting::Processes };
        let _rig = Rig::start(Setup { port, hosting, ..Setup::default() }).await?;
        return Ok(tokio::signal::ctrl_c().await?);
    }
    for part in Part::value_variants().iter().filter(|part| args.parts.is_empty() || args.parts.contains(part)) {
        match part {
            Part::Delivery => delivery::scenarios().await?,
            Part::Controls => delivery::controls().await?,
            Part::Latency => delivery::latency().await?,
            Part::Footprint => footprint::run().await?,
            Part::Ledger => ledger::reads_and_recovery().await?,
            Part::Backlog => ledger::rate_limited_backlog().await?,
            Part::Worst => worst::run().await?,
        }
    }
    Ok(())
}

/// Starts a Markdown table. `columns` are between bars.
fn heading(title: &str, columns: &str) {
    println!("\n### {title}\n\n| {columns} |\n|{}", "---|".repeat(columns.split('|').count()));
}

/// Nearest rank, in milliseconds.
fn percentile(times: &mut [std::time::Duration], percent: usize) -> f64 {
    times.sort_unstable();
    times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1000.0
}
