//! The units that one event costs, computed from what the functions do. A test holds it to the meter.

use hookledger_core::delivery::backoff::MAX_ATTEMPTS;
use hookledger_local::prices::{PLATFORM_LOG_BYTES, Units};

/// An event's item beside its payload, and what each target adds to it.
const EVENT_BYTES: f64 = 250.0;
const TARGET_BYTES: f64 = 30.0;
const JOURNAL_ROW_BYTES: f64 = 19.0;
/// A row with its index entry, and the 100 bytes that DynamoDB adds to each.
const ROW_BYTES: f64 = 950.0;
const ATTEMPT_LOG_BYTES: f64 = 205.0;
const FAILURE_LOG_BYTES: f64 = 45.0;
const METRICS_LOG_BYTES: f64 = 200.0;
/// The time that a function spends on its own calls to AWS. It is assumed, not measured.
const SECONDS_IN_CALLS: f64 = 0.04;

pub struct Workload {
    pub fanout: u32,
    pub payload_bytes: f64,
    pub compression: f64,
    /// The chance that an attempt fails and may be retried.
    pub failure_rate: f64,
    pub subscriber_seconds: f64,
    pub by_http: bool,
}

/// For one event.
pub struct Footprint {
    pub units: Units,
    pub stored_bytes: f64,
    pub lambda_gb_seconds: f64,
    pub egress_bytes: f64,
}

impl Workload {
    /// `batch` is the number of messages in each invocation. Each event of a batch is for another merchant.
    pub fn footprint(&self, batch: u32) -> Footprint {
        let (rows, size, failing) = (f64::from(self.fanout), f64::from(batch), self.failure_rate);
        let attempts: f64 = (0..MAX_ATTEMPTS as i32).map(|earlier| rows * failing.powi(earlier)).sum();
        let (retries, exhausted) = (attempts - rows, rows * failing.powi(MAX_ATTEMPTS as i32));
        let event_bytes = EVENT_BYTES + TARGET_BYTES * rows + self.payload_bytes * self.compression;
        let (event_reads, message_requests) =
            ((event_bytes / 4096.0).ceil(), |count: f64| (count * (self.payload_bytes + 100.0) / 65_536.0).ceil());

        // The rows of one event follow each other in the queue, so a sender's batch holds few events.
        let first_batches = rows / size;
        let events_in_batch = f64::from(batch + self.fanout - gcd(batch, self.fanout)) / rows;
        let sends = attempts / size;
        let journal = (rows * size / 200.0).ceil()
            * ((100.0 + JOURNAL_ROW_BYTES * (rows * size).min(200.0)) / 1024.0).ceil()
            / size;
        // A row that fails enters three indexes and later leaves them. Each further failure moves it in one.
        let failed_rows = rows * failing;
        let index_writes = 6.0 * failed_rows + 2.0 * (retries - failed_rows);
        let enqueues = (rows * size / 10.0).ceil() / size;
        let (ingests, calls) = (1.0 / size, if self.by_http { 1.0 } else { 0.0 });
        let intake_requests =
            if self.by_http { 1.0 + 2.0 * ingests } else { (2.0 * message_requests(size) + 1.0) / size };
        let invocations = calls + ingests + sends;

        let units = Units {
            // Exhaustion also writes a count, an announcement, and the row once more.
            write_units: (event_bytes / 1024.0).ceil()
                + journal
                + 2.0 * rows
                + 2.0 * attempts
                + sends
                + index_writes
                + 6.0 * exhausted,
            // A sender reads the row, its event, and its webhook before and after the POST.
            read_units: 1.0 + 3.0 * attempts + event_reads * (first_batches * events_in_batch + retries) + exhausted,
            sqs_requests: intake_requests + enqueues + 2.0 * sends + retries,
            fair_queue_requests: enqueues + 2.0 * first_batches,
            schedules: retries,
            invocations,
            api_requests: calls,
            log_bytes: ATTEMPT_LOG_BYTES * attempts
                + FAILURE_LOG_BYTES * retries
                + METRICS_LOG_BYTES * sends
                + PLATFORM_LOG_BYTES as f64 * invocations,
        };
        Footprint {
            units,
            stored_bytes: event_bytes + 100.0 + rows * (ROW_BYTES + JOURNAL_ROW_BYTES),
            lambda_gb_seconds: 0.25 * (sends * self.subscriber_seconds + (invocations + calls) * SECONDS_IN_CALLS),
            egress_bytes: attempts * (self.payload_bytes + 600.0),
        }
    }
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}
