//! What must hold at the end of every run, judged from the API and from what subscribers saw.

use crate::Totals;
use crate::scenario::{LIMIT, Run};
use anyhow::{Context, Result, ensure};
use hookledger_core::time::{DAY, SECOND, Time};
use hookledger_tests::client::text;
use serde_json::Value;
use std::collections::{BTreeSet, HashMap, HashSet};

/// Each row's detail in the runbook's view, by id.
type Rows = HashMap<String, Value>;

pub async fn all(run: &Run, totals: &mut Totals) -> Result<()> {
    let mut rows = Rows::new();
    for id in run.list("/dispatch").await?.iter().map(|row| text(&row["id"])) {
        rows.insert(id.clone(), run.get(&format!("/delivery/{id}")).await?);
    }
    let audit = run.list("/audit").await?;
    totals.events += every_accepted_event_ended(run, &rows).await?;
    the_ledger_tells_what_was_posted(run, &rows)?;
    totals.replays += replays_are_capped_and_audited_in_pairs(run, &rows, &audit)?;
    totals.deactivations += counters_are_exact(run, &rows).await?;
    escalations_came_once_each(run, &rows, &audit).await?;
    rate_limits_held(run, &rows)?;
    ensure!(run.network.violations.lock().is_empty(), "AWS would refuse: {:?}", run.network.violations.lock());
    ensure!(run.stack.cloud.queues.all().all(|queue| queue.counts() == Default::default()), "messages are left");

    totals.rows += rows.len();
    totals.posts += run.subscribers.seen.lock().len();
    run.faults.lock().iter().for_each(|(fault, count)| *totals.faults.entry(*fault).or_default() += count);
    Ok(())
}

fn attempts(row: &Value) -> &[Value] {
    row["attempts"].as_array().unwrap()
}

async fn every_accepted_event_ended(run: &Run, rows: &Rows) -> Result<usize> {
    for (id, row) in rows {
        ensure!(
            ["delivered", "failed", "undeliverable"].contains(&&*text(&row["status"])),
            "{id} is still {}",
            row["status"]
        );
    }
    let accepted: BTreeSet<_> = run.accepted.iter().collect();
    for (merchant, number) in &accepted {
        let event = run
            .get(&format!("/event?merchant_id={merchant}&id={number}"))
            .await
            .context("an accepted event is lost")?;
        let routing = event["routing"].as_array().unwrap();
        ensure!(routing.len() == if *merchant == "shop" { 2 } else { 1 }, "event {number} has the targets {routing:?}");
        for target in routing {
            let filtered =
                run.shop.iter().any(|webhook| webhook["id"] == target["webhook_id"] && webhook["filter"].is_object());
            let as_expected = match target["dispatch_id"].as_str() {
                _ if filtered && number % 2 == 1 => target["reason"] == "filtered",
                Some(id) => rows.contains_key(id),
                None => *merchant == "dead" && target["reason"] == "webhook_disabled",
            };
            ensure!(as_expected, "event {number} has no row for {target}");
        }
    }
    Ok(accepted.len())
}

fn the_ledger_tells_what_was_posted(run: &Run, rows: &Rows) -> Result<()> {
    let (seen, mut posts) = (run.subscribers.seen.lock(), HashMap::new());
    for post in seen.iter() {
        ensure!(
            posts.insert((post.id.as_str(), post.attempt), post).is_none(),
            "attempt {} of {} was POSTed twice",
            post.attempt,
            post.id
        );
        let row = rows.get(&post.id).with_context(|| format!("{} was POSTed and is not listed", post.id))?;
        ensure!(
            post.attempt as usize <= attempts(row).len(),
            "attempt {} of {} is not in the ledger",
            post.attempt,
            post.id
        );
        let (number, event_id) = (post.data["n"].to_string(), text(&row["event_id"]));
        ensure!(row["merchant_id"] == "_operations" || number == event_id, "{} carried another payload", post.id);
    }
    for (id, row) in rows {
        let mut automatic = 0;
        for (attempt, number) in attempts(row).iter().zip(1..) {
            let (code, posted) = (&attempt["response_code"], posts.get(&(id.as_str(), number)));
            ensure!(attempt["attempt_number"] == number, "{id} skips the number {number}");
            ensure!(
                code == "interrupted" || posted.is_some_and(|post| post.response_code == *code),
                "attempt {number} of {id} is recorded wrongly"
            );
            ensure!(
                attempt["retry_count"] == automatic || number <= 5,
                "{id} was POSTed automatically as attempt {number}"
            );
            automatic = attempt["retry_count"].as_u64().unwrap();
        }
    }
    Ok(())
}

fn replays_are_capped_and_audited_in_pairs(run: &Run, rows: &Rows, audit: &[Value]) -> Result<usize> {
    let (mut total, mut spent) = (0, HashSet::new());
    for (id, row) in rows {
        let entries = |action: &str| -> Vec<_> {
            audit.iter().rev().filter(|entry| entry["delivery_id"] == **id && entry["action"] == action).collect()
        };
        let (requested, completed) = (entries("manual_retry.requested"), entries("manual_retry.completed"));
        let count = row["manual_retry_count"].as_u64().unwrap();
        for half in [&requested, &completed] {
            let numbers = half.iter().map(|entry| entry["manual_retry_count_after"].as_u64().unwrap());
            ensure!(
                numbers.eq(1..=count),
                "{id} has {count} replays, {} requested and {} completed",
                requested.len(),
                completed.len()
            );
        }
        let by_hand = requested.iter().filter(|entry| entry["job_id"].is_null()).count();
        let (acknowledged, unknown) = run.replays.get(id).copied().unwrap_or_default();
        ensure!(
            (acknowledged..=acknowledged + unknown).contains(&by_hand),
            "{id}: {by_hand} replays for {acknowledged} acknowledged"
        );

        let time = |entry: &Value| text(&entry["created_at"]).parse::<Time>().unwrap();
        for (at, entry) in requested.iter().enumerate() {
            let over_the_cap = at >= 3 && time(entry).since(time(requested[at - 3])) < DAY;
            ensure!(
                over_the_cap == entry["approval_id"].is_string(),
                "{id} passed the cap, or spent an approval in vain"
            );
            ensure!(!over_the_cap || spent.insert(text(&entry["approval_id"])), "an approval was spent twice");
        }
        total += requested.len();
    }
    Ok(total)
}

async fn counters_are_exact(run: &Run, rows: &Rows) -> Result<usize> {
    let (webhooks, counts) = (run.list("/webhook").await?, run.get("/summary").await?["webhooks"].take());
    let count = |field: &str, value: Value| webhooks.iter().filter(|webhook| webhook[field] == value).count();
    let disabled_auto = count("disabled_reason", "consecutive-failures".into());
    ensure!(
        counts["active"] == count("is_actived", true.into()) && counts["disabled_auto"] == disabled_auto,
        "the summary says {counts}"
    );

    let counts_as_lost =
        |attempt: &Value| attempt["status"] != "retry_scheduled" && attempt["response_code"] != "interrupted";
    let lost =
        rows.values().filter(|row| row["webhook_id"] == *run.dead && attempts(row).iter().any(counts_as_lost)).count();
    let dead = webhooks.iter().find(|webhook| webhook["id"] == *run.dead).unwrap();
    ensure!(
        dead["consecutive_failures"] == lost.min(20) && dead["is_actived"] == (lost < 20),
        "{lost} rows were lost: {dead}"
    );
    Ok(disabled_auto)
}

async fn escalations_came_once_each(run: &Run, rows: &Rows, audit: &[Value]) -> Result<()> {
    let announced = |kind: &str| rows.values().filter(|row| row["event_type"] == kind).count();
    let undeliverable = rows.values().filter(|row| {
        row["merchant_id"] != "_operations" && attempts(row).iter().any(|attempt| attempt["status"] == "undeliverable")
    });
    let jobs = run.list("/job").await?;
    ensure!(jobs.iter().all(|job| job["status"] != "running"), "a job is still running");
    let expected = [
        ("delivery.undeliverable", undeliverable.count()),
        ("webhook.disabled", audit.iter().filter(|entry| entry["action"] == "webhook.disabled").count()),
        ("recover.finished", jobs.len()),
    ];
    for (kind, count) in expected {
        ensure!(announced(kind) == count, "{kind} was announced {} times for {count}", announced(kind));
    }
    for job in jobs {
        let replays =
            audit.iter().filter(|entry| entry["job_id"] == job["id"] && entry["action"] == "manual_retry.requested");
        ensure!(job["replayed"] == replays.count(), "a job miscounted: {job}");
    }
    Ok(())
}

fn rate_limits_held(run: &Run, rows: &Rows) -> Result<()> {
    // Slow and repeated calls lie between a permit and its POST, for as long as a sender may still claim.
    let period = LIMIT.1 - 20 * SECOND;
    for webhook in run.shop.iter().filter(|webhook| webhook["rate_limit"].is_object()) {
        let seen = run.subscribers.seen.lock();
        let times: Vec<_> =
            seen.iter().filter(|post| rows[&post.id]["webhook_id"] == webhook["id"]).map(|post| post.at).collect();
        ensure!(times.windows(LIMIT.0 + 1).all(|run| run[LIMIT.0].since(run[0]) >= period), "a rate limit was passed");
    }
    Ok(())
}
