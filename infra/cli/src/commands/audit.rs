//! `hookledger audit`.

use super::{Owner, Scope};
use crate::api::{Api, Extent};
use crate::exit::Failure;
use crate::output::{self, Output};
use anyhow::Result;
use hookledger_core::audit::{Action, AuditEntry};
use hookledger_core::id::DeliveryId;
use hookledger_wire::queries::AuditFilter;
use serde_json::Value;
use std::io::{self, Write};
use std::{fs::File, path::PathBuf};

pub const COLUMNS: &str = "created_at action operator=operator_id merchant=merchant_id webhook=webhook_id \
                           delivery=delivery_id reason after=after_status detail";
const EXPORTED: &str = "id created_at action operator_id operator_role operator_key_id merchant_id webhook_id \
                        delivery_id attempt_id trigger_source reason note incident_id approval_id job_id before_status \
                        after_status manual_retry_count_before manual_retry_count_after response_code latency_ms \
                        detail forensics";

#[derive(clap::Subcommand)]
pub enum Command {
    /// List entries, newest first
    List {
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        extent: Extent,
    },
    /// Write every matching entry as CSV
    Export(Export),
}

#[derive(clap::Args)]
pub struct Filter {
    #[command(flatten)]
    scope: Scope,
    /// Only this delivery's
    #[arg(long = "delivery", aliases = ["delivery-id", "dispatch"])]
    delivery_id: Option<DeliveryId>,
    /// Such as manual_retry.completed or webhook.updated
    #[arg(long)]
    action: Option<Action>,
    /// The name of the key that acted
    #[arg(long = "operator", alias = "operator-id")]
    operator_id: Option<String>,
}

impl Filter {
    fn query(self) -> AuditFilter {
        let Self { scope, delivery_id, action, operator_id } = self;
        let Scope { owner: Owner { webhook_id, merchant_id }, from, to } = scope;
        AuditFilter { delivery_id, webhook_id, merchant_id, action, operator_id, from, to }
    }
}

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    filter: Filter,
    /// Default: standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Start with a byte order mark, which Excel needs to read UTF-8
    #[arg(long)]
    bom: bool,
}

impl Command {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        match self {
            Self::List { filter, extent } => {
                out.list::<AuditEntry>(&api.list("/audit", &filter.query(), &extent).await?, COLUMNS)
            }
            Self::Export(_) if out.json => {
                Err(Failure::usage("export writes CSV; for JSON use `audit list --all --json`"))
            }
            Self::Export(export) => export.run(api).await,
        }
    }
}

impl Export {
    async fn run(self, api: &Api) -> Result<()> {
        let (filter, columns) = (self.filter.query(), output::labelled::<AuditEntry>(EXPORTED));
        let fetch = async |cursor: Option<&str>| {
            api.retrying(async || api.page("/audit", &filter, usize::MAX, cursor).await).await
        };
        // Fetched first, so that a refusal leaves an earlier export as it is.
        let mut page = fetch(None).await?;
        let mut sink: Box<dyn Write> = match &self.output {
            Some(path) => Box::new(
                File::create(path)
                    .map_err(|why| Failure::usage(format_args!("cannot write {}: {why}", path.display())))?,
            ),
            None => Box::new(io::stdout()),
        };
        let mut csv = writer(if self.bom { "\u{feff}".into() } else { Vec::new() });
        csv.write_record(columns.iter().map(|(label, _)| label))?;
        loop {
            for entry in &page.data {
                let entry: Value = serde_json::from_str(entry.get())?;
                csv.write_record(columns.iter().map(|(_, name)| inert(&output::text(&entry[name]))))?;
            }
            sink.write_all(&csv.into_inner()?)?;
            let Some(cursor) = page.next_cursor else { return Ok(sink.flush()?) };
            (page, csv) = (fetch(Some(&cursor)).await?, writer(Vec::new()));
        }
    }
}

/// All text is quoted, so that a spreadsheet that also splits at semicolons starts no cell inside it.
fn writer(start: Vec<u8>) -> csv::Writer<Vec<u8>> {
    csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(start)
}

/// A leading apostrophe makes a spreadsheet show a formula instead of running it.
fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let lines: Vec<_> = text.lines().map(output::plain).collect();
    format!("{}{}", if is_formula { "'" } else { "" }, lines.join("\n"))
}
