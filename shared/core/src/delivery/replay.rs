//! When an operator may send a delivery again.

use crate::access::Actor;
use crate::audit::{Action, AuditEntry};
use crate::delivery::{Delivery, State};
use crate::id::{ApprovalId, JobId};
use crate::time::{DAY, Time};
use crate::webhook::Webhook;

/// Replays of one delivery in a rolling day, without approval.
pub const DAILY_CAP: usize = 3;
/// How long an approval can be spent after it was given.
pub const APPROVAL_LIFE: std::time::Duration = DAY;
const MAX_OPEN_APPROVALS: usize = 20;
const MAX_JOBS: usize = 8;

crate::named_enum! {
    /// Why an operator asks for a replay.
    #[derive(Default)]
    pub enum Reason {
        EndpointFixed = "endpoint_fixed",
        SecretRotated = "secret_rotated",
        TransientOutage = "transient_outage",
        /// The only reason that does not claim that something was fixed.
        #[default]
        SupportReplay = "support_replay",
    }
}

crate::named_enum! {
    /// Why a delivery may not be replayed now.
    pub enum Refusal {
        EventExpired = "event_expired",
        WebhookDisabled = "webhook_disabled",
        InProgress = "delivery_in_progress",
        AlreadyDelivered = "already_delivered",
        RetryScheduled = "retry_already_scheduled",
        Limit = "manual_retry_limit",
        StillFailing = "endpoint_still_failing",
    }
}

impl Refusal {
    /// Sentences for the operator: what stands in the way, and how to get past it.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::EventExpired => "The event is past its retention, so its payload is gone. Publish it with a new id.",
            Self::WebhookDisabled => {
                "The webhook is disabled or deleted. Fix the endpoint, test it and activate it first."
            }
            Self::InProgress => "This delivery is already queued or being sent. Wait for its result.",
            Self::AlreadyDelivered => {
                "This was delivered, so the subscriber would see it twice. Set `confirm_duplicate` to send it anyway."
            }
            Self::RetryScheduled => "An automatic retry is scheduled. Set `confirm_early` to send now instead.",
            Self::Limit => {
                "This delivery was replayed 3 times in the past 24 hours. Another needs the `approval_id` of an \
                 unspent approval from an incident owner."
            }
            Self::StillFailing => {
                "The last replay failed like the attempt before it, and nothing shows a fix. Send a passing test, \
                 or attest one with the `reason` endpoint_fixed, secret_rotated or transient_outage."
            }
        }
    }
}

/// An operator's request to send a delivery again.
#[derive(Clone, Debug, Default)]
pub struct Replay {
    pub reason: Reason,
    pub note: Option<String>,
    pub incident_id: Option<String>,
    pub trigger_source: String,
    pub confirm_duplicate: bool,
    pub confirm_early: bool,
    pub approval_id: Option<ApprovalId>,
    pub job_id: Option<JobId>,
}

impl Delivery {
    /// How many more replays [`DAILY_CAP`] allows now without an approval.
    pub fn replays_left(&self, now: Time) -> usize {
        DAILY_CAP.saturating_sub(self.manual.recent.iter().filter(|at| **at + DAY > now).count())
    }

    /// The approvals that are neither spent nor expired, newest first.
    pub fn open_approvals(&self, now: Time) -> impl Iterator<Item = ApprovalId> {
        self.manual.approvals.iter().filter(move |(_, expires_at)| *expires_at > now).map(|(id, _)| *id)
    }

    /// Allows one replay beyond the daily cap, within [`APPROVAL_LIFE`].
    pub fn approve(&mut self, id: ApprovalId, now: Time) {
        let approvals = &mut self.manual.approvals;
        approvals.retain(|(known, expires_at)| *known != id && *expires_at > now);
        approvals.insert(0, (id, now + APPROVAL_LIFE));
        approvals.truncate(MAX_OPEN_APPROVALS);
    }

    /// The refusal that no confirmation, reason or approval gets past.
    pub fn bar_to_replay(&self, webhook: Option<&Webhook>, now: Time) -> Option<Refusal> {
        match self.state {
            _ if self.is_expired(now) => Some(Refusal::EventExpired),
            _ if !webhook.is_some_and(Webhook::is_active) => Some(Refusal::WebhookDisabled),
            State::Missed | State::Pending | State::Delivering(_) => Some(Refusal::InProgress),
            _ => None,
        }
    }

    /// Whether a replay would take the place of a scheduled retry.
    pub fn replay_is_early(&self, now: Time) -> bool {
        self.next_retry_at().is_some_and(|at| at > now)
    }

    /// The first rule that `replay` breaks, or `None` if it may go ahead.
    pub fn refusal(&self, replay: &Replay, webhook: Option<&Webhook>, now: Time) -> Option<Refusal> {
        let approved = self.open_approvals(now).any(|id| Some(id) == replay.approval_id);
        let fixed_since = |at| webhook.is_some_and(|webhook| webhook.breaker.fixed_since(at));
        let still_failing = self.manual.failed_alike_at.is_some_and(|at| !fixed_since(at));
        match self.bar_to_replay(webhook, now) {
            Some(bar) => Some(bar),
            // Whatever became of later replays, the subscriber has it.
            _ if self.delivered_at.is_some() && !replay.confirm_duplicate => Some(Refusal::AlreadyDelivered),
            _ if self.replay_is_early(now) && !replay.confirm_early => Some(Refusal::RetryScheduled),
            _ if self.replays_left(now) == 0 && !approved => Some(Refusal::Limit),
            _ if still_failing && replay.reason == Reason::SupportReplay => Some(Refusal::StillFailing),
            _ => None,
        }
    }

    /// Queues the delivery again, and returns the audit entry that must be written with it.
    pub fn replay(
        &mut self,
        replay: &Replay,
        actor: &Actor,
        webhook: Option<&Webhook>,
        now: Time,
    ) -> Result<AuditEntry, Refusal> {
        if let Some(refusal) = self.refusal(replay, webhook, now) {
            return Err(refusal);
        }
        let spent = replay.approval_id.filter(|_| self.replays_left(now) == 0);
        let entry = AuditEntry {
            attempt_id: Some(self.attempt_id(self.attempts + 1)),
            trigger_source: Some(replay.trigger_source.clone()),
            reason: Some(replay.reason.to_string()),
            note: replay.note.clone(),
            incident_id: replay.incident_id.clone(),
            approval_id: spent,
            job_id: replay.job_id,
            before_status: Some(self.delivery_status()),
            after_status: Some(crate::attempt::DeliveryStatus::Queued),
            manual_retry_count_before: Some(self.manual.replays),
            manual_retry_count_after: Some(self.manual.replays + 1),
            ..AuditEntry::about_delivery(Action::RetryRequested, actor, self, now)
        };
        let manual = &mut self.manual;
        manual.approvals.retain(|(id, _)| Some(*id) != spent);
        manual.replays += 1;
        manual.recent.insert(0, now);
        manual.recent.truncate(DAILY_CAP);
        manual.open = Some(Box::new(entry.clone()));
        if let Some(job) = replay.job_id {
            self.note_job(job, false);
        }
        self.requeue(now);
        Ok(entry)
    }

    /// Turns the marker of a missed event into a first send.
    pub fn backfill(&mut self, job: JobId, now: Time) {
        self.note_job(job, true);
        self.requeue(now);
    }

    /// Whether that job queued the delivery, and if so, whether as a missed event.
    pub fn queued_by(&self, job: JobId) -> Option<bool> {
        self.manual.jobs.iter().find(|(id, _)| *id == job).map(|(_, missed)| *missed)
    }

    /// Remembers several jobs, so that an interrupted one still finds its id after others have queued the delivery.
    fn note_job(&mut self, job: JobId, missed: bool) {
        self.manual.jobs.insert(0, (job, missed));
        self.manual.jobs.truncate(MAX_JOBS);
    }

    fn requeue(&mut self, now: Time) {
        (self.state, self.last_error, self.slot) = (State::Pending, None, None);
        self.rearm(now, now);
    }
}
