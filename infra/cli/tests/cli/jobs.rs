//! Recovering one webhook, and reactivating many.

use crate::prelude::*;
use hookledger_tests::world::World;

/// Moves the clock while a command follows its job.
async fn followed(w: &World, cli: &Cli, line: &str) -> Value {
    let drive = async {
        while w.all("/job").await.iter().all(|job| job["status"] != "running") {}
        w.finish_job(&w.all("/job").await[0]).await;
        std::future::pending().await
    };
    tokio::select! {
        job = cli.json(line) => job,
        never = drive => never,
    }
}

#[tokio::test]
async fn recover_is_followed_to_its_end_or_cancelled() {
    let (w, cli) = start().await;
    let hook = w.hook("m").await;
    w.receiver.statuses("/m", &[404, 200]);
    w.deliver("m").await;
    w.switch(&hook, false).await;
    w.publish_many("m", 2).await;
    let recover = format!("webhook recover {}", hook.id);
    cli.fails(&recover, 1, "webhook_disabled").await;
    w.switch(&hook, true).await;

    let job = followed(&w, &cli, &format!("{recover} --rate 20 --reason endpoint_fixed --since 2020-01-01")).await;
    assert_has(&job, json!({"status": "done", "replayed": 1, "backfilled": 2, "rate_per_second": 20}));
    w.advance(7).await;
    assert_eq!(w.receiver.count("/m"), 4);
    cli.shows("job list", &[&text(&job["id"]), "done"]).await;

    // At one a second, this job lasts far longer than the test.
    w.switch(&hook, false).await;
    w.publish_many("m", 60).await;
    w.switch(&hook, true).await;
    let id = cli.shows(&format!("{recover} --no-wait --rate 1"), &["job_"]).await;
    cli.shows(&format!("job cancel {id}"), &["cancelled"]).await;
    cli.shows(&format!("job show {id}"), &["stopped"]).await;
    cli.fails(&format!("job get {id} --wait"), 1, "stopped early: cancelled").await;
}

#[tokio::test]
async fn reactivate_brings_back_what_an_outage_disabled() {
    let (w, cli) = start().await;
    let hook = w.hook("m").await;
    w.receiver.statuses("/m", &[404]);
    w.publish_many("m", 20).await;
    w.settle().await;
    w.receiver.statuses("/m", &[200]);
    for (flags, active) in [("--dry-run", false), ("", true)] {
        let job = followed(&w, &cli, &format!("webhook reactivate --since 2020-01-01 {flags}")).await;
        assert_has(&job, json!({"status": "done", "activated": 1}));
        assert_eq!(w.webhook(&hook).await["is_actived"], active);
    }
    cli.fails("webhook reactivate", 2, "--since").await;
}
