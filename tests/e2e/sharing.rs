//! First sends to one webhook share messages.

use crate::prelude::*;
use hookledger_local::cloud::Call;
use hookledger_tests::filler;

/// Puts ten events through one batch of ingest, and holds their wake-ups. Returns how many messages those took.
async fn hold_ten(w: &World, merchant: fn(usize) -> String, payload_bytes: usize) -> usize {
    w.network.outage(Function::Sender, "GetSecretValue");
    let event = |n| json!({"merchant_id": merchant(n), "event": "t", "id": n, "data": filler(payload_bytes - 2)});
    let paused = w.stack.pause().await;
    w.enqueue(&(0..10).map(event).collect::<Vec<_>>()).await;
    drop(paused);
    w.settle().await;
    w.queue("DeliveryQueue").counts().in_flight
}

#[tokio::test]
async fn a_message_holds_five_rows_of_one_webhook_and_one_largest_payload_at_most() {
    type Merchant = fn(usize) -> String;
    let (one, five): (Merchant, Merchant) = (|_| "m0".into(), |n| format!("m{}", n % 5));
    for (merchant, payload_bytes, messages) in [(one, 100, 2), (five, 100, 5), (one, 65_536, 3), (one, 131_073, 10)] {
        let w = World::start().await;
        for n in 0..5 {
            w.hook_with(&five(n), json!({"url": w.receiver.url("/in")})).await;
        }
        assert_eq!(hold_ten(&w, merchant, payload_bytes).await, messages, "{payload_bytes} bytes");
        w.network.heal();
        w.jump(181).await;
        assert_eq!(w.all("/dispatch?status=success").await.len(), 10);
        assert_eq!(w.receiver.count("/in"), 10);
    }
}

#[tokio::test]
async fn a_claim_that_the_store_gives_up_on_is_tried_again_within_the_invocation() {
    let w = World::start().await;
    w.hook("m").await;
    // Each of the store's four tries leaves half of the claims undone: five, three, two, and at last one.
    let mut tries = 0..4;
    w.network.plan(move |caller, call| {
        let claiming = caller == Function::Sender && call.operation == "BatchExecuteStatement";
        (claiming && tries.next().is_some()).then_some(Fault::PartialBatch)
    });
    w.publish_many("m", 10).await;
    w.settle().await;
    assert_eq!((w.receiver.count("/m"), w.queue("DeliveryQueue").counts().in_flight), (10, 0));
    assert_eq!(w.all("/dispatch?status=success").await.len(), 10);
}

#[tokio::test]
async fn a_dead_letter_revives_every_row_that_it_names() {
    let w = World::start().await;
    w.hook("m").await;
    hold_ten(&w, |_| "m".into(), 100).await;
    for _ in 0..5 {
        w.jump(181).await;
    }
    assert_eq!(w.queue("WakeDeadLetters").counts().ready, 2);
    w.network.heal();
    w.advance(1).await;
    assert_eq!(w.receiver.count("/m"), 10);
}

#[tokio::test]
async fn a_row_that_cannot_be_read_holds_up_no_other_in_the_sender_or_among_dead_letters() {
    for (failed_receives, dead_letters) in [(1, 0), (5, 1)] {
        let w = World::start().await;
        w.hook("m").await;
        hold_ten(&w, |_| "m".into(), 100).await;
        let damage = json!({
            "TableName": w.stack.template.environment["LEDGER_TABLE"],
            "Key": {"pk": {"S": w.all("/dispatch").await[0]["id"]}, "sk": {"S": "-"}},
            "UpdateExpression": "SET d = :cut",
            "ExpressionAttributeValues": {":cut": {"S": "{"}},
        });
        let call = Call::new(Some("DynamoDB_20120810.UpdateItem"), "/", damage.to_string().into(), 0);
        w.stack.cloud.inspect_tables(&call).await.unwrap();
        for _ in 1..failed_receives {
            w.jump(181).await;
        }
        w.network.heal();
        w.jump(181).await;
        w.advance(1).await;
        assert_eq!(w.receiver.count("/m"), 9);
        assert_eq!(w.queue("WakeDeadLetters").counts().in_flight, dead_letters, "its own letter must be kept");
    }
}
