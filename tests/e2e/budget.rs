//! The billing budget, from DynamoDB's own `ConsumedCapacity` and the calls that were made.

use crate::prelude::*;
use hookledger_tests::event_1k;

#[tokio::test]
async fn a_delivery_stays_within_its_write_units_and_its_price() {
    // Each event of a batch is for another merchant, which is the dearest case.
    for (fanout, events_count, write_units, dollars) in [(1, 200, 5.5, 4.50), (20, 50, 4.5, 3.50)] {
        let w = World::start().await;
        let merchant = |number: usize| format!("mer_7Q2x9Kf{}", number % 10);
        for number in 0..10 * fanout {
            let url = w.receiver.url("/integrations/payments/webhooks/v2");
            w.hook_with(&merchant(number), json!({"url": url, "merchant_name": "Example Shop"})).await;
        }
        let events = |from: usize, count| {
            (from..from + count).map(|number| event_1k(&merchant(number), number)).collect::<Vec<_>>()
        };
        w.meter(&events(0, 10), 1).await;
        let units = w.meter(&events(10, events_count), events_count * fanout).await;
        println!("{fanout} per event: ${:.2} a million, {units:?}", units.per_million());
        assert_eq!(w.receiver.count("/integrations/payments/webhooks/v2"), (10 + events_count) * fanout);
        assert!(units.write_units > 4.0 && units.write_units <= write_units && units.log_bytes > 100.0, "{units:?}");
        assert!(units.per_million() <= dollars, "${}", units.per_million());
        assert_eq!(
            w.network.count(Function::Sender, "ExecuteTransaction")
                + w.network.count(Function::Ingest, "ExecuteTransaction"),
            0
        );
    }
}
