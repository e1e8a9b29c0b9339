//! The support story, and the audit that it leaves.

use crate::prelude::*;

#[tokio::test]
async fn a_failure_is_found_explained_and_replayed_past_the_cap() {
    let (w, cli) = start().await;
    let hook = w.hook("m").await;
    w.receiver.statuses("/m", &[503, 200]);
    let id = w.deliver("m").await;
    cli.shows(&format!("dispatch list --status error --error-class 5xx --webhook {}", hook.id), &[&id, "503"]).await;
    cli.shows("dispatch list --status delivered", &["(none)"]).await;
    cli.shows("dispatch list --runbook --merchant m --from 2020-01-01", &["retry_scheduled", "LATENCY_MS"]).await;
    cli.shows(&format!("dispatch get {id}"), &["next_action", "Attempts", "503"]).await;
    assert_eq!(cli.json(&format!("dispatch show {id} --ledger")).await, w.row(&id).await);

    let replay = format!("dispatch replay {id}");
    cli.fails(&replay, 1, "add --confirm-early").await;
    for flag in ["--confirm-early", "--confirm-duplicate", "--confirm-duplicate"] {
        cli.shows(&format!("{replay} {flag} --reason endpoint_fixed --incident INC-7"), &["pending"]).await;
        w.settle().await;
    }
    cli.fails(&replay, 1, "already_delivered").await;
    cli.fails(&format!("{replay} --confirm-duplicate"), 1, "hookledger dispatch approve").await;
    let approval = text(&cli.json(&format!("dispatch approve {id} --reason 'lost their data'")).await["id"]);
    cli.json(&format!("{replay} --confirm-duplicate --approval {approval}")).await;
    w.settle().await;
    assert_eq!(w.receiver.count("/m"), 5);

    cli.shows(&format!("dispatch forensics {id}"), &["response_body_hash", "lost their data"]).await;
    cli.shows(&format!("dispatch audit {id}"), &["manual_retry.approved", "endpoint_fixed"]).await;
    let oldest =
        cli.json(&format!("audit list --delivery {id} --action manual_retry.requested")).await["data"][3].take();
    assert_has(&oldest, json!({"trigger_source": "cli", "incident_id": "INC-7"}));
    assert_eq!(cli.json("summary --hours 2").await["webhooks"]["active"], 1);
    cli.shows("summary", &["disabled_auto", "5xx"]).await;
}

#[tokio::test]
async fn the_export_has_every_field_and_no_formula() {
    let (w, cli) = start().await;
    let notes = ["=1+1", "+1", "-1", "@SUM(A1)", "plain, \"quoted\"\nZoë", "bell\u{7}"];
    w.hook("=m").await;
    for note in notes {
        let id = w.deliver("=m").await;
        w.replay(&id, json!({"note": note, "confirm_duplicate": true})).await;
    }
    let export = "audit export --action manual_retry.completed";
    let csv = cli.shows(export, &[]).await;
    let rows: Vec<std::collections::BTreeMap<String, String>> =
        csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect();
    let exported: Vec<_> = rows.iter().rev().map(|row| row["note"].as_str()).collect();
    assert_eq!(exported, ["'=1+1", "'+1", "'-1", "'@SUM(A1)", notes[4], r"bell\u0007"]);
    assert_eq!([&rows[0]["merchant_id"], &rows[0]["response_code"]], ["'=m", "200"]);
    let entry = w.get("/audit").await.expect(200)["data"][0].take();
    assert!(rows[0].keys().eq(entry.as_object().unwrap().keys().collect::<std::collections::BTreeSet<_>>()));

    let file = tempfile::NamedTempFile::new().unwrap();
    let to_file = format!("{export} --bom --output '{}'", file.path().display());
    cli.shows(&to_file, &[]).await;
    cli.with_key("wrong").fails(&to_file, 3, "unauthorized").await;
    assert_eq!(std::fs::read_to_string(&file).unwrap(), format!("\u{feff}{csv}"));
}
