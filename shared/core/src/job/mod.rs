//! Work too long for one request. A job advances in short steps, and any step may be repeated.
//!
//! - A **page** is the deliveries or webhooks that it works on next. It is saved first, so a repeat takes the same
//!   ones.
//! - Its **pace** is the time at which its next send is due.
//!
//! It uses `delivery` and `webhook`.

mod recovery;
mod results;

pub use recovery::{Outlook, Pass, Selection, outlook};
pub use results::{JobPage, Results};

use crate::access::Actor;
use crate::attempt::ErrorClass;
use crate::delivery::replay::Reason;
use crate::id::{DeliveryId, JobId, Uid, WebhookId};
use crate::outbox::Outbox;
use crate::time::{SECOND, Time};
use crate::webhook::breaker::{Outage, THRESHOLD};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

/// Sends per second, for a job that names no rate.
pub const DEFAULT_RATE: u32 = 50;
/// The most sends per second that a job may ask for.
pub const MAX_RATE: u32 = 10_000;
/// How far ahead a step queues sends. A cancelled job can still send for this long.
pub const HORIZON: Duration = Duration::from_secs(6);
/// The most deliveries or webhooks in one page.
pub const MAX_PAGE: usize = 200;

crate::named_enum! {
    /// The work that a job does.
    pub enum JobKind {
        /// Replays a webhook's failed deliveries, and sends the events that it missed.
        Recover = "recover",
        /// Activates and recovers every webhook that was disabled automatically.
        Reactivate = "reactivate",
        /// Wakes the deliveries that wait under a rate limit that has since changed.
        Release = "release",
    }
}

crate::named_enum! {
    /// Whether a job is running, ran to its end, or stopped for a [`StopReason`].
    pub enum JobStatus {
        Running = "running",
        Done = "done",
        Stopped = "stopped",
    }
}

crate::named_enum! {
    /// Why a job ended as stopped, and not as done.
    pub enum StopReason {
        Cancelled = "cancelled",
        ConsecutiveFailures = "consecutive_failures",
        WebhookDisabled = "webhook_disabled",
        /// For a reactivation: some of its webhooks' recoveries stopped early.
        RecoveriesStopped = "recoveries_stopped",
    }
}

/// A recovery has ended, and `recover.finished` has yet to be published.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finished;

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
    /// The webhook's latest outage, whose deliveries go first.
    #[serde(default)]
    pub outage: Option<Outage>,
    /// Set by a reactivation to its `since`. Then only the outage's deliveries go.
    #[serde(default)]
    pub outage_only_since: Option<Time>,
    /// The reactivation that started it. Cancelling that one cancels this one.
    #[serde(default)]
    pub parent: Option<JobId>,
}

impl Plan {
    /// Everything up to `now`, at the default rate.
    pub fn new(kind: JobKind, webhook: Option<WebhookId>, now: Time) -> Self {
        let (since, reason) = (Time::default(), Reason::default());
        Self {
            kind,
            webhook,
            since,
            until: now,
            reason,
            rate_per_second: DEFAULT_RATE,
            dry_run: false,
            outage: None,
            outage_only_since: None,
            parent: None,
        }
    }
}

/// A job as it is stored between steps: its plan, its place and its counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub plan: Plan,
    pub actor: Actor,
    pub merchant_id: Option<String>,
    pub status: JobStatus,
    pub stop_reason: Option<StopReason>,
    #[serde(default)]
    pub pass: Pass,
    /// The kinds of failure that came back twenty times in a row. No more deliveries that failed so are tried.
    #[serde(default)]
    pub given_up: Vec<ErrorClass>,
    /// How many pages it has worked through, and of how many the results are counted.
    #[serde(default)]
    pub pages_done: u32,
    #[serde(default)]
    pub pages_counted: u32,
    /// Everything up to here has been looked at, in this pass.
    pub cursor: Option<Uid>,
    /// The page being worked on. It is saved first, so that a repeated step counts the same deliveries.
    pub page: Vec<Uid>,
    /// The deliveries queued last, whose results tell whether to go on.
    pub watched: Vec<DeliveryId>,
    /// Microseconds since 1970 at which the next send is due.
    pub pace_micros: u64,
    pub replayed: u64,
    /// How many missed events it has queued.
    pub backfilled: u64,
    pub activated: u64,
    pub skipped: BTreeMap<String, u64>,
    #[serde(default)]
    pub results: Results,
    /// Rises with each step, which makes earlier wake-ups stale.
    pub generation: u32,
    #[serde(rename = "owes_announcement", with = "crate::outbox::as_flag")]
    pub outbox: Outbox<Finished>,
    pub updated_at: Time,
    pub expires_at: Time,
}

impl Job {
    /// A running job that has done nothing yet.
    pub fn new(id: JobId, plan: Plan, actor: Actor, merchant_id: Option<String>, now: Time, expires_at: Time) -> Self {
        Self {
            id,
            plan,
            actor,
            merchant_id,
            status: JobStatus::Running,
            stop_reason: None,
            pass: Pass::default(),
            given_up: Vec::new(),
            pages_done: 0,
            pages_counted: 0,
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
            outbox: Outbox::default(),
            updated_at: now,
            expires_at,
        }
    }

    /// Whether it has not ended. One that has may still have work left: see [`Self::has_work_left`].
    pub fn is_running(&self) -> bool {
        self.status == JobStatus::Running
    }

    /// Whether it needs another step: to go on, to count results, or to announce its end.
    pub fn has_work_left(&self) -> bool {
        self.is_running() || self.awaits_results() || !self.outbox.is_empty()
    }

    /// Whether a page is still open, or has results that are not counted yet.
    pub fn awaits_results(&self) -> bool {
        !self.page.is_empty() || self.pages_counted < self.pages_done
    }

    /// Sets its first send for a second after `start`, which gives the indexes time to show the latest deliveries.
    pub fn starting_at(self, start: Time) -> Self {
        Self { pace_micros: (start + SECOND).millis() * 1000, ..self }
    }

    /// Ends a running job: as stopped if there is a reason, and otherwise as done. An ended job stays as it is.
    pub fn end(&mut self, stop_reason: Option<StopReason>) {
        if self.is_running() {
            self.status = if stop_reason.is_some() { JobStatus::Stopped } else { JobStatus::Done };
            self.stop_reason = stop_reason;
            if self.plan.kind == JobKind::Recover && !self.plan.dry_run {
                self.outbox.push(Finished);
            }
        }
    }

    /// When its rate allows the next send.
    pub fn next_send_at(&self) -> Time {
        Time::from_millis(self.pace_micros / 1000)
    }

    /// How many more deliveries a step that began at `began` may queue.
    pub fn allowance(&self, began: Time) -> usize {
        if self.plan.dry_run || self.plan.kind != JobKind::Recover {
            return MAX_PAGE;
        }
        let room = (began + HORIZON).since(self.next_send_at().max(began));
        ((room.as_millis() as usize * self.plan.rate_per_second as usize) / 1000).min(MAX_PAGE)
    }

    /// Takes the next send time for a queued delivery. Time that was lost is not made up for.
    pub fn pace(&mut self, delivery: DeliveryId, now: Time) -> Time {
        self.pace_micros = self.pace_micros.max(now.millis() * 1000);
        let at = self.next_send_at();
        self.pace_micros += 1_000_000 / u64::from(self.plan.rate_per_second);
        self.watched.push(delivery);
        self.watched.drain(..self.watched.len().saturating_sub(THRESHOLD));
        at
    }

    /// Makes the selection its current page, moves the cursor past it, and adds its counts.
    pub fn open_page(&mut self, selection: &Selection) {
        (self.page, self.cursor) = (selection.ids.clone(), selection.cursor);
        self.add(&selection.counts);
    }

    /// Closes the page, taking the pace from `worker`, the copy of the job that worked through it. Returns `false`, and
    /// changes nothing, if another run of the same step closed it first.
    pub fn close_page(&mut self, worker: &Self, counts: &Counts) -> bool {
        let unmoved = self.page == worker.page && self.pages_done == worker.pages_done;
        if unmoved {
            self.page.clear();
            self.pages_done += u32::from(self.has_results());
            (self.watched, self.pace_micros) = (worker.watched.clone(), worker.pace_micros);
            self.add(counts);
        }
        unmoved
    }

    /// Whether it is still running, between two pages, at the place where `seen` was.
    pub fn is_where(&self, seen: &Self) -> bool {
        self.is_running()
            && self.page.is_empty()
            && (self.pass, self.cursor, &self.given_up) == (seen.pass, seen.cursor, &seen.given_up)
    }

    /// Whether what it does has results to wait for.
    pub fn has_results(&self) -> bool {
        self.plan.kind != JobKind::Release && !self.plan.dry_run
    }

    /// How it ends when nothing is left to do and all results are in.
    pub fn verdict(&self) -> Option<StopReason> {
        if self.results.recoveries_stopped > 0 {
            Some(StopReason::RecoveriesStopped)
        } else if !self.given_up.is_empty() && self.results.delivered == 0 {
            Some(StopReason::ConsecutiveFailures)
        } else {
            None
        }
    }

    fn add(&mut self, counts: &Counts) {
        self.replayed += counts.replayed;
        self.backfilled += counts.backfilled;
        self.activated += counts.activated;
        self.results += counts.results;
        for (why, count) in &counts.skipped {
            *self.skipped.entry(why.clone()).or_default() += count;
        }
    }
}

/// What one page adds to a job's counts.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub replayed: u64,
    pub backfilled: u64,
    pub activated: u64,
    pub results: Results,
    skipped: BTreeMap<String, u64>,
}

impl Counts {
    /// Counts one thing as skipped. `advice::skip_explanation` lists the reasons.
    pub fn skip(&mut self, why: &str) {
        self.skip_many(why, 1);
    }

    fn skip_many(&mut self, why: &str, count: u64) {
        *self.skipped.entry(why.to_owned()).or_default() += count;
    }
}
