//! Whether the service can reach the outside, judged from a sample of the newest deliveries.

use super::Ledger;
use crate::Result;
use hookledger_core::access::{Grant, View};
use hookledger_core::delivery::Delivery;
use hookledger_core::time::Time;
use hookledger_core::webhook::endpoint;
use hookledger_queue::Queue;
use hookledger_store::Window;
use hookledger_wire::overview::{Components, Health, HealthStatus, WebhookOut};
use std::{collections::HashMap, time::Duration};

const SAMPLE_SIZE: usize = 200;
const SAMPLE_AGE: Duration = Duration::from_secs(15 * 60);
const MIN_UNREACHABLE_HOSTS: usize = 3;
/// Anyone may ask for the status, so its answer is reused for this long.
const PUBLIC_CACHE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct RecentHealth(tokio::sync::Mutex<Option<(Time, HealthStatus)>>);

struct Reach {
    hosts: usize,
    unreachable: usize,
}

impl Reach {
    fn status(&self) -> HealthStatus {
        let dominant = self.unreachable >= MIN_UNREACHABLE_HOSTS && self.unreachable * 2 > self.hosts;
        if dominant { HealthStatus::Degraded } else { HealthStatus::Ok }
    }
}

impl Ledger<'_> {
    /// A grant adds the details.
    pub async fn health(&self, by: Option<&Grant<View>>) -> Result<Health> {
        let mut recent = self.public_health.0.lock().await;
        if let Some((_, status)) = recent.filter(|(at, _)| by.is_none() && self.clock.now().since(*at) < PUBLIC_CACHE) {
            return Ok(Health { status, components: None });
        }
        let reach = self.reach().await?;
        let status = reach.status();
        *recent = Some((self.clock.now(), status));
        drop(recent);
        if by.is_none() {
            return Ok(Health { status, components: None });
        }
        let depth = |queue| self.queues.depth(queue);
        let (ingest, delivery, dead_events, dead_wakes) = futures::try_join!(
            depth(Queue::Ingest),
            depth(Queue::Delivery),
            depth(Queue::IngestDeadLetters),
            depth(Queue::WakeDeadLetters)
        )?;
        let webhook_out = WebhookOut {
            status,
            disabled_auto: self.webhook_counts().await?.disabled_auto,
            backlog: ingest.waiting + delivery.waiting,
            in_flight: ingest.in_flight + delivery.in_flight,
            dead_letters: [dead_events, dead_wakes].iter().map(|depth| depth.waiting + depth.in_flight).sum(),
            hosts_seen: reach.hosts,
            hosts_unreachable: reach.unreachable,
        };
        Ok(Health { status, components: Some(Components { webhook_out }) })
    }

    /// Each host counts once, by its latest attempt, so one busy dead endpoint cannot tip it.
    async fn reach(&self) -> Result<Reach> {
        let now = self.clock.now();
        let page = self.store.all_deliveries(Window::during(now - SAMPLE_AGE, now), SAMPLE_SIZE).await?;
        let deliveries = self.store.get_all::<Delivery>(page.keys()).await?;
        let mut attempts: Vec<_> = deliveries.iter().filter_map(|delivery| delivery.history.last()).collect();
        attempts.sort_by_key(|attempt| attempt.ended_at());
        let hosts: HashMap<_, _> =
            attempts.iter().map(|attempt| (endpoint::site(&attempt.url), attempt.outcome)).collect();
        Ok(Reach {
            hosts: hosts.len(),
            unreachable: hosts.values().filter(|outcome| outcome.is_transport_failure()).count(),
        })
    }
}
