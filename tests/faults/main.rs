//! The fault simulation: the real handlers on virtual time, with a fault possible at every AWS call.
//!
//! `SEEDS=0..10000` chooses the seeds. A seed fixes the scenario and the dice; identifiers stay random.

mod check;
mod sabotage;
mod scenario;
mod subscribers;

use hookledger_tests::faults::Fault;
use sabotage::Safeguard;
use std::collections::BTreeMap;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Debug, Default)]
struct Totals {
    events: usize,
    rows: usize,
    posts: usize,
    replays: usize,
    deactivations: usize,
    faults: BTreeMap<Fault, usize>,
}

fn simulate(seed: u64, without: Option<Safeguard>, totals: &mut Totals) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    runtime.block_on(async {
        let run = scenario::Run::play(seed, without).await?;
        check::all(&run, totals).await
    })
}

#[test]
fn nothing_is_lost_or_repeated_under_faults() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..60".into());
    let (first, end) = seeds.split_once("..").expect("write SEEDS like 0..1000");
    let mut totals = Totals::default();
    let failures = (first.parse().unwrap()..end.parse().unwrap()).filter_map(|seed| {
        let failure = simulate(seed, None, &mut totals).err()?;
        println!("seed {seed}: {failure:#}");
        Some(seed)
    });
    let failures: Vec<u64> = failures.collect();
    println!("seeds {seeds}: {totals:?}");
    assert_eq!(failures, [0u64; 0]);
    assert!(totals.faults.len() > 8 && totals.posts > 0, "the runs met too few faults to mean anything");
}

#[test]
fn the_simulation_fails_without_each_safeguard() {
    for safeguard in [Safeguard::ConditionalWrites, Safeguard::SweeperIndex, Safeguard::ReadingBatchErrors] {
        let caught = (0..500)
            .step_by(5)
            .find_map(|seed| Some((seed, simulate(seed, Some(safeguard), &mut Totals::default()).err()?)));
        let (seed, failure) = caught.unwrap_or_else(|| panic!("nothing was noticed without {safeguard:?}"));
        println!("without {safeguard:?}, seed {seed}: {failure:#}");
    }
}
