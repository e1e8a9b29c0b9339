//! The first page: how deliveries are going, and what needs attention.

use super::chart::{self, Chart};
use crate::extract::Answer;
use crate::pages::frame::Frame;
use crate::pages::visit::{Page, Visit};
use askama::Template;
use futures::future::try_join_all;
use hookledger_core::access::View;
use hookledger_core::attempt::DeliveryStatus;
use hookledger_core::time::{Moment, Time};
use hookledger_core::webhook::DisabledReason;
use hookledger_wire::overview::{Count, HealthStatus, Summary, Unresolved, WebhookOut};
use hookledger_wire::queries::{AnyStatus, DeliveryFilter, Owner, Paging, WebhookFilter};
use hookledger_wire::views::{List, WebhookView};

const DISABLED_SHOWN: usize = 5;
const LEGEND: [DeliveryStatus; 4] =
    [DeliveryStatus::Delivered, DeliveryStatus::RetryScheduled, DeliveryStatus::Failed, DeliveryStatus::Undeliverable];

#[derive(Template)]
#[template(path = "console/dashboard.html")]
struct Dashboard<'a> {
    frame: &'a Frame,
    outcomes: Chart,
    latency: Chart,
    summary: Summary,
    degraded: bool,
    queues: Option<WebhookOut>,
    disabled: List<WebhookView>,
    unresolved: Unresolved,
    rejected: Count,
    legend: Vec<StatusCount>,
}

/// The period's deliveries that have this status now.
struct StatusCount {
    status: DeliveryStatus,
    count: Count,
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
    let rejected = async {
        let Ok(operator) = by.grant() else { return Ok(Count::default()) };
        service.intake().count_rejected(&operator).await
    };
    let ledger = service.ledger();
    let everyone = Owner::default();
    let (summary, health, disabled, unresolved, rejected) = futures::try_join!(
        ledger.summary(by, &query),
        ledger.health(Some(by)),
        ledger.list_webhooks(&reader, &filter, &few),
        ledger.unresolved(&reader, &everyone),
        rejected
    )?;
    let legend = try_join_all(LEGEND.map(|status| count_since(&visit, status, summary.totals.from))).await?;
    Ok(frame.show(Dashboard {
        frame,
        outcomes: Chart::of_outcomes(&summary.outcomes),
        latency: Chart::of_latency(&summary.latency),
        summary,
        degraded: health.status == HealthStatus::Degraded,
        queues: health.components.map(|components| components.webhook_out),
        disabled,
        unresolved,
        rejected,
        legend,
    }))
}

async fn count_since(visit: &Visit<View>, status: DeliveryStatus, from: Time) -> Answer<StatusCount> {
    let from = Some(Moment { first: from, last: from });
    let filter = DeliveryFilter { status: Some(AnyStatus::Delivery(status)), from, ..DeliveryFilter::default() };
    Ok(StatusCount { status, count: visit.service.ledger().count_deliveries(&visit.by.grant()?, &filter).await? })
}
