//! The fault simulation: the real handlers on virtual time, with a fault possible at every AWS call.
//!
//! `SEEDS=0..10000` chooses the seeds. A seed fixes everything: the scenario, the faults, the identifiers and the time.

mod actions;
mod check;
mod run;
mod sabotage;
mod scenario;
mod subscribers;
mod weather;

use hookledger_tests::faults::Fault;
use sabotage::Safeguard;
use std::collections::BTreeMap;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Debug, Default, PartialEq)]
struct Totals {
    events: usize,
    rows: usize,
    posts: usize,
    replays: usize,
    interruptions: usize,
    /// Audit entries by action, which shows what took part.
    audited: BTreeMap<String, usize>,
    faults: BTreeMap<Fault, usize>,
    /// Of every call, POST and ledger entry so far, with its time.
    digest: u64,
}

fn simulate(seed: u64, without: Option<Safeguard>, totals: &mut Totals) -> anyhow::Result<()> {
    hookledger_core::id::seeded::start(seed);
    // The SDK's own source of jitter.
    fastrand::seed(seed);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    runtime.block_on(scenario::play(seed, without, totals))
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
fn a_seed_repeats_exactly() {
    let run = |seed| {
        let mut totals = Totals::default();
        simulate(seed, None, &mut totals).unwrap();
        totals
    };
    let first = [5, 6, 7].map(run);
    assert_eq!([7, 6, 5].map(run).into_iter().rev().collect::<Vec<_>>(), first);
    assert_ne!(first[0].digest, first[1].digest);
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
