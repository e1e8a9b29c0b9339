//! `hookledger search`, `summary` and `health`.

use super::{dispatch, webhook};
use crate::api::{Api, Extent, NO_QUERY};
use crate::output::{Output, details, member, plain, table};
use anyhow::{Result, ensure};
use hookledger_wire::overview::{
    self, ClassCount, Health, HealthStatus, LatencyBucket, Outcomes, WebhookCounts, WebhookOut,
};
use hookledger_wire::queries::{SearchQuery, SummaryQuery};
use hookledger_wire::views::{EventSummary, SearchHit, SearchResult, WebhookView};
use serde_json::json;

const EVENT_COLUMNS: &str = "id merchant=merchant_id event request_id session_id created_at";

#[derive(clap::Args)]
pub struct Search {
    /// A session, request, delivery, attempt, webhook or merchant id. With --merchant, also an event id
    #[arg(value_name = "TERM")]
    q: String,
    /// Only this merchant's
    #[arg(long = "merchant", alias = "merchant-id")]
    merchant_id: Option<String>,
    #[command(flatten)]
    extent: Extent,
}

impl Search {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        let reply =
            api.list("/search", &SearchQuery { q: self.q, merchant_id: self.merchant_id }, &self.extent).await?;
        out.show(&reply, |found| {
            let part = |name| member::<SearchResult>(found, name);
            let sections = [
                ("Webhooks", "webhooks", table::<WebhookView>(part("webhooks"), webhook::COLUMNS)),
                ("Events", "events", table::<EventSummary>(part("events"), EVENT_COLUMNS)),
                ("Deliveries", "data", table::<SearchHit>(part("data"), dispatch::LEDGER_COLUMNS)),
            ];
            let filled = sections.into_iter().filter(|(_, name, _)| !found[name][0].is_null());
            let tables = filled.map(|(title, _, table)| format!("{title}\n{table}"));
            let explanation = part("explanation").as_str().map(plain);
            let tables = tables.reduce(|all, next| format!("{all}\n\n{next}")).unwrap_or("Nothing found.".into());
            explanation.map_or_else(|| tables.clone(), |explanation| format!("{tables}\n\n{explanation}"))
        })?;
        out.note_more(&reply);
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Summary {
    /// How far back to count, up to 168. Default 24
    #[arg(long)]
    hours: Option<u32>,
}

impl Summary {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        out.show(&api.get("/summary", &SummaryQuery { hours: self.hours }).await?, |summary| {
            let part = |name| member::<overview::Summary>(summary, name);
            format!(
                "Webhooks\n{}\n\nAttempts\n{}\n\nTop failure classes\n{}\n\nLatency\n{}",
                details::<WebhookCounts>(
                    part("webhooks"),
                    "total active disabled_auto disabled_manual rotation_required"
                ),
                details::<Outcomes>(part("totals"), "since=from delivered retry_scheduled failed undeliverable"),
                table::<ClassCount>(part("top_failure_classes"), "class=error_class count"),
                table::<LatencyBucket>(part("latency"), "up_to_ms count"),
            )
        })
    }
}

pub async fn health(api: &Api, out: Output) -> Result<()> {
    let reply = api.get("/health", NO_QUERY).await?;
    let Health { status, components } = reply.view()?;
    let shown = out.show(&reply, |health| {
        let fields = "status disabled_auto backlog in_flight dead_letters hosts_seen hosts_unreachable";
        details::<WebhookOut>(&components.map_or(health.clone(), |all| json!(all.webhook_out)), fields)
    });
    ensure!(status == HealthStatus::Ok, "the service is {status}");
    shown
}
