//! What became of the deliveries that a job queued.

use super::{Counts, Job, JobStatus};
use crate::delivery::{Delivery, State};
use crate::id::{JobId, Uid};
use crate::time::Time;
use serde::{Deserialize, Serialize};
use std::ops::AddAssign;

/// A delivery that the sweeper has woken this often in vain is not waited for.
const MAX_SWEEPS: u32 = 3;

/// How the deliveries that a job queued stood after its attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Results {
    pub delivered: u64,
    /// The attempt failed, and an automatic retry was scheduled.
    pub retrying: u64,
    /// The attempt failed, and no retry follows.
    pub failed: u64,
    /// They were still queued: waiting for their slot under a rate limit, or held up by a fault.
    pub waiting: u64,
    /// For a reactivation: the webhooks whose recovery stopped early.
    pub recoveries_stopped: u64,
}

impl AddAssign for Results {
    fn add_assign(&mut self, other: Self) {
        self.delivered += other.delivered;
        self.retrying += other.retrying;
        self.failed += other.failed;
        self.waiting += other.waiting;
        self.recoveries_stopped += other.recoveries_stopped;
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

impl Delivery {
    /// It is queued, and makes no progress: its payload cannot be read, for example.
    pub(super) fn is_stuck(&self) -> bool {
        self.state == State::Pending && self.sweeps >= MAX_SWEEPS
    }
}

impl Counts {
    /// The results of a recovery's page, or `None` while some are not in.
    pub fn of_deliveries<'a>(job: JobId, page: impl Iterator<Item = &'a Delivery>) -> Option<Self> {
        let mut results = Results::default();
        for delivery in page.filter(|delivery| delivery.queued_by(job).is_some()) {
            match delivery.state {
                State::Delivered => results.delivered += 1,
                State::RetryScheduled { .. } => results.retrying += 1,
                State::Failed { .. } | State::Exhausted => results.failed += 1,
                State::Pending if delivery.is_stuck() || delivery.slot.is_some_and(|slot| slot.missed == 0) => {
                    results.waiting += 1;
                }
                State::Missed | State::Pending | State::Delivering(_) => return None,
            }
        }
        Some(Self { results, ..Self::default() })
    }

    /// The sums of the recoveries that a reactivation's page started, or `None` while some are not over.
    pub fn of_recoveries<'a>(recoveries: impl Iterator<Item = &'a Job>) -> Option<Self> {
        let mut counts = Self::default();
        for recovery in recoveries {
            if recovery.is_running() || recovery.awaits_results() {
                return None;
            }
            counts.replayed += recovery.replayed;
            counts.backfilled += recovery.backfilled;
            counts.results += recovery.results;
            recovery.skipped.iter().for_each(|(why, count)| counts.skip_many(why, *count));
            counts.results.recoveries_stopped += u64::from(recovery.status == JobStatus::Stopped);
        }
        Some(counts)
    }
}

impl Job {
    /// Adds the results of the page with that number. Returns `false` if another run of the same step already has.
    pub fn count_page(&mut self, number: u32, counts: &Counts) -> bool {
        let is_next = self.pages_counted == number;
        if is_next {
            self.pages_counted += 1;
            self.add(counts);
        }
        is_next
    }
}
