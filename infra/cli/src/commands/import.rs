//! `hookledger webhook import`.

use crate::api::{Api, Reply};
use crate::exit::Failure;
use crate::input;
use crate::output::{self, Output, table, text};
use anyhow::{Context, Result, ensure};
use hookledger_core::webhook::DisabledReason;
use hookledger_wire::import_file::{self, Row};
use hookledger_wire::problem::Problem;
use hookledger_wire::requests;
use hookledger_wire::views::{Imported, View};
use serde_json::{Value, json, value::to_raw_value};
use std::path::PathBuf;

/// The service writes a batch's rows one by one, within one request's time limit.
const BATCH: usize = 25;

#[derive(clap::Args)]
pub struct Import {
    /// CSV, JSON or JSON Lines, with merchant_id and url in each row; - is standard input
    file: PathBuf,
    /// Check every row, and create nothing
    #[arg(long)]
    dry_run: bool,
}

/// A row of the report: an imported webhook, with its place in the file.
struct Placed;

impl View for Placed {
    fn fields() -> Vec<String> {
        [Imported::fields(), vec!["place".into()]].concat()
    }
}

impl Import {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        let rows = import_file::parse(&input::read(&self.file)?);
        let rows = rows.map_err(|why| Failure::usage(format_args!("{}: {why}", self.file.display())))?;
        let (bar, mut results) = (output::progress(Some(rows.len() as u64)), Vec::new());
        let sent: Result<()> = async {
            for batch in rows.chunks(BATCH) {
                let stopped = || format!("stopped at {} (importing the file again is safe)", batch[0].place);
                results.extend(self.send(api, batch).await.with_context(stopped)?);
                bar.set_position(results.len() as u64);
                bar.set_message(format!("{} of {} rows", results.len(), rows.len()));
            }
            Ok(())
        }
        .await;
        bar.finish_and_clear();
        if results.is_empty() { sent } else { sent.and(self.report(results, out)) }
    }

    /// For each row the API's webhook or problem, with its `place`.
    async fn send(&self, api: &Api, batch: &[Row]) -> Result<Vec<Value>> {
        let webhooks = batch.iter().filter_map(|row| row.settings.as_ref().ok()).map(to_raw_value);
        let request = requests::Import { webhooks: webhooks.collect::<Result<_, _>>()?, dry_run: self.dry_run };
        let reply = api.retrying(async || api.post("/webhook/import", &request).await).await?;
        let mut answers = reply.value["data"].as_array().into_iter().flatten().filter(|answer| answer.is_object());
        let result = |row: &Row| {
            let mut result = match &row.settings {
                Ok(_) => answers.next().context("the service did not answer for each row")?.clone(),
                Err(why) => json!(Problem::new(422, "invalid_row", why)),
            };
            result["place"] = row.place.to_string().into();
            // The id that a dry run makes up names nothing.
            if self.dry_run && result["created"] == true {
                result["id"] = Value::Null;
            }
            Ok(result)
        };
        batch.iter().map(result).collect()
    }

    fn report(&self, results: Vec<Value>, out: Output) -> Result<()> {
        let (imported, failed): (Vec<_>, Vec<_>) = results.iter().partition(|result| result["created"].is_boolean());
        let created = imported.iter().filter(|result| result["created"] == true).count();
        let existing = imported.len() - created;
        let whole = json!({
            "dry_run": self.dry_run, "created": created, "existing": existing, "failed": failed.len(), "data": results,
        });
        let shown = out.show(&Reply::of(whole.to_string())?, |_| {
            let columns = "row=place new=created id merchant=merchant_id url events disabled_reason";
            let verb = if self.dry_run { "would be created (dry run)" } else { "created" };
            let counts =
                format!("{created} {verb}, {existing} already there and left unchanged, {} failed", failed.len());
            format!("{}\n\n{counts}", table::<Placed>(&json!(imported), columns))
        });
        for problem in &failed {
            output::note(["place", "code", "detail"].map(|name| text(&problem[name])).join(": "));
        }
        let unsigned =
            imported.iter().filter(|row| row["disabled_reason"] == DisabledReason::RotationRequired.as_str());
        if let unsigned @ 1.. = unsigned.count() {
            output::note(format_args!(
                "Disabled for want of a valid whsec_ secret: {unsigned}. For each, run `hookledger webhook \
                 rotate-secret ID`, give the subscriber the new secret, then run `hookledger webhook activate ID`."
            ));
        }
        ensure!(
            failed.is_empty(),
            "{} of {} rows failed; fix them and import the file again",
            failed.len(),
            results.len()
        );
        shown
    }
}
