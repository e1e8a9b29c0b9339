//! The one way to wake a delivery or a job at a given time.

use crate::packer::Packer;
use crate::send::Message;
use crate::{Queue, QueueError, Queues, Result};
use aws_sdk_scheduler::types::{
    ActionAfterCompletion, DeadLetterConfig, FlexibleTimeWindow, FlexibleTimeWindowMode, Target,
};
use futures::{StreamExt, future::BoxFuture, future::join, stream};
use hookledger_core::delivery::Delivery;
use hookledger_core::event::EventKey;
use hookledger_core::id::{DeliveryId, JobId, WebhookId};
use hookledger_core::job::Job;
use hookledger_core::time::{SECOND, Time};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const MAX_SQS_DELAY: Duration = Duration::from_secs(900);
/// Scheduler is never given a time nearer than this, which could be past when the call arrives.
const MIN_SCHEDULE_LEAD: Duration = Duration::from_secs(10);
const SCHEDULER_LATENESS: Duration = Duration::from_secs(59);
const PARALLEL_SCHEDULES: usize = 16;
/// The longest chain of invocations through SQS. Lambda drops one of about 16, so this leaves room for an announcement.
pub const MAX_HOPS: u8 = 12;

/// What a wake-up is for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// With the keys of what a send needs, so that one read fetches it all.
    #[serde(rename = "row")]
    Delivery {
        id: DeliveryId,
        webhook: WebhookId,
        event: EventKey,
    },
    Job(JobId),
}

/// A wake-up: it tells the sender to look at a delivery, or the sweeper to run a job's next step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wake {
    pub subject: Subject,
    pub generation: u32,
    /// How many invocations in a row led to this message.
    pub hops: u8,
    /// It came through Scheduler, and so outside its webhook's fair-queue group.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub scheduled: bool,
    #[serde(skip)]
    at: Time,
    /// The sweeper would notice if it were lost.
    #[serde(skip)]
    watched: bool,
    #[serde(skip)]
    precision: Precision,
    /// Known for a first send, which may then share its message.
    #[serde(skip)]
    payload_bytes: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Precision {
    #[default]
    NeverEarly,
    /// A rate limit's slot, which is wasted when it comes late.
    Punctual,
    /// What is left of a wait after a wake-up came early. Its schedule's name is already used, so SQS is preferred.
    Remainder,
}

impl Wake {
    /// Wakes the delivery's current generation at `at`.
    pub fn delivery(delivery: &Delivery, at: Time) -> Self {
        let subject = Subject::Delivery { id: delivery.id, webhook: delivery.webhook, event: delivery.event.key() };
        let precision = if delivery.slot.is_some() { Precision::Punctual } else { Precision::NeverEarly };
        Self {
            subject,
            generation: delivery.generation,
            hops: 0,
            scheduled: false,
            at,
            watched: delivery.sweep_at.is_some(),
            precision,
            payload_bytes: None,
        }
    }

    /// Wakes a new delivery at once. Since its payload's size is known, it can share a message with others.
    pub fn first_send(delivery: &Delivery, payload_bytes: usize, now: Time) -> Self {
        Self { payload_bytes: Some(payload_bytes), ..Self::delivery(delivery, now) }
    }

    /// Wakes the job for its next step at `at`.
    pub fn job(job: &Job, at: Time) -> Self {
        let (subject, precision) = (Subject::Job(job.id), Precision::Remainder);
        Self {
            subject,
            generation: job.generation,
            hops: 0,
            scheduled: false,
            at,
            watched: true,
            precision,
            payload_bytes: None,
        }
    }

    /// For a delivery whose wake-up came before its time.
    pub fn again(self) -> Self {
        Self { precision: Precision::Remainder, ..self }
    }

    /// The delivery that it wakes, or `None` if it is for a job.
    pub fn delivery_id(&self) -> Option<DeliveryId> {
        match self.subject {
            Subject::Delivery { id, .. } => Some(id),
            Subject::Job(_) => None,
        }
    }

    /// The wake-ups in a message's body, one on each line. A line that is not one is skipped.
    pub fn all_in(body: &str) -> impl Iterator<Item = Self> {
        body.lines().filter_map(|line| serde_json::from_str(line).ok())
    }

    fn body(&self) -> String {
        serde_json::to_string(self).expect("a wake-up is plain data")
    }

    /// The time to give Scheduler, or `None` for an SQS delay.
    fn schedule_time(&self, max_delay: Duration, now: Time) -> Option<Time> {
        let earliest = now + MIN_SCHEDULE_LEAD;
        let (at, longest_delay) = match self.precision {
            Precision::NeverEarly => (self.at, max_delay),
            Precision::Punctual => (self.at - SCHEDULER_LATENESS, max_delay),
            Precision::Remainder => (self.at, MAX_SQS_DELAY),
        };
        let too_long = self.at.since(now) > longest_delay && at >= earliest;
        (too_long || self.watched && self.hops > MAX_HOPS).then(|| at.max(earliest).ceil(SECOND))
    }
}

impl Queues {
    /// Sends or schedules each wake-up, and returns a result for each, in order. `hops` is the length of the chain of
    /// invocations that the caller is part of.
    pub async fn wake(&self, wakes: &[Wake], hops: u8, now: Time) -> Vec<Result<()>> {
        if wakes.is_empty() {
            return Vec::new();
        }
        let (mut deliveries, mut jobs, mut schedules) = (Packer::default(), Packer::default(), Vec::new());
        for (at, wake) in wakes.iter().map(|wake| Wake { hops: hops.saturating_add(1), ..*wake }).enumerate() {
            let delay_seconds = wake.at.since(now).as_millis().div_ceil(1000) as i32;
            let message = |group| Message { body: wake.body(), delay_seconds, group };
            match (wake.subject, wake.schedule_time(self.settings.max_delay, now)) {
                (Subject::Delivery { webhook, .. }, None) => {
                    deliveries.add(at, message(Some(webhook.to_string())), wake.payload_bytes)
                }
                (Subject::Delivery { id, .. }, Some(time)) => {
                    schedules.push(async move { (at, self.schedule(id, wake, time).await) })
                }
                // A step needs one more hop for the deliveries that it queues.
                (Subject::Job(_), None) if wake.hops < MAX_HOPS => jobs.add(at, message(None), None),
                // The next sweep starts a new chain for the job, as soon as Scheduler would.
                (Subject::Job(_), _) => {}
            }
        }
        let mut results = vec![Ok(()); wakes.len()];
        let queued = async {
            let mut outcomes = Vec::new();
            for (queue, packer) in [(Queue::Delivery, deliveries), (Queue::Jobs, jobs)] {
                let sent = self.send(queue, &packer.messages).await;
                outcomes.extend(packer.places.into_iter().map(|(at, message)| (at, sent[message].clone())));
            }
            outcomes
        };
        let (queued, scheduled) =
            join(queued, stream::iter(schedules).buffered(PARALLEL_SCHEDULES).collect::<Vec<_>>()).await;
        for (at, result) in queued.into_iter().chain(scheduled) {
            results[at] = result;
        }
        results
    }

    /// Has Scheduler send the wake-up at `time`. A schedule that already exists counts as a success.
    fn schedule(&self, delivery: DeliveryId, wake: Wake, time: Time) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let settings = &self.settings;
            // One name for each delivery and generation makes a repeated call a conflict, not a second schedule.
            let name = match wake.precision {
                Precision::Remainder => format!("{delivery}-{}-{}", wake.generation, time.seconds()),
                _ => format!("{delivery}-{}", wake.generation),
            };
            let target = Target::builder()
                .arn(&settings.delivery_arn)
                .role_arn(&settings.scheduler_role_arn)
                .input(Wake { hops: 0, scheduled: true, ..wake }.body())
                .dead_letter_config(DeadLetterConfig::builder().arn(&settings.wake_dead_letters_arn).build());
            let window = FlexibleTimeWindow::builder().mode(FlexibleTimeWindowMode::Off);
            let request = self
                .scheduler
                .get_or_init(|| aws_sdk_scheduler::Client::new(&self.config))
                .create_schedule()
                .name(name)
                .group_name(&settings.schedule_group)
                .schedule_expression(time.format("at(%Y-%m-%dT%H:%M:%S)"))
                .flexible_time_window(window.build().expect("it has a mode"))
                .action_after_completion(ActionAfterCompletion::Delete)
                .target(target.build().expect("it has a queue and a role"));
            match request.send().await {
                Err(error) if !error.as_service_error().is_some_and(|error| error.is_conflict_exception()) => {
                    Err(QueueError::new("Scheduler", error))
                }
                _ => Ok(()),
            }
        })
    }
}
