//! The first page: how deliveries are going, and what needs attention.

use super::chart::{self, Chart};
use crate::pages::frame::Frame;
use crate::pages::visit::{Page, Visit};
use askama::Template;
use hookledger_core::access::View;
use hookledger_core::webhook::DisabledReason;
use hookledger_wire::overview::{HealthStatus, Summary, WebhookOut};
use hookledger_wire::queries::{Paging, WebhookFilter};
use hookledger_wire::views::WebhookView;

const DISABLED_SHOWN: usize = 5;

#[derive(Template)]
#[template(path = "console/dashboard.html")]
struct Dashboard<'a> {
    frame: &'a Frame,
    outcomes: Chart,
    latency: Chart,
    summary: Summary,
    degraded: bool,
    queues: Option<WebhookOut>,
    disabled: Vec<WebhookView>,
    has_rejected: bool,
}

impl Dashboard<'_> {
    fn totals(&self) -> [(&'static str, u64); 4] {
        chart::series(&self.summary.totals)
    }

    fn attempts(&self) -> u64 {
        self.totals().iter().map(|(_, count)| count).sum()
    }

    /// Rounded down, so that 100% means no failure at all.
    fn success_rate(&self) -> String {
        let permille = (self.summary.totals.delivered * 1000).checked_div(self.attempts());
        permille.map_or("–".into(), |permille| format!("{}.{}%", permille / 10, permille % 10))
    }

    fn dead_letters(&self) -> u64 {
        self.queues.as_ref().map_or(0, |queues| queues.dead_letters)
    }
}

pub async fn show(visit: Visit<View>) -> Page {
    let Visit { service, by, frame, .. } = &visit;
    let (query, reader, few) = (frame.form.parse()?, by.grant()?, Paging::first(DISABLED_SHOWN));
    let filter = WebhookFilter { disabled_reason: Some(DisabledReason::ConsecutiveFailures), ..Default::default() };
    let has_rejected = async {
        let Ok(operator) = by.grant() else { return Ok(false) };
        Ok(!service.list_rejected(&operator, &Paging::first(1)).await?.data.is_empty())
    };
    let (summary, health, disabled, has_rejected) = futures::try_join!(
        service.summary(by, &query),
        service.health(Some(by)),
        service.list_webhooks(&reader, &filter, &few),
        has_rejected
    )?;
    Ok(frame.show(Dashboard {
        frame,
        outcomes: Chart::of_outcomes(&summary.outcomes),
        latency: Chart::of_latency(&summary.latency),
        summary,
        degraded: health.status == HealthStatus::Degraded,
        queues: health.components.map(|components| components.webhook_out),
        disabled: disabled.data,
        has_rejected,
    }))
}
