//! A rate limit holds whatever is slow, and never stops delivery for longer than it must.

use crate::prelude::*;
use hookledger_core::time::SECOND;
use std::time::Duration;

/// The shortest time in which `count` + 1 POSTs started, by the ledger.
async fn shortest_span(w: &World, count: usize) -> Duration {
    let mut starts: Vec<_> =
        w.all("/delivery").await.iter().map(|delivery| time(&delivery["last_attempt_at"])).collect();
    starts.sort();
    starts.windows(count + 1).map(|run| run[count].since(run[0])).min().unwrap()
}

async fn drain(w: &World, deliveries: usize) {
    for _ in 0..200 {
        if w.receiver.count("/m") == deliveries {
            return;
        }
        w.jump(1).await;
    }
    panic!("only {} of {deliveries} arrived", w.receiver.count("/m"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_burst_keeps_to_the_limit_although_some_claims_are_slow() {
    let w = World::start().await;
    w.hook_with("m", json!({"rate_limit": {"count": 20, "per_seconds": 1}})).await;
    let mut slow_claims = 0..2;
    w.network.plan(move |caller, call| {
        let claiming = caller == Function::Sender && String::from_utf8_lossy(&call.body).contains("delivering");
        (claiming && slow_claims.next().is_some()).then_some(Fault::Slow)
    });
    w.publish_many("m", 100).await;
    drain(&w, 100).await;
    assert!(shortest_span(&w, 20).await >= SECOND);
    assert_eq!(column(&w.all("/dispatch").await, "attempts"), json!(vec![1; 100]));
}

#[tokio::test]
async fn a_slow_token_endpoint_does_not_bunch_the_posts() {
    let w = World::start().await;
    let issuer = hookledger_tests::receiver::serve(false, async |_| {
        tokio::time::sleep(Duration::from_millis(2100)).await;
        Ok(http::Response::new(r#"{"access_token": "t"}"#.into()))
    });
    let oauth2 = json!({"token_url": issuer.url("/token"), "client_id": "id", "client_secret": "s"});
    w.hook_with("m", json!({"rate_limit": {"count": 1, "per_seconds": 1}, "oauth2": oauth2})).await;
    w.publish_many("m", 3).await;
    drain(&w, 3).await;
    assert!(shortest_span(&w, 1).await >= SECOND);
}

#[tokio::test]
async fn deliveries_that_expired_in_the_line_do_not_hold_up_later_ones() {
    let w = World::with_parameter("RetentionDays", "2").await;
    w.hook_with("m", json!({"rate_limit": {"count": 5, "per_seconds": 86_400}})).await;
    w.publish_many("m", 100).await;
    for _ in 0..3 {
        w.advance(86_410).await;
    }
    assert_eq!(w.receiver.count("/m"), 10);
    w.publish_many("m", 5).await;
    w.settle().await;
    assert_eq!(w.receiver.count("/m"), 15);
}
