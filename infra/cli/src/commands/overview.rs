//! `hookledger search`, `summary` and `health`.

use super::{dispatch, webhook};
use crate::api::{Api, Extent, NO_QUERY};
use crate::output::{Output, cell, details, plain, table};
use anyhow::{Result, ensure};
use serde::Serialize;

#[derive(clap::Args, Serialize)]
pub struct Search {
    /// A session, request, delivery, attempt, webhook or merchant id. With --merchant, also an event id
    #[arg(value_name = "TERM")]
    q: String,
    /// Only this merchant's
    #[arg(long = "merchant", alias = "merchant-id")]
    merchant_id: Option<String>,
    #[command(flatten)]
    #[serde(skip)]
    extent: Extent,
}

impl Search {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        let reply = api.list("/search", &self, &self.extent).await?;
        out.show(&reply, |found| {
            let sections = [
                ("Webhooks", "webhooks", webhook::COLUMNS),
                ("Events", "events", "id merchant=merchant_id event request_id session_id created_at"),
                ("Deliveries", "data", dispatch::LEDGER_COLUMNS),
            ];
            let filled = sections.into_iter().filter(|(_, name, _)| !found[name][0].is_null());
            let tables = filled.map(|(title, name, columns)| format!("{title}\n{}", table(&found[name], columns)));
            let explanation = found["explanation"].as_str().map(plain);
            let tables = tables.reduce(|all, next| format!("{all}\n\n{next}")).unwrap_or("Nothing found.".into());
            explanation.map_or_else(|| tables.clone(), |explanation| format!("{tables}\n\n{explanation}"))
        })?;
        out.note_more(&reply);
        Ok(())
    }
}

#[derive(clap::Args, Serialize)]
pub struct Summary {
    /// How far back to count, up to 168. Default 24
    #[arg(long)]
    hours: Option<u32>,
}

impl Summary {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        out.show(&api.get("/summary", &self).await?, |summary| {
            format!(
                "Webhooks\n{}\n\nAttempts\n{}\n\nTop failure classes\n{}\n\nLatency\n{}",
                details(&summary["webhooks"], "total active disabled_auto disabled_manual rotation_required"),
                details(&summary["totals"], "since=from delivered retry_scheduled failed undeliverable"),
                table(&summary["top_failure_classes"], "class=error_class count"),
                table(&summary["latency"], "up_to_ms count"),
            )
        })
    }
}

pub async fn health(api: &Api, out: Output) -> Result<()> {
    let reply = api.get("/health", NO_QUERY).await?;
    let shown = out.show(&reply, |health| {
        let fields = "status disabled_auto backlog in_flight dead_letters hosts_seen hosts_unreachable";
        details(health.pointer("/components/webhook-out").unwrap_or(health), fields)
    });
    ensure!(reply.value["status"] == "ok", "the service is {}", cell(&reply.value["status"]));
    shown
}
