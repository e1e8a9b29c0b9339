//! What AWS would have billed.

use crate::prices::Units;
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

/// Totals of the billable units used since the stack started.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub write_units: f64,
    pub read_units: f64,
    /// Each 64 KB of a call counts as one. An idle poller's empty receives are not counted.
    pub sqs_requests: u64,
    /// Those of them that carried a message group, which costs extra.
    pub fair_queue_requests: u64,
    pub schedules: u64,
    pub invocations: u64,
    pub api_requests: u64,
    pub log_bytes: u64,
}

impl Usage {
    /// What has been added since `before`, for each of `count` things.
    pub fn each_of(self, count: usize, before: Self) -> Units {
        let each = |now: u64, then: u64| (now - then) as f64 / count as f64;
        Units {
            write_units: (self.write_units - before.write_units) / count as f64,
            read_units: (self.read_units - before.read_units) / count as f64,
            sqs_requests: each(self.sqs_requests, before.sqs_requests),
            fair_queue_requests: each(self.fair_queue_requests, before.fair_queue_requests),
            schedules: each(self.schedules, before.schedules),
            invocations: each(self.invocations, before.invocations),
            api_requests: each(self.api_requests, before.api_requests),
            log_bytes: each(self.log_bytes, before.log_bytes),
        }
    }
}

/// Adds up [`Usage`] as calls are answered.
#[derive(Default)]
pub struct Meter(Mutex<Usage>);

tokio::task_local! {
    /// The cloud whose function is running in this task, so that its log lines are billed there.
    pub(crate) static BILLED_TO: std::sync::Arc<super::Cloud>;
}

impl Meter {
    /// The totals so far.
    pub fn read(&self) -> Usage {
        *self.0.lock()
    }

    pub(crate) fn usage(&self) -> MutexGuard<'_, Usage> {
        self.0.lock()
    }

    pub(crate) fn sqs_request(&self, bytes: usize, grouped: bool) {
        let (requests, mut usage) = (bytes.div_ceil(64 * 1024).max(1) as u64, self.usage());
        usage.sqs_requests += requests;
        usage.fair_queue_requests += if grouped { requests } else { 0 };
    }

    /// Call this from the log writer.
    pub fn logged(bytes: usize) {
        /// CloudWatch adds this to each event that it bills.
        const OVERHEAD: usize = 26;
        let _outside_a_function =
            BILLED_TO.try_with(|cloud| cloud.meter.usage().log_bytes += (bytes + OVERHEAD) as u64);
    }
}
