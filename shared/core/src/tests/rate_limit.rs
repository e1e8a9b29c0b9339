use super::{seeded, start};
use crate::id::WebhookId;
use crate::rate_limit::{Limiter, Permit, RateLimit};
use crate::time::{SECOND, Time};
use proptest::prelude::*;
use std::collections::BTreeMap;
use std::time::Duration;

/// Runs rows through a limiter, waking each `lateness` after its turn. Returns the sends and the most wake-ups of a row.
fn drain(
    limit: RateLimit,
    arrivals: impl Iterator<Item = Time>,
    mut lateness: impl FnMut() -> Duration,
) -> (Vec<Time>, u32) {
    let mut limiter = Limiter::new(WebhookId::new(start()), limit);
    let mut waiting: BTreeMap<_, _> = arrivals.enumerate().map(|(row, at)| ((at, row), (None, 1))).collect();
    let (mut sends, mut most) = (Vec::new(), 0);
    while let Some(((now, row), (turn, wakes))) = waiting.pop_first() {
        most = most.max(wakes);
        match limiter.admit(limit, turn, now) {
            Permit::SendAt(at) => sends.push(at),
            Permit::Wait(turn) => drop(waiting.insert((turn.at + lateness(), row), (Some(turn), wakes + 1))),
        }
    }
    assert!(serde_json::to_string(&limiter).unwrap().len() < 4096);
    let period = SECOND * limit.per_seconds;
    assert!(
        sends.windows(limit.count as usize + 1).all(|run| run[run.len() - 1].since(run[0]) >= period),
        "the limit was passed"
    );
    (sends, most)
}

#[test]
fn a_backlog_of_100_000_drains_at_the_limit_with_few_wake_ups() {
    for (count, per_seconds) in [(1, 1), (1, 60), (50, 1), (1000, 60), (20_000, 3600)] {
        // Queues delay by whole seconds, so a wake-up is up to a second late.
        let mut step = 0;
        let lateness = || {
            step = (step + 379) % 1100;
            Duration::from_millis(step)
        };
        let (sends, most) = drain(RateLimit { count, per_seconds }, std::iter::repeat_n(start(), 100_000), lateness);
        let ideal = SECOND * per_seconds * (100_000 / count);
        let took = sends[99_999].since(start());
        assert!(
            took <= ideal.mul_f64(1.03) && most <= 5,
            "{count} per {per_seconds} s: {took:?} for {ideal:?}, {most} wake-ups"
        );
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_limit_holds_however_late_the_wake_ups(
        count in 1..20u32,
        per_seconds in 1..200u32,
        arrivals in prop::collection::vec(0..300_000u64, 1..150),
        delays in prop::collection::vec(0..400_000u64, 1..20),
    ) {
        let mut delays = delays.into_iter().cycle().map(Duration::from_millis);
        let times = arrivals.iter().map(|ms| start() + Duration::from_millis(*ms));
        let (sends, _) = drain(RateLimit { count, per_seconds }, times, || delays.next().unwrap());
        prop_assert_eq!(sends.len(), arrivals.len());
    }
}
