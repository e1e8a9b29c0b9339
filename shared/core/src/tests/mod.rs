//! The rules, by example and by seeded properties.

mod advice;
mod breaker;
mod filter;
mod input;
mod layers;
mod machine;
mod rate_limit;
mod signing;

use crate::delivery::Delivery;
use crate::event::Event;
use crate::time::{DAY, Time};
use crate::webhook::Webhook;
use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn start() -> Time {
    "2027-01-04T00:00:00Z".parse().unwrap()
}

fn delivery_for(webhook: &Webhook) -> Delivery {
    let envelope = crate::event::envelope::parse(r#"{"merchant_id":"m","event":"t","data":1}"#).unwrap();
    let (event, _) = Event::accept(
        envelope,
        crate::event::routing::targets(&[crate::event::routing::Subscriber::of(webhook)], "t", "1"),
        start(),
        start() + 30 * DAY,
    );
    Delivery::new(&event, &event.targets[0], "hash")
}
