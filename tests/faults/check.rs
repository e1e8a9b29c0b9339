//! What must hold at the end of every run, judged from the API and from what subscribers saw.

use crate::Totals;
use crate::run::{HOSTS, Run};
use anyhow::{Context, Result, ensure};
use hookledger_core::time::{DAY, SECOND, Time};
use hookledger_tests::client::text;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

/// Each row's detail in the runbook's view, by id.
type Rows = BTreeMap<String, Value>;

/// `recoveries` are the jobs that were started once the endpoints were mended.
pub async fn all(run: &Run, recoveries: &[Value], totals: &mut Totals) -> Result<()> {
    let (rows, mut audit) = (rows(run, "").await?, run.list("/audit").await?);
    audit.reverse();
    let jobs = run.list("/job").await?;

    totals.events += every_accepted_event_ended(run, &rows, &audit).await?;
    one_recovery_was_enough(run, recoveries, &jobs, &rows)?;
    totals.interruptions += the_ledger_tells_what_was_posted(run, &rows)?;
    totals.replays += replays_are_capped_and_audited_in_pairs(run, &rows, &audit)?;
    the_webhook_counts_are_exact(run).await?;
    escalations_came_once_each(&rows, &audit, &jobs)?;
    jobs_counted_exactly(&jobs, &audit)?;
    rate_limits_held(run, &rows)?;
    staff_had_the_last_word(run, &rows, &audit)?;
    ensure!(run.network.violations.lock().is_empty(), "AWS would refuse: {:?}", run.network.violations.lock());
    ensure!(run.stack.cloud.queues.all().all(|queue| queue.counts() == Default::default()), "messages are left");

    let (weather, seen, mut digest) = (run.weather.lock(), run.subscribers.seen.lock(), DefaultHasher::new());
    (totals.digest, weather.digest(), &rows, &audit, &jobs).hash(&mut digest);
    seen.iter().for_each(|post| (&post.id, post.attempt, post.at).hash(&mut digest));
    totals.digest = digest.finish();
    totals.rows += rows.len();
    totals.posts += seen.len();
    audit.iter().for_each(|entry| *totals.audited.entry(text(&entry["action"])).or_default() += 1);
    weather.struck.iter().for_each(|(fault, count)| *totals.faults.entry(*fault).or_default() += count);
    Ok(())
}

async fn rows(run: &Run, filter: &str) -> Result<Rows> {
    let mut rows = Rows::new();
    for id in run.list(&format!("/dispatch?{filter}")).await?.iter().map(|row| text(&row["id"])) {
        rows.insert(id.clone(), run.get(&format!("/delivery/{id}")).await?);
    }
    Ok(rows)
}

fn time(value: &Value) -> Time {
    text(value).parse().unwrap()
}

fn deleted_at(audit: &[Value], webhook: &Value) -> Option<Time> {
    let deletion = audit.iter().find(|entry| entry["action"] == "webhook.deleted" && entry["webhook_id"] == *webhook);
    deletion.map(|entry| time(&entry["created_at"]))
}

fn attempts(row: &Value) -> &[Value] {
    row["attempts"].as_array().unwrap()
}

async fn every_accepted_event_ended(run: &Run, rows: &Rows, audit: &[Value]) -> Result<usize> {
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
        let owned = if *merchant == "shop" {
            run.shop.iter().map(|webhook| text(&webhook["id"])).collect()
        } else {
            vec![run.dead.clone()]
        };
        for id in owned.into_iter().map(Value::from) {
            // An event's time is taken before its webhooks are read, by up to a function's lifetime.
            let was_there = deleted_at(audit, &id).is_none_or(|at| at > time(&event["created_at"]) + 30 * SECOND);
            ensure!(
                !was_there || routing.iter().any(|target| target["webhook_id"] == id),
                "event {number} left out {id}"
            );
        }
        for target in routing {
            let filtered =
                run.shop.iter().any(|webhook| webhook["id"] == target["webhook_id"] && webhook["filter"].is_object());
            let as_expected = match target["dispatch_id"].as_str() {
                _ if filtered && number % 2 == 1 => target["reason"] == "filtered",
                Some(id) => rows.contains_key(id),
                None => target["reason"] == "webhook_disabled" && deleted_at(audit, &target["webhook_id"]).is_some(),
            };
            ensure!(as_expected, "event {number} has no row for {target}");
        }
    }
    Ok(accepted.len())
}

/// Only poison, which is always refused, and what has used up its replays is left undelivered.
fn one_recovery_was_enough(run: &Run, recoveries: &[Value], jobs: &[Value], rows: &Rows) -> Result<()> {
    let seen = run.subscribers.seen.lock();
    for job in jobs.iter().filter(|job| recoveries.iter().any(|started| started["id"] == job["id"])) {
        let mut undelivered = 0;
        for (id, row) in rows.iter().filter(|(_, row)| row["webhook_id"] == job["webhook_id"]) {
            let is_poison = text(&row["event_id"]).parse::<u64>()? % 7 == 3;
            let arrived = seen.iter().any(|post| post.id == *id && post.response_code == 200);
            if !is_poison && !arrived {
                ensure!(row["manual_retry_count"].as_u64() >= Some(3), "{id} was not recovered by {job}");
                undelivered += 1;
            }
        }
        ensure!(
            undelivered <= job["skipped"]["manual_retry_limit"].as_u64().unwrap_or(0),
            "too little was recovered by {job}"
        );
        ensure!(job["status"] == "done", "the last recovery stopped: {job}");
    }
    Ok(())
}

/// Returns the number of interrupted attempts.
fn the_ledger_tells_what_was_posted(run: &Run, rows: &Rows) -> Result<usize> {
    let (seen, mut posts) = (run.subscribers.seen.lock(), HashMap::new());
    for post in seen.iter().filter(|post| !post.is_test) {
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
    let mut interruptions = 0;
    for (id, row) in rows {
        let mut automatic = 0;
        for (attempt, number) in attempts(row).iter().zip(1..) {
            let (code, posted) = (&attempt["response_code"], posts.get(&(id.as_str(), number)));
            ensure!(attempt["attempt_number"] == number, "{id} skips the number {number}");
            if code == "interrupted" {
                let explained = run.weather.lock().explains_interruption(id, time(&attempt["last_attempt_at"]));
                ensure!(explained, "attempt {number} of {id} was interrupted, though its sender had time to record it");
                interruptions += 1;
            } else {
                let as_posted =
                    posted.is_some_and(|post| post.response_code == *code && post.url == attempt["webhook_url"]);
                ensure!(as_posted, "attempt {number} of {id} is recorded wrongly");
            }
            ensure!(
                attempt["retry_count"] == automatic || number <= 5,
                "{id} was POSTed automatically as attempt {number}"
            );
            automatic = attempt["retry_count"].as_u64().unwrap();
        }
    }
    Ok(interruptions)
}

fn replays_are_capped_and_audited_in_pairs(run: &Run, rows: &Rows, audit: &[Value]) -> Result<usize> {
    let (mut total, mut spent) = (0, HashSet::new());
    for (id, row) in rows {
        let entries = |action: &str| -> Vec<_> {
            audit.iter().filter(|entry| entry["delivery_id"] == **id && entry["action"] == action).collect()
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

        let time = |entry: &Value| time(&entry["created_at"]);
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

async fn the_webhook_counts_are_exact(run: &Run) -> Result<()> {
    let (webhooks, counts) = (run.list("/webhook").await?, run.get("/summary").await?["webhooks"].take());
    let count = |field: &str, value: Value| webhooks.iter().filter(|webhook| webhook[field] == value).count();
    let exact = counts["total"] == webhooks.len()
        && counts["active"] == count("is_actived", true.into())
        && counts["disabled_auto"] == count("disabled_reason", "consecutive-failures".into());
    ensure!(exact, "the summary says {counts}");
    Ok(())
}

/// For the end of the storm, when the webhook `dead` has failed every attempt.
pub async fn the_breaker_counted_exactly(run: &Run) -> Result<()> {
    the_webhook_counts_are_exact(run).await?;
    if !run.list(&format!("/audit?action=webhook.activated&webhook_id={}", run.dead)).await?.is_empty() {
        return Ok(());
    }
    let counts_as_lost =
        |attempt: &Value| attempt["status"] != "retry_scheduled" && attempt["response_code"] != "interrupted";
    let rows = rows(run, "merchant_id=dead").await?;
    let lost = rows.values().filter(|row| attempts(row).iter().any(counts_as_lost)).count();
    let dead = run.get(&format!("/webhook/{}", run.dead)).await?;
    ensure!(
        dead["consecutive_failures"] == lost.min(20) && dead["is_actived"] == (lost < 20),
        "{lost} rows were lost: {dead}"
    );
    Ok(())
}

fn is_by_merchant(entry: &Value) -> bool {
    entry["operator_role"] == "merchant_admin"
}

/// The entry that last switched the webhook of `audit[at]` on or off, or held it, before that one.
fn switch_before(audit: &[Value], at: usize) -> Option<&Value> {
    let is_switch = |entry: &&Value| {
        ["webhook.disabled", "webhook.held", "webhook.activated"].iter().any(|action| entry["action"] == *action)
    };
    audit[..at].iter().filter(|entry| entry["webhook_id"] == audit[at]["webhook_id"]).rfind(is_switch)
}

fn escalations_came_once_each(rows: &Rows, audit: &[Value], jobs: &[Value]) -> Result<()> {
    let announced = |kind: &str| rows.values().filter(|row| row["event_type"] == kind).count();
    let undeliverable = rows.values().filter(|row| {
        row["merchant_id"] != "_operations" && attempts(row).iter().any(|attempt| attempt["status"] == "undeliverable")
    });
    for row in undeliverable.clone() {
        let id = format!("delivery.undeliverable:{}", row["delivery_id"].as_str().unwrap_or_default());
        ensure!(rows.values().any(|other| other["event_id"] == id), "no one was told of {row}");
    }
    // Operations hear of a merchant's own disable only when staff take it over.
    let is_news = |(at, entry): &(usize, &Value)| match entry["action"].as_str() {
        Some("webhook.disabled") => !is_by_merchant(entry),
        Some("webhook.held") => switch_before(audit, *at).is_some_and(is_by_merchant),
        _ => false,
    };
    let expected = [
        ("delivery.undeliverable", undeliverable.count()),
        ("webhook.disabled", audit.iter().enumerate().filter(is_news).count()),
        ("recover.finished", jobs.iter().filter(|job| job["kind"] == "recover").count()),
    ];
    for (kind, count) in expected {
        ensure!(announced(kind) == count, "{kind} was announced {} times for {count}", announced(kind));
    }
    Ok(())
}

fn jobs_counted_exactly(jobs: &[Value], audit: &[Value]) -> Result<()> {
    for job in jobs {
        ensure!(job["status"] != "running", "a job is still running: {job}");
        let audited = |action: &str| {
            audit.iter().filter(|entry| entry["job_id"] == job["id"] && entry["action"] == action).count()
        };
        let sum = |fields: &[&str]| fields.iter().map(|field| job[field].as_u64().unwrap()).sum::<u64>();
        let exact = job["activated"] == audited("webhook.activated")
            && (job["kind"] != "recover" || job["replayed"] == audited("manual_retry.requested"))
            && sum(&["replayed", "backfilled"]) == sum(&["delivered", "retrying", "failed", "waiting"]);
        ensure!(exact, "a job miscounted: {job}");
    }
    Ok(())
}

fn rate_limits_held(run: &Run, rows: &Rows) -> Result<()> {
    let seen = run.subscribers.seen.lock();
    for webhook in run.shop.iter().filter(|webhook| webhook["rate_limit"].is_object()) {
        let [count, seconds] =
            ["count", "per_seconds"].map(|field| webhook["rate_limit"][field].as_u64().unwrap() as u32);
        let count = count as usize + usize::from(run.limit_raised.contains(&text(&webhook["id"])));
        let own = seen.iter().filter(|post| !post.is_test && rows[&post.id]["webhook_id"] == webhook["id"]);
        let times: Vec<_> = own.map(|post| post.at).collect();
        ensure!(
            times.windows(count + 1).all(|run| run[count].since(run[0]) >= SECOND * seconds),
            "a rate limit was passed"
        );
    }
    Ok(())
}

/// No merchant undid their disable or got their credentials, and nothing went to what they deleted.
fn staff_had_the_last_word(run: &Run, rows: &Rows, audit: &[Value]) -> Result<()> {
    for (at, entry) in audit.iter().enumerate().filter(|(_, entry)| entry["action"] == "webhook.activated") {
        let held = switch_before(audit, at)
            .is_some_and(|last| last["action"] != "webhook.activated" && last["operator_id"] == "admin");
        ensure!(!held || !is_by_merchant(entry) && entry["job_id"].is_null(), "staff's disable was undone: {entry}");
    }
    for post in run.subscribers.seen.lock().iter() {
        ensure!(
            !post.with_staff_credentials || !post.url.contains(HOSTS[1]),
            "{} took staff's credentials along",
            post.id
        );
        // The deletion's write, and then a sender that read the webhook just before it, each take up to 30 s.
        let deleted = rows.get(&post.id).and_then(|row| deleted_at(audit, &row["webhook_id"]));
        ensure!(deleted.is_none_or(|at| post.at < at + 60 * SECOND), "{} went to a deleted webhook", post.id);
    }
    Ok(())
}
