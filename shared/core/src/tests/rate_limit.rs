use super::{seeded, start};
use crate::id::WebhookId;
use crate::time::{DAY, HOUR, SECOND, Time};
use crate::webhook::rate_limit::{Limiter, Permit, RateLimit};
use proptest::prelude::*;
use std::collections::BTreeMap;
use std::time::Duration;

/// Deliveries on their way through a limiter.
struct Traffic<'a> {
    limit: RateLimit,
    retention: Duration,
    /// How long after its slot a delivery is woken.
    lateness: &'a mut dyn FnMut() -> Duration,
    /// How long a sender takes from its permit to its POST.
    slowness: &'a mut dyn FnMut() -> Duration,
}

struct Drained {
    /// When each POST started, in order.
    sends: Vec<Time>,
    most_wake_ups: u32,
}

impl Traffic<'_> {
    fn drain(self, arrivals: impl Iterator<Item = Time>) -> Drained {
        let Self { limit, retention, lateness, slowness } = self;
        let mut limiter = Limiter::new(WebhookId::new(start()), limit);
        let mut waiting: BTreeMap<_, _> =
            arrivals.enumerate().map(|(delivery, at)| ((at, delivery), (at + retention, None, 1))).collect();
        let (mut sends, mut most_wake_ups) = (Vec::new(), 0);
        while let Some(((now, delivery), (expires_at, slot, wake_ups))) = waiting.pop_first() {
            most_wake_ups = most_wake_ups.max(wake_ups);
            if now >= expires_at {
                continue;
            }
            let slot = match limiter.admit(limit, slot, expires_at, now) {
                Permit::Wait(slot) => slot,
                Permit::Send(window) => {
                    let ready_at = (now + slowness()).max(window.opens_at);
                    if ready_at < window.closes_at {
                        sends.push(ready_at);
                        continue;
                    }
                    limiter.refund(window);
                    window.missed(ready_at)
                }
            };
            waiting.insert((slot.at + lateness(), delivery), (expires_at, Some(slot), wake_ups + 1));
        }
        assert!(serde_json::to_string(&limiter).unwrap().len() < 4096);
        sends.sort();
        let period = SECOND * limit.per_seconds;
        let spans = sends.windows(limit.count as usize + 1).map(|run| run[run.len() - 1].since(run[0]));
        assert!(spans.min().is_none_or(|span| span >= period), "the limit was passed");
        Drained { sends, most_wake_ups }
    }
}

fn at_once() -> Duration {
    Duration::ZERO
}

#[test]
fn rows_that_will_expire_before_their_turn_hold_no_place_in_the_line() {
    let drain = |arrivals: Vec<Time>| {
        let limit = RateLimit { count: 10, per_seconds: 86_400 };
        let traffic = Traffic { limit, retention: 30 * DAY, lateness: &mut || SECOND, slowness: &mut at_once };
        traffic.drain(arrivals.into_iter()).sends
    };
    let later = start() + 32 * DAY;
    let after_a_burst = drain([vec![start(); 1000], vec![later; 5]].concat());
    assert_eq!(after_a_burst[300..], [later; 5]);

    let twice_the_limit = drain((0..2400).map(|n| start() + DAY / 20 * n).collect());
    let last_month = twice_the_limit.iter().filter(|at| (start() + 90 * DAY..start() + 120 * DAY).contains(at));
    assert!(last_month.count() >= 290);
}

#[test]
fn a_line_that_nobody_is_in_any_more_holds_nothing_up() {
    let limit = RateLimit { count: 1, per_seconds: 3600 };
    let mut limiter = Limiter::new(WebhookId::new(start()), limit);
    for _ in 0..500 {
        limiter.admit(limit, None, Time::MAX, start());
    }
    assert!(matches!(limiter.admit(limit, None, Time::MAX, start() + HOUR), Permit::Wait(_)));
    assert!(matches!(limiter.admit(limit, None, Time::MAX, start() + 2 * HOUR), Permit::Send(_)));
}

#[test]
fn a_backlog_of_100_000_drains_at_the_limit_with_few_wake_ups() {
    for (count, per_seconds) in [(1, 1), (1, 60), (50, 1), (1000, 60), (20_000, 3600)] {
        // Queues delay by whole seconds, so a wake-up is up to a second late.
        let mut step = 0;
        let mut lateness = || {
            step = (step + 379) % 1100;
            Duration::from_millis(step)
        };
        let limit = RateLimit { count, per_seconds };
        let traffic = Traffic { limit, retention: 365 * DAY, lateness: &mut lateness, slowness: &mut at_once };
        let Drained { sends, most_wake_ups: most } = traffic.drain(std::iter::repeat_n(start(), 100_000));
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
    fn the_limit_holds_however_late_the_wake_ups_and_slow_the_senders(
        count in 1..20u32,
        per_seconds in prop_oneof![1..3u32, 1..200u32],
        arrivals in prop::collection::vec(prop_oneof![0..300_000u64, 0..3000u64], 1..150),
        delays in prop::collection::vec(prop_oneof![0..400_000u64, 0..1000u64], 1..20),
        slow in prop::collection::vec(prop_oneof![0..6000u64, 0..400u64], 1..20),
    ) {
        let [mut delays, mut slow] = [delays, slow].map(|all| all.into_iter().cycle().map(Duration::from_millis));
        let traffic = Traffic {
            limit: RateLimit { count, per_seconds },
            retention: 30 * DAY,
            lateness: &mut || delays.next().unwrap(),
            slowness: &mut || slow.next().unwrap(),
        };
        let drained = traffic.drain(arrivals.iter().map(|ms| start() + Duration::from_millis(*ms)));
        prop_assert_eq!(drained.sends.len(), arrivals.len());
    }
}
