//! What the command line says about missed events, failed jobs and searches.

use crate::prelude::*;

#[tokio::test]
async fn missed_events_are_listed_and_a_recovery_that_fails_says_so() {
    let (w, cli) = start().await;
    let hook = w.hook("m").await;
    w.switch(&hook, false).await;
    w.publish_many("m", 5).await;
    w.settle().await;
    cli.shows("dispatch missed --merchant m", &["invoice.paid", &w.receiver.url("/m")]).await;
    cli.shows("dispatch unresolved", &["missed           5"]).await;

    w.switch(&hook, true).await;
    w.receiver.statuses("/m", &[404]);
    let job = text(&w.recover(&hook, json!({})).await["id"]);
    cli.run(&format!("job get {job} --wait")).await.exits(1).prints(&["Not everything was delivered: 5 failed"]);
    assert_eq!(cli.json("dispatch list --unresolved").await["data"].as_array().unwrap().len(), 5);
}

#[tokio::test]
async fn a_search_explains_itself_and_a_rejected_message_is_discarded() {
    let (w, cli) = start().await;
    let hook = w.hook("m").await;
    cli.shows("search m", &[&hook.id, "The merchant has no delivery"]).await;
    assert_eq!(cli.json("search never").await["outcome"], "not_received");

    w.enqueue(&["not an event"]).await;
    w.settle().await;
    cli.shows(&format!("rejected discard {}", text(&w.all("/rejected").await[0]["id"])), &["Discarded"]).await;
    assert!(w.all("/rejected").await.is_empty());
}
