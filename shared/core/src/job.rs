//! Work too long for one request. A job advances in short steps, and any step may be repeated.

use crate::access::Actor;
use crate::breaker::THRESHOLD;
use crate::dispatch::{Dispatch, State};
use crate::id::{DispatchId, JobId, Uid, WebhookId};
use crate::replay_policy::Reason;
use crate::time::Time;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

pub const DEFAULT_RATE: u32 = 50;
pub const MAX_RATE: u32 = 10_000;
/// How far ahead a step queues sends. A cancelled job can still send for this long.
pub const HORIZON: Duration = Duration::from_secs(6);
const MAX_PAGE: usize = 200;

crate::named_enum! {
    pub enum JobKind {
        /// Replays a webhook's failed rows, and sends the events that it missed.
        Recover = "recover",
        /// Activates and recovers every webhook that was disabled automatically.
        Reactivate = "reactivate",
        /// Wakes the rows that wait under a rate limit that has since changed.
        Release = "release",
    }
}

crate::named_enum! {
    pub enum JobStatus {
        Running = "running",
        Done = "done",
        Stopped = "stopped",
    }
}

crate::named_enum! {
    pub enum StopReason {
        Cancelled = "cancelled",
        ConsecutiveFailures = "consecutive_failures",
        WebhookDisabled = "webhook_disabled",
    }
}

/// What an operator asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub kind: JobKind,
    pub webhook: Option<WebhookId>,
    pub since: Time,
    pub until: Time,
    pub reason: Reason,
    pub rate_per_second: u32,
    pub dry_run: bool,
}

impl Plan {
    /// Everything up to `now`, at the default rate.
    pub fn new(kind: JobKind, webhook: Option<WebhookId>, now: Time) -> Self {
        let (since, reason) = (Time::default(), Reason::default());
        Self { kind, webhook, since, until: now, reason, rate_per_second: DEFAULT_RATE, dry_run: false }
    }
}

/// How the deliveries that a job queued stood after its attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Results {
    pub delivered: u64,
    /// The attempt failed, and an automatic retry was scheduled.
    pub retrying: u64,
    /// The attempt failed, and no retry follows.
    pub failed: u64,
    /// They were left waiting for their turn under a rate limit.
    pub waiting: u64,
    /// For a reactivation: the webhooks whose recovery stopped early.
    pub recoveries_stopped: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub plan: Plan,
    pub actor: Actor,
    pub merchant_id: Option<String>,
    pub status: JobStatus,
    pub stop_reason: Option<StopReason>,
    /// Everything up to here is done.
    pub cursor: Option<Uid>,
    /// The page being worked on. It is saved first, so that a repeated step counts the same rows.
    pub page: Vec<Uid>,
    /// The rows queued last, whose results tell whether to go on.
    pub watched: Vec<DispatchId>,
    /// Microseconds since 1970 at which the next send is due.
    pub pace_micros: u64,
    pub replayed: u64,
    pub backfilled: u64,
    pub activated: u64,
    pub skipped: BTreeMap<String, u64>,
    #[serde(default)]
    pub results: Results,
    /// Rises with each step, which makes earlier wake-ups stale.
    pub generation: u32,
    /// It has ended, and `recover.finished` has yet to be published.
    pub owes_announcement: bool,
    pub updated_at: Time,
    pub expires_at: Time,
}

impl Job {
    pub fn new(id: JobId, plan: Plan, actor: Actor, merchant_id: Option<String>, now: Time, expires_at: Time) -> Self {
        Self {
            id,
            plan,
            actor,
            merchant_id,
            status: JobStatus::Running,
            stop_reason: None,
            cursor: None,
            page: Vec::new(),
            watched: Vec::new(),
            pace_micros: 0,
            replayed: 0,
            backfilled: 0,
            activated: 0,
            skipped: BTreeMap::new(),
            results: Results::default(),
            generation: 0,
            owes_announcement: false,
            updated_at: now,
            expires_at,
        }
    }

    pub fn is_running(&self) -> bool {
        self.status == JobStatus::Running
    }

    pub fn has_work_left(&self) -> bool {
        self.is_running() || self.owes_announcement
    }

    pub fn end(&mut self, stop_reason: Option<StopReason>) {
        if self.is_running() {
            self.status = if stop_reason.is_some() { JobStatus::Stopped } else { JobStatus::Done };
            self.stop_reason = stop_reason;
            self.owes_announcement = self.plan.kind == JobKind::Recover && !self.plan.dry_run;
        }
    }

    pub fn next_send_at(&self) -> Time {
        Time::from_millis(self.pace_micros / 1000)
    }

    /// How many more rows a step that began at `began` may queue.
    pub fn allowance(&self, began: Time) -> usize {
        if self.plan.dry_run || self.plan.kind != JobKind::Recover {
            return MAX_PAGE;
        }
        let room = (began + HORIZON).since(self.next_send_at().max(began));
        ((room.as_millis() as usize * self.plan.rate_per_second as usize) / 1000).min(MAX_PAGE)
    }

    /// Takes the next send time for a queued row. Time that was lost is not made up for.
    pub fn pace(&mut self, row: DispatchId, now: Time) -> Time {
        self.pace_micros = self.pace_micros.max(now.millis() * 1000);
        let at = self.next_send_at();
        self.pace_micros += 1_000_000 / u64::from(self.plan.rate_per_second);
        self.watched.push(row);
        self.watched.drain(..self.watched.len().saturating_sub(THRESHOLD));
        at
    }

    /// Takes over the counts of a copy that worked through the page. The job may have been cancelled meanwhile.
    pub fn close_page(&mut self, done: &Self) {
        (self.cursor, self.page) = (done.page.last().copied(), Vec::new());
        (self.replayed, self.backfilled, self.activated) = (done.replayed, done.backfilled, done.activated);
        (self.skipped, self.watched, self.pace_micros) = (done.skipped.clone(), done.watched.clone(), done.pace_micros);
    }

    pub fn skip(&mut self, why: &str) {
        *self.skipped.entry(why.to_owned()).or_default() += 1;
    }
}

/// What the rows queued last say about the endpoint.
#[derive(Debug, PartialEq)]
pub enum Outlook {
    Working,
    /// Only this many more may be tried before one is delivered.
    Unproven(usize),
    Failing,
}

pub fn outlook(watched: &[&Dispatch]) -> Outlook {
    let since_success = watched.rsplit(|row| row.state == State::Delivered).next().unwrap_or_default();
    match since_success.iter().filter(|row| row.last_error.is_some()).count() {
        0 if since_success.len() < watched.len() => Outlook::Working,
        THRESHOLD.. => Outlook::Failing,
        _ => Outlook::Unproven(THRESHOLD - since_success.len()),
    }
}

/// A page that a job has worked through, kept so that its results can be counted once they are in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobPage {
    pub job: JobId,
    pub number: u32,
    pub ids: Vec<Uid>,
    pub expires_at: Time,
}
