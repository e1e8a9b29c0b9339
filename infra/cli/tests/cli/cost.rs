//! The cost model against the meter.

use crate::prelude::*;
use hookledger_tests::receiver::Answer;
use hookledger_tests::{event_1k, filler};

#[tokio::test]
async fn the_estimated_units_are_within_five_percent_of_the_metered_ones() {
    let large = |merchant: &str, number| {
        json!({"merchant_id": merchant, "event": "t", "id": number, "data": filler(20_000)}).to_string()
    };
    type Event<'a> = &'a dyn Fn(&str, usize) -> String;
    let cases: [(&str, usize, usize, Event); 6] = [
        ("--payload-bytes 1030", 1, 100, &event_1k),
        ("--payload-bytes 1030", 3, 100, &event_1k),
        ("--payload-bytes 1030", 20, 20, &event_1k),
        ("--payload-bytes 20k --compression 75%", 1, 50, &large),
        ("--payload-bytes 1030 --failure-rate 0.3", 1, 1000, &event_1k),
        ("--payload-bytes 1030 --quiet", 1, 20, &event_1k),
    ];
    for (flags, fanout, count, event) in cases {
        let (w, cli) = start().await;
        let merchants = if flags.contains("failure") { 100 } else { 10 };
        let merchant = |number: usize| format!("mer_7Q2x9K{:02}", number % merchants);
        for number in 0..merchants * fanout {
            w.hook_with(&merchant(number), json!({"url": w.receiver.url("/in")})).await;
        }
        let events: Vec<_> = (0..count + 10).map(|number| event(&merchant(number), number)).collect();
        w.meter(&events[count..], 1).await;
        if flags.contains("failure") {
            // Exactly 30% of each round of attempts, so that chance does not blur the comparison.
            let mut posts = [0; 6];
            w.receiver.script("/in", move |request| {
                let round = &mut posts[request.json()["attempt"].as_u64().unwrap() as usize];
                *round += 1;
                Answer::Status(if *round % 10 < 3 { 503 } else { 200 })
            });
        }

        let quiet = flags.ends_with("--quiet");
        let metered = if quiet {
            let before = w.stack.cloud.meter.read();
            for event in &events[..count] {
                w.enqueue(&[event]).await;
                w.settle().await;
            }
            w.stack.cloud.meter.read().each_of(count, before)
        } else {
            w.meter(&events[..count], count).await
        };
        let bill = cli
            .json(&format!("cost --events-per-month 1M --fanout {fanout} {}", flags.trim_end_matches("--quiet")))
            .await;
        let estimated = &bill[if quiet { "quiet_queue" } else { "full_batches" }]["units_per_event"];
        for (unit, metered) in json!(metered).as_object().unwrap() {
            let (estimated, metered) = (estimated[unit].as_f64().unwrap(), metered.as_f64().unwrap());
            assert!(
                (estimated - metered).abs() <= 0.05 * metered,
                "{unit} for {flags} x{fanout}: {estimated} estimated, {metered} metered"
            );
        }
    }
}

#[tokio::test]
async fn numbers_are_read_as_typed_or_refused() {
    let (_w, cli) = start().await;
    let plain = cli.json("cost --events-per-month 5000000 --failure-rate 0.05").await;
    for typed in ["5,000,000 --failure-rate 5%", "5M --failure-rate 0,05", "5e6 --failure-rate .05"] {
        assert_eq!(cli.json(&format!("cost --events-per-month {typed}")).await, plain);
    }
    for typed in ["1.000", "1,5M", "many"] {
        cli.fails(&format!("cost --events-per-month {typed}"), 2, "whole number").await;
    }
    cli.fails("cost --events-per-month 1 --failure-rate 5", 2, "5%").await;
    cli.shows(
        "cost --events-per-month 1M",
        &["DynamoDB storage", "Lambda duration", "Data transfer", "Fixed", "Total"],
    )
    .await;
}
